/* spinet expose. The node serves the accesses; this process only holds the memory. */
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

#include "cli/ending.h"
#include "cli/remote/access.h"

struct rights {
	const char *name;
	uint32_t bits;
};

static const struct rights all_rights[] = {
	{ "rw", SPINET_REMOTE_READ | SPINET_REMOTE_WRITE },
	{ "r", SPINET_REMOTE_READ },
	{ "w", SPINET_REMOTE_WRITE },
};

struct settings {
	uint64_t size;
	const struct rights *rights;
	bool json;
};

static const char *cli_parse_rights(const char *text, void *field)
{
	for (size_t i = 0; i < ARRAY_SIZE(all_rights); i++) {
		if (strcmp(text, all_rights[i].name) == 0) {
			*(const struct rights **)field = &all_rights[i];
			return NULL;
		}
	}
	return "r, w or rw";
}

static const struct cli_option options[] = {
	CLI_OPTION(struct settings, size, size, "size", "SIZE", "the region's size"),
	CLI_OPTION(struct settings, rights, rights, "rights", "r|w|rw",
		   "whether peers may read, write or both (default: rw)"),
	CLI_FLAG(struct settings, json, "json", "report in JSON"),
	{},
};

DEFINE_CLEANUP(struct spinet_endpoint *, spinet_endpoint_close)

static volatile sig_atomic_t is_ended;

static void end(int signal_number)
{
	(void)signal_number;
	is_ended = 1;
}

/* A new heap is all zeros. */
static int open_region(struct spinet_endpoint *endpoint, const struct settings *settings)
{
	void *memory = spinet_alloc(endpoint, settings->size);

	if (!memory || spinet_region_open(endpoint, EXPOSED_REGION, memory, settings->size,
					  settings->rights->bits, SPINET_ANY_PEER) < 0)
		return cli_fail("%s", spinet_error());
	return CLI_SUCCESS;
}

/* One line, even as JSON, so that a script can wait for it. */
static int say_ready(const char *name, const struct settings *settings)
{
	printf(settings->json ? "{\"name\": \"%s\", \"bytes\": %" PRIu64 ", \"rights\": \"%s\"}\n" :
				"%s is ready: %" PRIu64 " bytes, rights %s\n",
	       name, settings->size, settings->rights->name);
	return cli_flush();
}

/* Signals come only while it sleeps, so none is missed. Handlers' events are thrown away. */
static int hold(struct spinet_endpoint *endpoint)
{
	struct pollfd news = { .fd = spinet_event_fd(endpoint), .events = POLLIN };
	struct spinet_event event;
	sigset_t enders;
	sigset_t none;

	sigemptyset(&none);
	enders = none;
	sigaddset(&enders, SIGINT);
	sigaddset(&enders, SIGTERM);
	sigaddset(&enders, SIGHUP);
	sigprocmask(SIG_BLOCK, &enders, NULL);
	while (!is_ended) {
		const int count = spinet_wait(endpoint, &event, 1, 0);

		if (count < 0 && count != -EINTR)
			return cli_fail("%s", spinet_error());
		ppoll(&news, 1, count ? &(struct timespec){} : NULL, &none);
	}
	/* The node hears of the endpoint's end a little later, but this holds at once. */
	spinet_region_close(endpoint, EXPOSED_REGION);
	return CLI_SUCCESS;
}

static int run(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	SPINET_OPTIONS(spinet_endpoint_options, how, .heap_size = settings->size);
	AUTO(spinet_endpoint_close) struct spinet_endpoint *endpoint = NULL;
	const char *expected = cli_parse_endpoint(operands->items[0], &how.name);

	if (expected)
		return cli_wrong_call("NAME '%s': expected %s", operands->items[0], expected);
	if (!settings->size)
		return cli_wrong_call("give the region a --size of at least 1 byte, such as 1M");
	cli_on_ending(&(struct sigaction){ .sa_handler = end });
	if (spinet_endpoint_open(&how, &endpoint) < 0)
		return is_ended ? CLI_SUCCESS : cli_fail("%s", spinet_error());
	if (open_region(endpoint, settings) != CLI_SUCCESS ||
	    say_ready(how.name, settings) != CLI_SUCCESS)
		return CLI_FAILURE;
	return hold(endpoint);
}

const struct cli_command expose_command = {
	.name = "expose",
	.operands = "NAME --size SIZE",
	.summary = "Hold a zeroed region for put, get and fetch-add",
	.details =
		"It is region 0 of the endpoint NAME, and is open to every peer. The command prints\n"
		"one line when the region is ready, and holds it until SIGINT, SIGTERM or SIGHUP.",
	.min_operands = 1,
	.max_operands = 1,
	.options = options,
	CLI_SETTINGS(struct settings, .rights = all_rights),
	.run = run,
};
