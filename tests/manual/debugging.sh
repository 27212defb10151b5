# shellcheck shell=bash
cp examples/handlers/totals.c f.c
head -c 5000 /dev/urandom >data
session 'echo hello'
script 'cmp plain mixed'

cat >f.c <<END
#include <spinet/handler.h>
SPIN_PAYLOAD_HANDLER(ctx, payload)
{
#line 12
	return spin_deposit(ctx, payload->offset, 0, payload->length);
}
END
block '(gdb)' >dialogue
sed -n 's/^(gdb) //p' dialogue | bash -c "$(sed -n 's/^\$ //p' dialogue)" >answers
grep -qF "$(tail -n 1 dialogue)" answers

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
