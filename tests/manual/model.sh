# shellcheck shell=bash
# The other two lines take minutes. net/bench runs the one briefly, and net/topologies the other.
block 'spinet model' | head -n 1 >first
bash -e first
