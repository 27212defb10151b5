# shellcheck shell=bash
spinet lab up pair
cp LICENSE FILE
settle() {
	await on n0 spinet get n1 table 0 1
}
session 'spinet expose'
program spinet_region_open 'enum { size = 4096 }; begin(NULL);' ''
on n0 ./sample
program PUTS_DONE 'enum { REGION, PUTS_DONE, size = 5, offset = 64, WRITTEN_AT = 8 }; begin("n1/table");
	const spinet_peer log = peer; char *text = spinet_alloc(endpoint, size);' \
	'await(SPINET_EVENT_DELIVERED); await(SPINET_EVENT_DELIVERED);'
on n0 ./sample
[[ $(on n0 spinet fetch-add n1 table 8 0) == 5 ]]

on n1 spinet unload
on n1 spinet load eth0
on n1 spinet grant hold n0
program spinet_hold '' ''
on n0 ./sample
on n0 spinet get n1 table 0 1 >/dev/null
