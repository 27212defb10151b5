# shellcheck shell=bash
block '#include' >limit.c
session 'check limit.c'
not_run '[-o OBJECT]' 'a synopsis'
not_run '-mcpu=v3' 'the flags that spinet gives clang'

cat >bins.c <<'END'
#include <spinet/handler.h>
typedef struct { uint32_t bins[4]; } bins; SPIN_ATTACHMENT_STATE(bins);
SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	return spin_attachment_state(ctx)->bins[payload->length];
}
END
session 'check bins.c'
