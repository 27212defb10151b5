/* spinet raid */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include <spinet/hosts.h>
#include <spinet/raid.h>

#include "cli/print.h"
#include "cli/remote/access.h"
#include "cli/transfer/deadline.h"
#include "cli/transfer/input.h"
#include "cli/transfer/output.h"
#include "cli/transfer/progress.h"

#define PIECE (8U << 20) /* of a file, at a time */

/* Each command has some of these. */
struct settings {
	const char *hosts;
	const char *witness;
	enum spinet_raid_level level;
	uint64_t size;
	bool force;
	bool repair;
	bool json;
};

struct host_names {
	struct spinet_hosts *list;
	const char *names[SPINET_RAID_MAX_MEMBERS];
	size_t count;
};

DEFINE_CLEANUP(struct spinet_raid *, spinet_raid_close)

static const char *cli_parse_level(const char *text, void *field)
{
	enum spinet_raid_level *level = field;

	*level = strcmp(text, "5") == 0	     ? SPINET_RAID_5 :
		 strcmp(text, "6") == 0	     ? SPINET_RAID_6 :
		 strcmp(text, "mirror") == 0 ? SPINET_RAID_MIRROR :
					       0;
	return *level ? NULL : "5, 6 or mirror";
}

#define AT_OPTION                                               \
	CLI_OPTION(struct settings, hosts, text, "at", "HOSTS", \
		   "where to look for the array after this host (default: $SPINET_CLUSTER)")
#define WITNESS_OPTION                                                \
	CLI_OPTION(struct settings, witness, text, "witness", "HOST", \
		   "where the witness goes (default for a new one: this host)")
#define FORCE_OPTION                              \
	CLI_FLAG(struct settings, force, "force", \
		 "use the members that answer, even if they may be stale")
#define JSON_OPTION CLI_FLAG(struct settings, json, "json", "report in JSON")

static struct spinet_raid_options options_of(const struct settings *settings)
{
	SPINET_OPTIONS(spinet_raid_options, options, .hosts = settings->hosts,
		       .witness = settings->witness, .force = settings->force);

	return options;
}

static int outcome(int result)
{
	if (result == -ENOLINK)
		return cli_fail("%s; if you know that it was not, use --force", spinet_error());
	return cli_outcome(result);
}

static int open_array(const struct settings *settings, const struct cli_list *operands,
		      struct spinet_raid **raid)
{
	const struct spinet_raid_options options = options_of(settings);

	return outcome(spinet_raid_open(operands->items[0], &options, raid));
}

static void cleanup_host_names(const struct host_names *hosts)
{
	if (hosts->list)
		spinet_hosts_free(hosts->list);
}

static int read_hosts(const char *text, struct host_names *hosts)
{
	if (text[0] != '@' && strchr(text, '/'))
		return cli_wrong_call("'%s': an array takes hosts, with no endpoint", text);

	const int error = spinet_hosts_parse(text, NULL, &hosts->list);

	if (error)
		return outcome(error);
	for (size_t i = 0; i < spinet_hosts_count(hosts->list); i++) {
		/* A host file's slots are for ranks. In a list, a repeat is a mistake to report. */
		if (text[0] == '@' && spinet_hosts_slot(hosts->list, i) > 0)
			continue;
		if (hosts->count == SPINET_RAID_MAX_MEMBERS)
			return cli_wrong_call("an array has at most %d members",
					      SPINET_RAID_MAX_MEMBERS);
		hosts->names[hosts->count++] = spinet_hosts_name(hosts->list, i);
	}
	return CLI_SUCCESS;
}

static void note_indispensable(const json_t *report)
{
	size_t index;
	json_t *host;

	json_array_foreach(json_object_get(report, "unsure_without"), index, host)
		cli_note(
			"without %s, %s would need --force; `spinet raid rebuild %s --witness HOST` "
			"mends that, with a HOST that is no member",
			json_string_value(host), cli_member_text(report, "name"),
			cli_member_text(report, "name"));
}

static void review_new_array(const char *name, const char *member)
{
	SPINET_OPTIONS(spinet_raid_options, options, .hosts = member);
	AUTO(spinet_raid_close) struct spinet_raid *raid = NULL;
	AUTO_FREE char *text = NULL;

	if (spinet_raid_open(name, &options, &raid) < 0 || spinet_raid_status(raid, &text) < 0)
		return;

	AUTO_JSON json_t *report = json_loads(text, 0, NULL);

	note_indispensable(report);
}

static int run_create(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	const struct spinet_raid_options options = options_of(settings);
	AUTO(host_names) struct host_names members = { 0 };

	if (!settings->level)
		return cli_wrong_call("give the array a --level: 5, 6 or mirror");
	if (!settings->size)
		return cli_wrong_call("give the array a --size of at least 1 byte, such as 16M");

	int status = read_hosts(operands->items[1], &members);

	if (status == CLI_SUCCESS)
		status = outcome(spinet_raid_create(operands->items[0], settings->level,
						    settings->size, members.names, members.count,
						    &options));
	if (status == CLI_SUCCESS)
		review_new_array(operands->items[0], members.names[0]);
	return status;
}

static int run_delete(const void *parsed, const struct cli_list *operands)
{
	const struct spinet_raid_options options = options_of(parsed);
	const int left = spinet_raid_delete(operands->items[0], &options);

	if (left > 0)
		cli_note("%s", spinet_error());
	return outcome(left);
}

/* ---- Reading and writing ---- */

/* Before the first byte moves. */
static int check_range(const struct spinet_raid *raid, const char *name, uint64_t offset,
		       uint64_t length)
{
	const uint64_t size = spinet_raid_size(raid);

	if (offset <= size && length <= size - offset)
		return CLI_SUCCESS;
	return cli_fail("%" PRIu64 " bytes at %" PRIu64 " end beyond the %" PRIu64 " of %s", length,
			offset, size, name);
}

static int run_write(const void *parsed, const struct cli_list *operands)
{
	AUTO(spinet_raid_close) struct spinet_raid *raid = NULL;
	AUTO(input) struct input input = { .fd = -1 };
	AUTO_FREE uint8_t *buffer = malloc(PIECE);
	struct progress progress = { 0 };
	uint64_t offset = 0;
	int status = buffer ? access_parse_size("OFFSET", operands->items[1], &offset) :
			      cli_fail("out of memory");

	if (status == CLI_SUCCESS)
		status = input_open(&input, operands->items[2]);
	if (status == CLI_SUCCESS)
		status = open_array(parsed, operands, &raid);
	if (status == CLI_SUCCESS)
		status = check_range(raid, operands->items[0], offset, input.length);

	const double began = monotonic_seconds();

	for (uint64_t done = 0; done < input.length && status == CLI_SUCCESS; done += PIECE) {
		const uint64_t length = MIN(input.length - done, PIECE);

		progress_update(&progress, done, input.length);
		status = input_read(&input, buffer, length);
		if (status == CLI_SUCCESS)
			status = outcome(spinet_raid_write(raid, offset + done, buffer, length));
	}
	if (status == CLI_SUCCESS)
		progress_finish("wrote", input.length, monotonic_seconds() - began);
	return status;
}

static int run_read(const void *parsed, const struct cli_list *operands)
{
	AUTO(spinet_raid_close) struct spinet_raid *raid = NULL;
	AUTO(output) struct output output = { .fd = -1 };
	AUTO_FREE uint8_t *buffer = malloc(PIECE);
	uint64_t offset = 0;
	uint64_t total = 0;
	int status = buffer ? access_parse_size("OFFSET", operands->items[1], &offset) :
			      cli_fail("out of memory");

	if (status == CLI_SUCCESS)
		status = access_parse_size("LENGTH", operands->items[2], &total);
	if (status == CLI_SUCCESS)
		status = output_open(&output, "-");
	if (status == CLI_SUCCESS)
		status = open_array(parsed, operands, &raid);
	if (status == CLI_SUCCESS)
		status = check_range(raid, operands->items[0], offset, total);
	for (uint64_t done = 0; done < total && status == CLI_SUCCESS; done += PIECE) {
		const uint64_t length = MIN(total - done, PIECE);

		status = outcome(spinet_raid_read(raid, offset + done, buffer, length));
		if (status == CLI_SUCCESS)
			status = output_write(&output, buffer, length);
	}
	return status;
}

/* ---- Looking after it ---- */

static void print_status(json_t *report)
{
	static const struct cli_column columns[] = {
		{ "MEMBER", "host" }, { "ADDRESS", "address" }, { "STATE", "state" }, {}
	};
	const char *level = cli_member_text(report, "level");
	const json_t *witness = json_object_get(report, "witness");
	const int64_t bytes = json_number_of(report, "bytes");

	printf("%s: %s%s, %" PRId64 " bytes, %s", cli_member_text(report, "name"),
	       level[1] ? "" : "RAID-", level, bytes, cli_member_text(report, "state"));
	if (json_is_integer(json_object_get(report, "rebuilt_bytes")))
		printf(" (%" PRId64 "%%)", json_number_of(report, "rebuilt_bytes") * 100 / bytes);
	printf("; it bears the loss of %" PRId64 " more\n", json_number_of(report, "redundancy"));
	cli_print_table("  ", columns, json_object_get(report, "members"));
	printf("The witness %s is %s.\n", cli_member_text(witness, "host"),
	       cli_member_text(witness, "state"));
	fflush(stdout);
	note_indispensable(report);
}

static int run_status(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	AUTO(spinet_raid_close) struct spinet_raid *raid = NULL;
	AUTO_FREE char *report = NULL;
	int status = open_array(settings, operands, &raid);

	if (status == CLI_SUCCESS)
		status = outcome(spinet_raid_status(raid, &report));
	return status == CLI_SUCCESS ? cli_print_report(report, settings->json, print_status) :
				       status;
}

struct sweep_progress {
	struct progress line;
	const char *verb;
	uint64_t tenths; /* that have been logged */
};

/* A terminal gets one line that changes, and a log a line for each tenth. */
static bool show_progress(void *context, uint64_t done, uint64_t total)
{
	struct sweep_progress *progress = context;

	progress_update(&progress->line, done, total);
	if (progress->verb && !isatty(STDERR_FILENO) && done * 10 / total > progress->tenths) {
		progress->tenths = done * 10 / total;
		cli_note("%s %" PRIu64 "%%", progress->verb, done * 100 / total);
	}
	return true;
}

static int run_rebuild(const void *parsed, const struct cli_list *operands)
{
	struct sweep_progress progress = { .verb = "rebuilt" };
	SPINET_OPTIONS(spinet_raid_sweep_options, options, .progress = show_progress,
		       .context = &progress);
	AUTO(spinet_raid_close) struct spinet_raid *raid = NULL;
	AUTO(host_names) struct host_names spares = { 0 };
	const double began = monotonic_seconds();
	int status = operands->count > 1 ? read_hosts(operands->items[1], &spares) : CLI_SUCCESS;

	if (status == CLI_SUCCESS)
		status = open_array(parsed, operands, &raid);
	if (status != CLI_SUCCESS)
		return status;

	const int filled = spinet_raid_rebuild(raid, spares.names, spares.count, &options);

	if (filled > 0)
		progress_finish("rebuilt", spinet_raid_size(raid), monotonic_seconds() - began);
	else if (filled == 0 && !((const struct settings *)parsed)->witness)
		cli_note("%s has no member to rebuild", operands->items[0]);
	return outcome(filled);
}

static void print_scrub(json_t *report)
{
	static const struct cli_column columns[] = {
		{ "OFFSET", "offset" }, { "BYTES", "bytes" }, { "WRONG ON", "host" }, {}
	};

	printf("%s: %" PRId64 " of %" PRId64 " stripes checked, %" PRId64 " differ, %" PRId64
	       " repaired\n",
	       cli_member_text(report, "name"), json_number_of(report, "checked"),
	       json_number_of(report, "stripes"), json_number_of(report, "differing"),
	       json_number_of(report, "repaired"));
	if (json_number_of(report, "differing"))
		cli_print_table("  ", columns, json_object_get(report, "differences"));
}

static int run_scrub(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	struct sweep_progress progress = { 0 };
	SPINET_OPTIONS(spinet_raid_sweep_options, options, .progress = show_progress,
		       .context = &progress, .repair = settings->repair);
	AUTO(spinet_raid_close) struct spinet_raid *raid = NULL;
	AUTO_FREE char *report = NULL;
	const double began = monotonic_seconds();
	int status = open_array(settings, operands, &raid);

	if (status == CLI_SUCCESS)
		status = outcome(spinet_raid_scrub(raid, &options, &report));
	if (status != CLI_SUCCESS)
		return status;
	progress_finish("scrubbed", spinet_raid_size(raid), monotonic_seconds() - began);
	status = cli_print_report(report, settings->json, print_scrub);

	AUTO_JSON json_t *found = json_loads(report, 0, NULL);

	if (json_number_of(found, "differing") > json_number_of(found, "repaired"))
		return cli_fail("%s is inconsistent; --repair rewrites what differs",
				operands->items[0]);
	if (json_number_of(found, "checked") < json_number_of(found, "stripes"))
		return cli_fail(
			"%s has stripes with nothing left to check them against; rebuild it",
			operands->items[0]);
	return status;
}

static const struct cli_option create_options[] = {
	CLI_OPTION(struct settings, level, level, "level", "5|6|mirror",
		   "one parity, two, or a copy on every member"),
	CLI_OPTION(struct settings, size, size, "size", "SIZE", "the bytes that it holds"),
	WITNESS_OPTION,
	{},
};
static const struct cli_option access_options[] = { AT_OPTION, FORCE_OPTION, {} };
static const struct cli_option status_options[] = { AT_OPTION, JSON_OPTION, {} };
static const struct cli_option rebuild_options[] = { AT_OPTION, WITNESS_OPTION, FORCE_OPTION, {} };
static const struct cli_option scrub_options[] = {
	CLI_FLAG(struct settings, repair, "repair", "rewrite what differs"),
	AT_OPTION,
	JSON_OPTION,
	{},
};
static const struct cli_option delete_options[] = { AT_OPTION, {} };

#define SUBCOMMAND(verb, table, fewest, most, ...)                                        \
	static const struct cli_command verb##_command = { .name = #verb,                 \
							   .min_operands = (fewest),      \
							   .max_operands = (most),        \
							   .options = (table),            \
							   CLI_SETTINGS(struct settings), \
							   .run = run_##verb,             \
							   __VA_ARGS__ }

SUBCOMMAND(
	create, create_options, 2, 2,
	.operands = "NAME --level 5|6|mirror --size SIZE HOST,HOST,...",
	.summary = "Make an array of zeros in these hosts' memory",
	.details =
		"Level 5 takes 3 to 16 members and bears the loss of one; level 6 takes 4 to 16\n"
		"and bears two; a mirror takes 2 to 16 and needs one. Each host must have granted\n"
		"'hold' to this one. @FILE reads the hosts from a host file.");

SUBCOMMAND(write, access_options, 3, 3, .operands = "NAME OFFSET FILE",
	   .summary = "Copy a file into an array",
	   .details = "FILE may be - for standard input. If it does not fit, nothing is written.");

SUBCOMMAND(read, access_options, 3, 3, .operands = "NAME OFFSET LENGTH",
	   .summary = "Copy bytes of an array to standard output");

SUBCOMMAND(status, status_options, 1, 1, .operands = "NAME",
	   .summary = "Show an array and its members");

SUBCOMMAND(scrub, scrub_options, 1, 1, .operands = "NAME",
	   .summary = "Check every stripe against its parity or copies",
	   .details = "It fails if a stripe differs and is not repaired, or cannot be checked.");

SUBCOMMAND(rebuild, rebuild_options, 1, 2, .operands = "NAME [SPARE,...]",
	   .summary = "Put spare hosts in the places of failed members",
	   .details =
		   "The array stays in use. With no SPARE, it goes on with a rebuild that was cut\n"
		   "short, or else takes the failed members' own hosts again. It also replaces a\n"
		   "failed witness, and --witness moves a working one.");

SUBCOMMAND(delete, delete_options, 1, 1, .operands = "NAME",
	   .summary = "Free an array's memory on all of its hosts");

static const struct cli_command *const subcommands[] = {
	&create_command, &write_command,   &read_command,   &status_command,
	&scrub_command,	 &rebuild_command, &delete_command, NULL,
};

const struct cli_command raid_command = {
	.name = "raid",
	.summary = "Keep bytes in several nodes' memory, with parity or copies",
	.details = "An array is memory. It outlives the members that its level bears, but not a\n"
		   "power cut to more of them.",
	.subcommands = subcommands,
};
