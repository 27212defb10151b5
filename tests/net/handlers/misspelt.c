/* Does not compile, at line 6. */
#include <spinet/handler.h>

SPIN_HEADER_HANDLER(ctx, header)
{
	return header->lenght > 0;
}
