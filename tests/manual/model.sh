# shellcheck shell=bash
# The other two lines take minutes. net/bench measures briefly, and gives `spinet model` the result.
block 'spinet model' | head -n 1 >first
bash -e first
