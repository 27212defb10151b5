# shellcheck shell=bash
printf '\1\2\3' >bytes
block add_byte >sum.c
spinet check --no-timing sum.c
spinet run sum.c bytes | grep -w 6
block add_square >squares.c
spinet check --no-timing squares.c
{
	echo '#include <spinet/handler.h>
#define PARITY 0
SPIN_PAYLOAD_HANDLER(ctx, payload) {'
	block spin_accumulate
	echo 'return SPIN_SUCCESS; }'
} >parity.c
spinet check --no-timing parity.c
