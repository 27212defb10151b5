# shellcheck shell=bash
block '#include' >limit.c
session 'check limit.c'
script 'spinet build'
[[ -s limit.o ]]

cat >spy <<'END'
#!/bin/sh
printf '%s\n' "$@" >>"$0.words"
exec clang "$@"
END
chmod +x spy
spinet build limit.c --compiler "$PWD/spy"
block -mcpu=v3 | xargs -n 1 | grep '^-' | shows spy.words

cat >bins.c <<'END'
#include <spinet/handler.h>
typedef struct { uint32_t bins[4]; } bins; SPIN_ATTACHMENT_STATE(bins);
SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	return spin_attachment_state(ctx)->bins[payload->length];
}
END
session 'check bins.c'
