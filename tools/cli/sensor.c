/* spinet sensor sge, lsf and slurm */
#include <ctype.h>
#include <limits.h>
#include <spinet/job.h>
#include <string.h>

#include "cli/cli.h"
#include "internal/clock.h"
#include "internal/json.h"

/* As Grid Engine and LSF know the free slots. */
#define RESOURCE "spinet_slots"

struct settings {
	const char *host;
	uint64_t interval_ns;
};

/* Anything else would change the meaning of the line that it is printed in. */
static const char *cli_parse_host(const char *text, void *field)
{
	for (const char *next = text; next == text || *next; next++) {
		if (!isalnum((unsigned char)*next) && *next != '.' && *next != '_' && *next != '-')
			return "a host's name";
	}
	return cli_parse_text(text, field);
}

static const struct cli_option host_options[] = {
	CLI_OPTION(struct settings, host, host, "host", "NAME",
		   "the scheduler's name for this host (default: its host name)"),
	{},
};

static const struct cli_option interval_options[] = {
	CLI_OPTION(struct settings, interval_ns, nonzero_time, "interval", "T",
		   "report this often (default: 1s)"),
	{},
};

/* Negative, with the library's error, if the node does not answer. */
static int read_slots(const char *key)
{
	AUTO_FREE char *text = NULL;
	const int error = spinet_jobs_show(&text);
	AUTO_JSON json_t *report = error ? NULL : json_loads(text, 0, NULL);

	return error ? error : (int)json_number_of(report, key);
}

/* A sensor outlives its node, and a host with no node has nothing to offer. */
static int free_slots(void)
{
	const int slots = read_slots("free_slots");

	return slots < 0 ? 0 : slots;
}

static const char *host_name(const struct settings *settings)
{
	static char own[HOST_NAME_MAX + 1];

	gethostname(own, sizeof(own) - 1);
	return settings->host ? settings->host : own;
}

static int sge(const void *parsed, const struct cli_list *operands)
{
	AUTO_FREE char *line = NULL;
	size_t size = 0;
	int status = CLI_SUCCESS;

	(void)operands;
	while (status == CLI_SUCCESS && getline(&line, &size, stdin) >= 0) {
		line[strcspn(line, " \t\r\n")] = '\0';
		if (strcmp(line, "quit") == 0)
			break;
		printf("begin\n%s:" RESOURCE ":%d\nend\n", host_name(parsed), free_slots());
		status = cli_flush();
	}
	return status;
}

static bool has_word(const char *list, const char *word)
{
	while (*list) {
		const size_t length = strcspn(list, " ");

		if (length == strlen(word) && memcmp(list, word, length) == 0)
			return true;
		list += length + (list[length] != '\0');
	}
	return false;
}

/* LSF starts every ELIM on every host, and says how one declines if it is not wanted there. */
static int lsf(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	const char *wanted = getenv("LSF_RESOURCES");
	const char *decline = getenv("ELIM_ABORT_VALUE");
	uint32_t status = CLI_SUCCESS;

	(void)operands;
	if (wanted && decline && !has_word(wanted, RESOURCE))
		return cli_parse_u32(decline, &status) ? CLI_FAILURE : (int)status;
	for (;;) {
		printf("1 " RESOURCE " %d\n", free_slots());
		if (cli_flush() != CLI_SUCCESS)
			return CLI_FAILURE;
		pause_ns(settings->interval_ns);
	}
}

static int slurm(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	const char *host = host_name(settings);
	const int length = (int)strcspn(host, settings->host ? "" : ".");
	const int slots = read_slots("slots");

	(void)operands;
	if (slots < 0)
		return cli_fail("%s", spinet_error());
	printf("# In slurm.conf, add spinet to GresTypes, and Gres=spinet:%d to NodeName=%.*s.\n"
	       "NodeName=%.*s Name=spinet Count=%d Flags=CountOnly\n",
	       slots, length, host, length, host, slots);
	return CLI_SUCCESS;
}

static const struct cli_command sge_command = {
	.name = "sge",
	.summary = "Be Grid Engine's load sensor for " RESOURCE,
	.details = "Answers each line of input with the free slots, until \"quit\".",
	.options = host_options,
	CLI_SETTINGS(struct settings),
	.run = sge,
};

static const struct cli_command lsf_command = {
	.name = "lsf",
	.summary = "Be LSF's ELIM for " RESOURCE,
	.details = "Prints the free slots at each interval, until its output is closed.",
	.options = interval_options,
	CLI_SETTINGS(struct settings, .interval_ns = SECOND_NS),
	.run = lsf,
};

static const struct cli_command slurm_command = {
	.name = "slurm",
	.summary = "Print this node's line for Slurm's gres.conf",
	.options = host_options,
	CLI_SETTINGS(struct settings),
	.run = slurm,
};

static const struct cli_command *const subcommands[] = { &slurm_command, &sge_command, &lsf_command,
							 NULL };

const struct cli_command sensor_command = {
	.name = "sensor",
	.summary = "Tell a scheduler about the node's slots",
	.subcommands = subcommands,
};
