# shellcheck shell=bash
spinet lab up switch:5
cp LICENSE FILE
block 'raid create' | sed '/rebuild/i n3$ spinet unload' >commands
session_of commands
program spinet_raid_open 'enum { offset = 0, length = 5 }; const char *data = "hello";' ''
on n0 ./sample
[[ $(on n0 spinet raid read store 0 5) == hello ]]
