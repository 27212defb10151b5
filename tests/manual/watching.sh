# shellcheck shell=bash
spinet lab up pair
cp examples/handlers/totals.c sums.c
script '--budget 2us' n1
session 'check count'

# The other commands go on until they are ended, so each is given a count, and something to see.
on n1 spinet detach sums
on n1 spinet attach totals sums.c --endpoint default
head -c 2000 /dev/urandom >data
until [[ -e enough ]]; do
	on n1 spinet recv /dev/null &
	on n0 spinet send n1 data
	wait $!
done &
traffic=$!

block 'sudo spinet top' | sed -E '1s/$/ --count 1/; /^(In:|Out:|Drops:|ENDPOINT|default|totals)/d' >commands
session_of commands n1
block 'totals payload' | sed -E '1s/$/ --count 9/; s/^[0-9.]+ //; s/~[^ ]+/\n/; s/, over budget//' >commands
session_of commands n1
block 'tshark -X' >capture
sed -n '1s/--duration 5s/--count 100/; 1,2p' capture >commands
script_of commands n1 >packets
sed -E '1,2d; s/.* spinet /spinet /' capture | shows packets
touch enough
wait "$traffic"
