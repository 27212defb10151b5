/* spinet lab */
#include <inttypes.h>

#include "cli/executables.h"
#include "cli/json.h"
#include "fabric/config.h"
#include "lab/delay_line.h"
#include "lab/support.h"

struct settings {
	const char *name;
	struct lab_config config;
	bool json;
};

const char *cli_parse_lab_name(const char *text, void *field)
{
	if (!lab_is_name(text))
		return "a letter or digit, then up to 47 letters, digits, '-', '_' and '.'";
	return cli_parse_text(text, field);
}

#define OPTION(...) CLI_OPTION(struct settings, __VA_ARGS__)
#define NAME_OPTION OPTION(name, lab_name, "lab", "NAME", "the lab's name (default: default)")
#define DEFAULTS    CLI_SETTINGS(struct settings, .name = "default", .config.faults.seed = 1)

static const struct cli_option name_options[] = {
	NAME_OPTION,
	{},
};

static const struct cli_option up_options[] = {
	NAME_OPTION,
	OPTION(config.engine, text, "engine", "E[,E...]",
	       "the nodes' engines, dealt in turn (default: the best)"),
	OPTION(config.slots, count, "slots", "N", "the nodes' slots for functions"),
	CLI_FLAG(struct settings, config.no_load, "no-load", "load no nodes"),
	OPTION(config.routing, routing, "routing", "R",
	       "a fabric's: min (default), valiant or ugal"),
	OPTION(config.mtu, u32, "mtu", "N", "the MTU of every link (default: 1500)"),
	OPTION(config.queues, u32, "queues", "N", "the queues of every link (default: 1)"),
	OPTION(config.link.delay_ns, time, "delay", "T", "delay each packet by T, each way"),
	OPTION(config.link.rate, rate, "rate", "R",
	       "a bottleneck towards each host, such as 1Gb/s"),
	OPTION(config.link.buffer, size, "buffer", "SIZE",
	       "the bottleneck's queue (default: a round trip's worth)"),
	CLI_FLAG(struct settings, config.link.ecn, "ecn",
		 "mark packets when that queue is over a quarter full"),
	OPTION(config.faults.loss, percent, "loss", "P%", "drop this share of packets"),
	OPTION(config.faults.duplicate, percent, "duplicate", "P%", "deliver this share twice"),
	OPTION(config.faults.reorder, percent, "reorder", "P%",
	       "let later ones overtake this share"),
	OPTION(config.faults.corrupt, percent, "corrupt", "P%", "flip one bit in this share"),
	OPTION(config.faults.seed, u64, "seed", "N",
	       "pick the packets that faults hit (default: 1)"),
	{},
};

static const struct cli_option status_options[] = {
	NAME_OPTION,
	CLI_FLAG(struct settings, json, "json", "report in JSON"),
	{},
};

static struct lab lab_of(const struct settings *settings)
{
	return (struct lab){ .name = settings->name, .binary = cli_own_binary() };
}

static int run_up(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	const struct lab lab = lab_of(settings);
	const char *name = operands->items[0];
	struct lab_config config = settings->config;
	int error;

	if (topology_is_named(name) ||
	    (!strchr(name, ':') && strcmp(name, "pair") != 0 && access(name, F_OK) == 0))
		config.fabric = name;
	else if (!lab_parse_topology(name, &config.topology))
		return cli_wrong_call(
			"topology '%s': expected pair, switch:N, bridge:N or router:N, "
			"with N from 1 to %d; or " TOPOLOGY_FORMS,
			name, LAB_MAX_HOSTS);
	if (config.routing && !config.fabric)
		return cli_wrong_call("--routing is for a fabric: " TOPOLOGY_FORMS);
	if ((config.engine || config.slots) && config.no_load)
		return cli_wrong_call("--%s has no meaning with --no-load; drop one of them",
				      config.engine ? "engine" : "slots");
	error = lab_up(&lab, &config);
	if (!error)
		error = lab_read_topology(&lab, &config.topology);
	if (error)
		return error == -EINVAL ? CLI_WRONG_CALL : CLI_FAILURE;
	printf("lab '%s' is up: %s, hosts n0 to n%u\n", lab.name, name, config.topology.hosts - 1);
	return CLI_SUCCESS;
}

static int run_exec(const void *parsed, const struct cli_list *operands)
{
	const struct lab lab = lab_of(parsed);
	const char *const *words = operands->items + 1;
	uint32_t host;

	if (!lab_parse_host(operands->items[0], &host))
		return cli_fail("lab '%s' has no host '%s'; hosts are n0, n1, ...", lab.name,
				operands->items[0]);
	if (strcmp(words[0], "--") == 0)
		words++;
	if (!words[0])
		return cli_wrong_call("expected a command after '--'");
	if (lab_become_host(&lab, host) < 0)
		return CLI_FAILURE;
	execvp(words[0], (char *const *)words);
	return cli_fail("n%u: cannot run %s: %s", host, words[0], strerror(errno));
}

static int run_down(const void *parsed, const struct cli_list *operands)
{
	const struct lab lab = lab_of(parsed);

	(void)operands;
	return lab_down(&lab) < 0 ? CLI_FAILURE : CLI_SUCCESS;
}

static json_t *hosts_json(uint32_t hosts)
{
	json_t *list = json_array();

	for (uint32_t host = 0; host < hosts; host++) {
		const struct lab_address address = lab_host_address(host);

		json_array_append_new(list,
				      json_pack("{ss ss ss}", "name", address.name, "ipv4",
						address.ipv4_text, "ipv6", address.ipv6_text));
	}
	return list;
}

static json_t *counts_json(const struct lab_counts *counts)
{
	json_t *object = json_object();

	json_object_set_new(object, "forwarded", json_any_u64(counts->forwarded));
	json_object_set_new(object, "lost", json_any_u64(counts->lost));
	json_object_set_new(object, "duplicated", json_any_u64(counts->duplicated));
	json_object_set_new(object, "reordered", json_any_u64(counts->reordered));
	json_object_set_new(object, "delayed", json_any_u64(counts->delayed));
	json_object_set_new(object, "corrupted", json_any_u64(counts->corrupted));
	json_object_set_new(object, "overflowed", json_any_u64(counts->overflowed));
	json_object_set_new(object, "marked", json_any_u64(counts->marked));
	json_object_set_new(object, "overrun", json_any_u64(counts->overrun));
	return object;
}

static json_t *status_json(const char *name, const struct lab_status *status)
{
	return json_pack("{ss so so so}", "lab", name, "topology", json_any_text(status->name),
			 "hosts", hosts_json(status->topology.hosts), "packets",
			 counts_json(&status->counts));
}

static void print_status(const char *name, const struct lab_status *status)
{
	const struct lab_counts *counts = &status->counts;

	printf("lab '%s': %s\n", name, status->name);
	for (uint32_t host = 0; host < status->topology.hosts; host++) {
		const struct lab_address address = lab_host_address(host);

		printf("  %-4s %-11s %s\n", address.name, address.ipv4_text, address.ipv6_text);
	}
	printf("packets: %" PRIu64 " forwarded, %" PRIu64 " lost, %" PRIu64 " duplicated, %" PRIu64
	       " reordered, %" PRIu64 " delayed, %" PRIu64 " corrupted\n",
	       counts->forwarded, counts->lost, counts->duplicated, counts->reordered,
	       counts->delayed, counts->corrupted);
	printf("links: %" PRIu64 " overflowed, %" PRIu64 " marked, %" PRIu64 " overrun\n",
	       counts->overflowed, counts->marked, counts->overrun);
}

static int run_status(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	const struct lab lab = lab_of(settings);
	struct lab_status status;

	(void)operands;
	if (lab_status(&lab, &status) < 0)
		return CLI_FAILURE;
	if (settings->json)
		return cli_print_json(status_json(lab.name, &status));
	print_status(lab.name, &status);
	return CLI_SUCCESS;
}

static int run_delay_line(const void *parsed, const struct cli_list *operands)
{
	const struct lab lab = lab_of(parsed);

	(void)operands;
	delay_line_run(&lab);
	return CLI_FAILURE;
}

static const struct cli_command up_command = {
	.name = "up",
	.operands = "TOPOLOGY",
	.summary = "Make a lab, and load a node on each host",
	.details =
		"TOPOLOGY is pair (one veth pair), switch:N (an XDP switch), bridge:N (a Linux\n"
		"bridge) or router:N (a Linux router), with up to 64 hosts. They are n0, n1, ...,\n"
		"and each has eth0. Faults hit each packet in each direction. With a topology of\n"
		"`spinet fabric`, such as slimfly:5, each host is a router too.",
	.min_operands = 1,
	.max_operands = 1,
	.options = up_options,
	DEFAULTS,
	.run = run_up,
};

static const struct cli_command exec_command = {
	.name = "exec",
	.operands = "HOST COMMAND...",
	.summary = "Run a command on a host",
	.details =
		"The command gets the host's network, name and /etc/hosts. It keeps the working\n"
		"directory, the streams and the process id. Options go before HOST.",
	.min_operands = 2,
	.max_operands = CLI_UNLIMITED,
	.verbatim_after = 1,
	.options = name_options,
	DEFAULTS,
	.run = run_exec,
};

static const struct cli_command status_command = {
	.name = "status",
	.summary = "Show the hosts, and count packets and faults",
	.options = status_options,
	DEFAULTS,
	.run = run_status,
};

static const struct cli_command down_command = {
	.name = "down",
	.summary = "Unload the nodes, end what runs on the hosts, and remove the lab",
	.details = "A lab that is half-made or absent is no error.",
	.options = name_options,
	DEFAULTS,
	.run = run_down,
};

static const struct cli_command delay_line_command = {
	.name = "delay-line",
	.summary = "Send the packets of a lab that must wait; 'up' starts it",
	.options = name_options,
	DEFAULTS,
	.run = run_delay_line,
};

static const struct cli_command *const subcommands[] = {
	&up_command,	     &exec_command, &lab_mpirun_command, &status_command, &down_command,
	&delay_line_command, NULL,
};

const struct cli_command lab_command = {
	.name = "lab",
	.summary = "Make a network of hosts out of namespaces on this machine",
	.subcommands = subcommands,
};
