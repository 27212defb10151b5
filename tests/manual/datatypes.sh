# shellcheck shell=bash
spinet lab up pair
session "spinet type"
fails_with 'expected a stride' on n1 spinet recv out --type 'vector(1, 2, double)'

head -c 32768 /dev/urandom >matrix.bin
block 'recv column.bin' >both
on n1 bash -c "$(head -n 1 both)" &
on n0 bash -c "$(tail -n 1 both)"
wait $!

program spinet_datatype_parse 'begin(NULL);' 'check(await(SPINET_EVENT_RECEIVED).length == 16384);'
head -c 16384 matrix.bin >column
on n0 spinet send n1 column &
on n1 ./sample
wait $!
