# shellcheck shell=bash
spinet lab up pair
on n1 spinet expose table --size 4K &
program spinet_accumulate \
	'enum { REGION, count = 8, offset = 0 }; begin("n1/table");' \
	'check(await(SPINET_EVENT_DELIVERED).length == 64);'
await on n0 spinet get n1 table 0 1
on n0 ./sample
