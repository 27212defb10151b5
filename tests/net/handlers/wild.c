/* Does what the verifier would refuse, if a message's tag asks for it. */
#include <spinet/handler.h>

#include "requests.h"

SPIN_HEADER_HANDLER(ctx, header)
{
	const volatile uint64_t *tag = &header->tag;

	if (*tag == TAG_CRASHES)
		return *(const volatile int *)(uintptr_t)*tag;
	while (*tag == TAG_SPINS)
		;
	return SPIN_DEPOSIT;
}
