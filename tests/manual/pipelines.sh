# shellcheck shell=bash
script 'lab up switch:4'
wait $!
[[ -s stored ]]
on n1 spinet recv packed &
script '--through compress'
wait $!

on n0 spinet directory set 2 forward n2/verify --host n0 --name first
on n0 spinet directory set 2 forward n0/first --host n1 --name start
on n0 spinet directory set 2 store --host n2 --name verify --function decompress
on n2 spinet recv nothing --endpoint verify &
fails_with 'not delivered' on n0 spinet send n1 README.md --endpoint start

block SPIN_EMITS >trailer.c
spinet run trailer.c LICENSE -o longer
(($(stat -c %s longer) == $(stat -Lc %s LICENSE) + 8))

block spinet_send_active | sed "s/000102\.\.\./$(printf %064d 1)/" >call
program_of call 'struct spinet_function *cipher; enum { size = 64, length = 64 }; begin("n1");
	char *data = spinet_alloc(endpoint, length), *result = spinet_alloc(endpoint, size);' \
	'check(await(SPINET_EVENT_RECEIVED).length == 64);'
on n0 ./sample
block 'grant directory' | sed s/head-node/n0/ >grants
on n1 bash -e grants
