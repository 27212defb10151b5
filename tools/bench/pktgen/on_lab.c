/* The sweep on a veth pair: n0 sends, and each function in turn is attached on n1. */
#include "bench/application.h"
#include "bench/pktgen/sweep.h"

#define ATTACHMENT "pktgen"
#define ENDPOINT   "default"

static const struct cli_list flow_functions = {
	(const char *[]){ PROGRAMS_EMPTY, "count", "filter", "echo" }, 4
};
static const struct cli_list message_functions = {
	(const char *[]){ PROGRAMS_EMPTY, "deposit", "count" }, 3
};

static const struct lab *make_sink(const struct bench *bench)
{
	const struct lab *lab = labs_make(bench, NETWORK_BARE, 2);
	AUTO_OBJECT struct bpf_object *bare = lab ? programs_load_bare() : NULL;

	return bare && programs_hook(lab, 1, bare, "bare_drop") == 0 ? lab : NULL;
}

/* Returns NULL if that traffic is not wanted. */
static const struct cli_list *functions_for(const struct bench *bench, enum pktgen_traffic traffic)
{
	const struct pktgen_options *options = bench->pktgen;

	if (options->traffic && options->traffic != traffic)
		return NULL;
	if (options->functions.count)
		return &options->functions;
	return traffic == TRAFFIC_FLOW ? &flow_functions : &message_functions;
}

static int attach(const struct sweep *sweep, const char *name,
		  const struct spinet_attach_options *options)
{
	AUTO_FUNCTION struct spinet_function *function = NULL;

	if (programs_open_function(sweep->bench, name, &sweep->bench->pktgen->function, &function) <
	    0)
		return -1;
	return programs_attach(sweep->lab, 1, ATTACHMENT, function, options);
}

/* What a function passes goes to a socket that nobody reads, and draws no ICMP error. */
static int sweep_flows(struct sweep *sweep, const struct cli_list *functions)
{
	struct sockaddr_in address = {};
	AUTO_CLOSE int fd = labs_server_socket(sweep->lab, 1, SOCK_DGRAM, &address);
	SPINET_OPTIONS(spinet_attach_options, options, .udp_port = ntohs(address.sin_port));

	if (fd < 0)
		return fd;
	for (size_t i = 0; i < functions->count; i++)
		if (attach(sweep, functions->items[i], &options) < 0 ||
		    sweep_flow(sweep, functions->items[i], options.udp_port) < 0)
			return -1;
	return 0;
}

/* One receive takes them all, and has no event for any, so that no application need run. */
static int sweep_endpoint(struct sweep *sweep, const struct cli_list *functions)
{
	SPINET_OPTIONS(spinet_attach_options, options, .endpoint = ENDPOINT);
	SPINET_OPTIONS(spinet_receive_options, receive, .persistent = true, .quiet = true);
	SCOPED(application_close) struct application application = {};

	if (application_open_as(&application, ENDPOINT, sweep->lab, 1, PKTGEN_LARGEST_SIZE) < 0 ||
	    application_check(&application,
			      spinet_receive(application.endpoint, application.buffer,
					     PKTGEN_LARGEST_SIZE, &receive),
			      "post a receive") < 0)
		return -1;
	for (size_t i = 0; i < functions->count; i++)
		if (attach(sweep, functions->items[i], &options) < 0 ||
		    sweep_messages(sweep, functions->items[i], ENDPOINT) < 0)
			return -1;
	return 0;
}

int sweep_lab(const struct bench *bench)
{
	const struct cli_list *on_flows = functions_for(bench, TRAFFIC_FLOW);
	const struct cli_list *on_messages = functions_for(bench, TRAFFIC_MESSAGES);
	const struct lab *lab = labs_make(bench, NETWORK_SERVER, 2);
	const struct lab *sink = lab ? make_sink(bench) : NULL;
	IN_HOST const int previous = sink ? lab_enter(lab, 0) : -1;
	SCOPED(stamper_detach) struct stamper stamper = {};
	struct sweep sweep = {
		.flood = { .stamper = &stamper,
			   .peer = "n1",
			   .node = udp_lab_end(1, SPINET_DEFAULT_PORT).address },
		.lab = lab,
		.sink = sink,
	};

	if (previous < 0 || lab_set_offloads(lab, 0, &(struct lab_offloads){ .gro = true }) < 0 ||
	    sweep_begin(&sweep, bench, LAB_INTERFACE) < 0 ||
	    stamper_attach(&stamper, LAB_INTERFACE) < 0 ||
	    (on_flows && sweep_flows(&sweep, on_flows) < 0) ||
	    (on_messages && sweep_endpoint(&sweep, on_messages) < 0))
		return -1;
	return sweep_end(&sweep);
}
