#include "bench/pktgen/options.h"

#include <string.h>

#include "cli/words.h"

const char *cli_parse_sizes(const char *text, void *field)
{
	AUTO_FREE char *copy = strdup(text);
	struct pktgen_sizes sizes = {};
	char *rest = copy;

	do {
		const char *word = strsep(&rest, ",");
		uint64_t size = 0;

		if (!word || sizes.count == PKTGEN_MOST_SIZES || cli_parse_size(word, &size) ||
		    size < PKTGEN_SMALLEST_SIZE || size > PKTGEN_LARGEST_SIZE)
			return "up to 32 sizes from 60 to 3072, such as 64,512,1514";
		sizes.bytes[sizes.count++] = (uint32_t)size;
	} while (rest);
	*(struct pktgen_sizes *)field = sizes;
	return NULL;
}

const char *cli_parse_positive(const char *text, void *field)
{
	const uint32_t *value = field;

	if (cli_parse_u32(text, field) || *value == 0 || *value > INT32_MAX)
		return "a whole number from 1 to 2147483647";
	return NULL;
}

const char *cli_parse_traffic(const char *text, void *field)
{
	enum pktgen_traffic *traffic = field;

	if (strcmp(text, "flow") == 0)
		*traffic = TRAFFIC_FLOW;
	else if (strcmp(text, "messages") == 0)
		*traffic = TRAFFIC_MESSAGES;
	else
		return "flow or messages";
	return NULL;
}

static int check_list(const char *option, const struct cli_list *list, cli_parser *parse)
{
	for (size_t i = 0; i < list->count; i++) {
		union {
			uint16_t port;
			const char *name;
		} value;
		const char *expected = parse(list->items[i], &value);

		if (expected)
			return cli_wrong_call("--%s '%s': expected %s", option, list->items[i],
					      expected);
	}
	return CLI_SUCCESS;
}

static int check_peer(const struct pktgen_options *options)
{
	if (!options->interface || !options->peer)
		return cli_wrong_call("to send to a peer, give both --interface and --peer");
	if (!options->udp_ports.count && !options->endpoints.count)
		return cli_wrong_call("say what the peer has attached, with --udp or --endpoint");
	if (check_list("udp", &options->udp_ports, cli_parse_port))
		return CLI_WRONG_CALL;
	return check_list("endpoint", &options->endpoints, cli_parse_endpoint);
}

int pktgen_check_options(const struct pktgen_options *options, bool is_alone)
{
	const struct function_settings *function = &options->function;
	const bool for_function =
		function->assignments.count || function->compiler || function->log;
	const bool for_lab = options->traffic || options->functions.count || for_function;
	const bool for_peer = options->interface || options->peer || options->port ||
			      options->udp_ports.count || options->endpoints.count;

	if (!is_alone &&
	    (for_lab || for_peer || options->sizes.count || options->packets || options->pps))
		return cli_wrong_call("those options are for 'spinet bench pktgen' alone");
	if (for_lab && for_peer)
		return cli_wrong_call("--function and --traffic are for a lab; attach a peer's "
				      "functions there, and name them with --udp or --endpoint");
	if (for_function && !options->functions.count)
		return cli_wrong_call("--set, --compiler and --log need a --function");
	return for_peer ? check_peer(options) : CLI_SUCCESS;
}
