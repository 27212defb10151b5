# shellcheck shell=bash
cp examples/handlers/totals.c f.c
head -c 5000 /dev/urandom >data
session 'echo hello'
script 'cmp plain mixed'
not_run '(gdb)' 'unit/run_faults drives gdb'

cat >bins.c <<'END'
#include <spinet/handler.h>
typedef struct { uint32_t bins[4], total; } bins; SPIN_ATTACHMENT_STATE(bins);
SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	spin_attachment_state(ctx)->bins[spin_header(ctx)->tag] += 1;
	return SPIN_SUCCESS;
}
END
session '--sanitize bins.c'
crash() {
	spinet run bins.c data --tag 1000000000000 2>&1 | sed "s|$PWD|/tmp|"
}
fails_with 'handler crashed' crash
