# shellcheck shell=bash
spinet lab up pair
script 'spinet upgrade' n0
