# shellcheck shell=bash
script 'lab up switch:3' >out
[[ $(grep -c '^n[0-2] [1-3]$' out) == 9 ]]
spinet lab up switch:3
program spinet_ordered_open 'int heard = 0;
#define apply(rank, data, length) if (!memcmp(data, "hello", length) && ++heard == 3) break' 'return heard != 3;'
on n0 ./sample &
first=$!
on n1 ./sample &
on n2 ./sample
wait "$first"
wait $!
