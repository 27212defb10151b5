# shellcheck shell=bash
not_run pkg-config 'it needs an installation; install/fresh runs it on one'
spinet lab up pair
on n1 spinet recv copy --tag 7 &
program spinet_send 'enum { length = 9 }; begin("n1"); void *data = spinet_alloc(endpoint, length);' \
	'await(SPINET_EVENT_DELIVERED);'
on n0 ./sample
wait $!
