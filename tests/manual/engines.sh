# shellcheck shell=bash
spinet lab up pair
on n1 spinet unload
cp examples/handlers/totals.c mine.c
await on n0 spinet send n1 LICENSE &
script '--engine socket' n1
cmp out LICENSE
