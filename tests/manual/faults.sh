# shellcheck shell=bash
spinet lab up pair
sed 's/longest/key/g' examples/handlers/totals.c >scramble.c
script 'library add' n0
program spinet_bind 'begin(NULL);' ''
on n0 ./sample
on n1 spinet unload
script '--when-full' n1
