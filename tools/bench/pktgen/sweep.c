/* `spinet bench pktgen`: packets as fast as one core sends them, and how many are handled. */
#include "bench/pktgen/sweep.h"

#include <inttypes.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "bench/pktgen/stop.h"
#include "bench/row.h"

#define USUAL_PACKETS 100000U
#define QUICK_PACKETS 10000U

#define SINK_PORT 9

static const struct pktgen_sizes usual_sizes = { { 64, 128, 512, 1514 }, 4 };
static const struct pktgen_sizes quick_sizes = { { 128, 1514 }, 2 };

enum series {
	SERIES_HANDLED,
	SERIES_OFFERED,
};

/* One row's flood, and the sums of its turns. */
struct tally {
	const struct sweep *sweep;
	struct flood flood;
	uint64_t offered;
	uint64_t handled;
};

static double mpps(uint64_t packets, const struct offer *offer)
{
	return 1000.0 * (double)packets / (double)offer->elapsed_ns;
}

static int read_handled(const struct tally *tally, uint64_t *count)
{
	*count = 0;
	if (!tally->sweep->lab)
		return 0;
	return programs_counter(tally->sweep->lab, 1,
				tally->flood.endpoint ? "messages_completed" : "datagrams", count);
}

static int spinet_turn(struct contender *contender, void *shared)
{
	struct tally *tally = shared;
	struct outcome outcome;
	uint64_t before;
	uint64_t after;

	if (read_handled(tally, &before) < 0 || flood_run(&tally->flood, &outcome) < 0 ||
	    read_handled(tally, &after) < 0)
		return -1;

	const uint64_t handled = tally->sweep->lab ? after - before : outcome.confirmed;

	if (outcome.confirmed > handled || handled > outcome.offer.packets)
		return bench_fail("the counts disagree: %" PRIu64 " offered, %" PRIu64
				  " handled and %" PRIu64 " confirmed",
				  outcome.offer.packets, handled, outcome.confirmed);
	tally->offered += outcome.offer.packets;
	tally->handled += handled;
	if (samples_add(&contender->series[SERIES_HANDLED], mpps(handled, &outcome.offer)) < 0)
		return -1;
	return samples_add(&contender->series[SERIES_OFFERED],
			   mpps(outcome.offer.packets, &outcome.offer));
}

static int sink_turn(struct contender *contender, void *shared)
{
	const struct flood *flood = &((const struct tally *)shared)->flood;
	const struct load load = {
		.interface = LAB_INTERFACE,
		.path = { udp_lab_end(0, SINK_PORT), udp_lab_end(1, SINK_PORT) },
		.size = flood->size,
		.packets = flood->packets,
	};
	IN_HOST const int previous = lab_enter(contender->lab, 0);
	struct offer offer;

	if (previous < 0 || flood_send(flood->sender, &load, &offer) < 0)
		return -1;
	return samples_add(&contender->series[SERIES_HANDLED], mpps(offer.packets, &offer));
}

static json_t *figures_json(const struct tally *tally, const char *function, double rate,
			    bool is_known)
{
	const struct flood *flood = &tally->flood;

	return json_pack("{ss so si ss so sI so so sf sf so}", "traffic",
			 flood->endpoint ? "messages" : "flow", "function", json_any_text(function),
			 "size", (int)flood->size, "sender", flood->sender->name, "interface",
			 json_any_text(tally->sweep->lab ? NULL : flood->stamper->interface),
			 "offered", (json_int_t)tally->offered, "handled",
			 is_known ? json_any_u64(tally->handled) : json_null(), "dropped",
			 is_known ? json_any_u64(tally->offered - tally->handled) : json_null(),
			 "mpps", rate, "gbps", rate * flood->size * 8 / 1000, "ns_per_packet",
			 rate > 0 ? json_real(1000 / rate) : json_null());
}

/* Only its answers tell what a peer's flow has handled. With none, the row is of what was offered.
 */
static int report(const struct tally *tally, const char *function, struct contest *contest)
{
	const struct bench *bench = tally->sweep->bench;
	const bool is_known = tally->sweep->lab || tally->handled;
	const struct row row = { .title = "",
				 .unit = "Mpps",
				 .higher_is_better = true,
				 .series = is_known ? SERIES_HANDLED : SERIES_OFFERED };
	AUTO_JSON json_t *json = row_build(bench->name, &row, contest);
	const double rate = json_real_value(json_object_get(json, "spinet"));
	AUTO_FREE char *title = NULL;

	if (asprintf(&title, "%s, %s, %u B, %s", tally->flood.endpoint ? "messages" : "flow",
		     function, tally->flood.size, is_known ? "handled" : "offered") < 0 ||
	    json_object_set_new(json, "case", json_any_text(title)) < 0 ||
	    json_object_set_new(json, "packets", figures_json(tally, function, rate, is_known)) < 0)
		return bench_fail("cannot make the row of %s", function);
	return row_send(bench, json);
}

static int measure(const struct sweep *sweep, const char *function, const struct flood *flood)
{
	const struct contender spinet = { .name = CONTEST_SPINET, .turn = spinet_turn };
	const struct contender sink = {
		.name = "xdp-drop", .role = ROLE_REFERENCE, .turn = sink_turn, .lab = sweep->sink
	};
	SCOPED(contest_free) struct contest contest = {};
	struct tally tally = { .sweep = sweep, .flood = *flood };

	contest_add(&contest, &spinet, "%s, %s, %u B", flood->sender->name,
		    flood->endpoint ? "messages" : "flow", flood->size);
	if (sweep->sink)
		contest_add(&contest, &sink, "%s, %u B", flood->sender->name, flood->size);
	if (contest_run(&contest, sweep->bench, &tally) < 0)
		return -1;
	return report(&tally, function, &contest);
}

static int sweep_sizes(struct sweep *sweep, const char *function, struct flood flood)
{
	const struct pktgen_sizes *given = &sweep->bench->pktgen->sizes;
	const struct pktgen_sizes *own = sweep->bench->quick ? &quick_sizes : &usual_sizes;
	const struct pktgen_sizes *sizes = given->count ? given : own;

	for (size_t i = 0; i < sizes->count; i++) {
		flood.size = MIN(sizes->bytes[i], sweep->largest_size);
		if (flood.size >= flood_smallest_size(&flood)) {
			if (measure(sweep, function, &flood) < 0)
				return -1;
			sweep->rows++;
		} else if (given->count) {
			cli_note("%s: leaving out %u B, as %s need %u", function, flood.size,
				 flood.endpoint ? "messages" : "datagrams",
				 flood_smallest_size(&flood));
		}
	}
	return 0;
}

int sweep_flow(struct sweep *sweep, const char *function, uint16_t udp_port)
{
	struct flood flood = sweep->flood;

	flood.udp_port = udp_port;
	return sweep_sizes(sweep, function, flood);
}

int sweep_messages(struct sweep *sweep, const char *function, const char *endpoint)
{
	struct flood flood = sweep->flood;

	flood.endpoint = endpoint;
	return sweep_sizes(sweep, function, flood);
}

static int inspect_interface(const char *interface, uint32_t *largest_size)
{
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = {};

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", interface);
	if (strcmp(request.ifr_name, interface) != 0 || ioctl(fd, SIOCGIFHWADDR, &request) < 0)
		return bench_fail("%s: no such interface", interface);
	if (request.ifr_hwaddr.sa_family != ARPHRD_ETHER)
		return bench_fail("%s: pktgen needs an Ethernet interface", interface);
	if (ioctl(fd, SIOCGIFFLAGS, &request) < 0 || !(request.ifr_flags & IFF_RUNNING))
		return bench_fail("%s: its link is down", interface);
	if (ioctl(fd, SIOCGIFMTU, &request) < 0)
		return bench_fail_errno("%s: cannot read its MTU", interface);
	*largest_size = ETH_HLEN + (uint32_t)request.ifr_mtu;
	return 0;
}

static uint32_t packets_of_turn(const struct bench *bench)
{
	const struct pktgen_options *options = bench->pktgen;
	const uint32_t usual = bench->quick ? QUICK_PACKETS : USUAL_PACKETS;

	if (options->packets)
		return options->packets;
	return options->pps ? MIN(usual, options->pps) : usual;
}

int sweep_begin(struct sweep *sweep, const struct bench *bench, const char *interface)
{
	const struct pktgen_options *options = bench->pktgen;

	sweep->bench = bench;
	sweep->flood.packets = packets_of_turn(bench);
	sweep->flood.pps = options->pps;
	if (inspect_interface(interface, &sweep->largest_size) < 0)
		return -1;
	for (size_t i = 0; i < options->sizes.count; i++)
		if (options->sizes.bytes[i] > sweep->largest_size)
			return bench_fail("%s: its MTU allows frames of %u bytes, not %u",
					  interface, sweep->largest_size, options->sizes.bytes[i]);
	sweep->flood.sender = module_is_present() ? &module_sender : &socket_sender;
	if (sweep->flood.sender == &socket_sender)
		cli_note("this kernel has no pktgen, so a packet socket sends in its place");
	return 0;
}

int sweep_end(const struct sweep *sweep)
{
	return sweep->rows ? 0 : bench_fail("no size has room for the headers; raise --sizes");
}

static int run(const struct bench *bench)
{
	stop_catch_signals();
	return bench->pktgen->interface ? sweep_peer(bench) : sweep_lab(bench);
}

const struct benchmark pktgen_benchmark = { "pktgen", run };
