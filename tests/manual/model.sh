# shellcheck shell=bash
block 'spinet model' | sed 's/bench model/& --quick --rounds 1/' >commands
script_of commands
