/* spinet unhold */

#include <spinet/hold.h>

#include "cli/cli.h"

static int run(const void *parsed, const struct cli_list *operands)
{
	(void)parsed;
	return cli_outcome(spinet_unhold(operands->items[0]));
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
