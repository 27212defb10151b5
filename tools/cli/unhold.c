/* spinet unhold */
#include <errno.h>

#include <spinet/hold.h>

#include "cli/cli.h"

static int run(const void *parsed, const struct cli_list *operands)
{
	const int error = spinet_unhold(operands->items[0]);

	(void)parsed;
	if (error == -EINVAL)
		return cli_wrong_call("%s", spinet_error());
	return error ? cli_fail("%s", spinet_error()) : CLI_SUCCESS;
}

const struct cli_command unhold_command = {
	.name = "unhold",
	.operands = "HOST/ENDPOINT",
	.summary = "Free memory that a node holds with no application",
	.details = "`spinet status` shows such endpoints. What they hold is lost.",
	.min_operands = 1,
	.max_operands = 1,
	.run = run,
};
