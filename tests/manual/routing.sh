# shellcheck shell=bash
# Fifty nodes take too long here; net/routing_long has them.
block 'lab up slimfly:5' | sed 's/slimfly:5/grid:2x2/; s/n49/n3/' >commands
script_of commands
