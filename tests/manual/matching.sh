# shellcheck shell=bash
spinet lab up pair
program 'upper 32 bits' 'enum { size = 64 }; begin("n1"); void *buffer = spinet_alloc(endpoint, size);' \
	'check(await(SPINET_EVENT_RECEIVED).tag == (7ULL << 32 | 5));'
mv sample receive
echo 'SPINET_OPTIONS(spinet_send_options, options, .tag = 7ULL << 32 | 5);' >tag
program_of tag 'begin("n0");' \
	'spinet_send(endpoint, peer, spinet_alloc(endpoint, 1), 1, &options); await(SPINET_EVENT_DELIVERED);'
on n1 ./sample &
on n0 ./receive
wait $!

cp examples/handlers/totals.c sum.c
script '--receives' n1
program '.function = "sum"' 'begin(NULL); int *how = spinet_alloc(endpoint, sizeof(int));' \
	'spinet_receive(endpoint, spinet_alloc(endpoint, 1 << 20), 1 << 20, &options); await(SPINET_EVENT_RECEIVED);'
on n0 spinet send n1 LICENSE &
on n1 ./sample
wait $!
on n1 spinet state sum | grep -w "$(stat -Lc %s LICENSE)"
