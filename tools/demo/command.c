/* spinet demo */
#include "cli/executables.h"
#include "demo/demo.h"

static int play_and_clean_up(struct demo *demo)
{
	if (demo_make_scratch(demo) < 0)
		return -1;

	int error = demo_play(demo);

	fflush(stdout);
	demo_stop(demo);
	error |= lab_down(&demo->lab);
	return error | demo_remove_scratch(demo);
}

static int run(const void *parsed, const struct cli_list *operands)
{
	char name[32];
	struct demo demo = { .lab = { .name = name, .binary = cli_own_binary() } };

	(void)parsed;
	if (geteuid() != 0)
		return cli_fail("the demo makes a lab, which needs root; use sudo");
	if (!demo.lab.binary)
		return cli_fail("the path of spinet is not known; is /proc mounted?");
	snprintf(name, sizeof(name), "demo-%d", getpid());
	if (demo_choose_file(&demo, operands->items[0]) < 0)
		return CLI_FAILURE;
	/* If it were left ignored, the commands' statuses would be lost. */
	signal(SIGCHLD, SIG_DFL);
	interruptions_defer(&demo.interruptions);

	const int error = play_and_clean_up(&demo);

	interruptions_allow(&demo.interruptions);
	return error ? CLI_FAILURE : CLI_SUCCESS;
}

const struct cli_command demo_command = {
	.name = "demo",
	.operands = "[FILE]",
	.summary = "Take a file through broadcast, unpack and rendezvous",
	.details =
		"Makes a lab of four hosts, attaches a handler, moves FILE or a large file of this\n"
		"machine, checks every byte, and removes the lab. It needs root, clang, and room\n"
		"for three copies in $TMPDIR.",
	.max_operands = 1,
	.run = run,
};
