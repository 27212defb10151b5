/* Compiles, but the verifier refuses line 11. */
#include <spinet/handler.h>

struct table {
	uint64_t cells[4];
};
SPIN_ATTACHMENT_STATE(struct table);

SPIN_HEADER_HANDLER(ctx, header)
{
	spin_attachment_state(ctx)->cells[header->tag] = 1;
	return SPIN_DEPOSIT;
}
