/* A fabric's routings under load, and what one hop costs. */
#include <spinet/base.h>
#include <sys/socket.h>

#include "bench/labs.h"
#include "bench/row.h"
#include "bench/xdp/hops.h"
#include "fabric/config.h"
#include "internal/router.h"
#include "lab/fabric.h"
#include "lab/link.h"

/* ---- Throughput: every host offers more than its links can carry ---- */

#define LINK_RATE   2000000
#define LINK_BUFFER (16 * KIB)
#define DATAGRAM    1000
#define ON_WIRE	    (DATAGRAM + 42 + FABRIC_OVERHEAD + FRAMING_BYTES)

#define WARM_UP_NS (SECOND_NS / 4)
#define MEASURE_NS (SECOND_NS / 2)

struct load {
	const struct lab *lab;
	uint32_t hosts;
	double offered; /* by each host, in links' worth */
	bool is_uniform;
	int sockets[LAB_MAX_HOSTS];
	struct sockaddr_in addresses[LAB_MAX_HOSTS];
	uint32_t partners[LAB_MAX_HOSTS];
	uint16_t seed[3];
};

static int set_routing(const struct load *load, uint32_t routing)
{
	for (uint32_t host = 0; host < load->hosts; host++) {
		IN_HOST const int previous = lab_enter(load->lab, host);

		if (previous < 0 || router_ask(json_pack("{ss ss}", "request", "manage", "routing",
							 routing_name(routing)),
					       NULL) < 0)
			return bench_fail("n%u: cannot set its routing: %s", host, spinet_error());
	}
	return 0;
}

static uint32_t destination_of(struct load *load, uint32_t host)
{
	return load->is_uniform ? (host + 1 + (uint32_t)nrand48(load->seed) % (load->hosts - 1)) %
					  load->hosts :
				  load->partners[host];
}

static uint64_t take_arrivals(const struct load *load, uint32_t host)
{
	uint64_t count = 0;

	while (recv(load->sockets[host], NULL, 0, MSG_DONTWAIT) >= 0)
		count++;
	return count;
}

/* Gives the datagrams that arrived. The hosts send in turn, evenly paced. */
static uint64_t offer(struct load *load, uint64_t duration_ns)
{
	static const uint8_t datagram[DATAGRAM];
	const double round_ns = ON_WIRE * 8 * 1e9 / LINK_RATE / load->offered;
	const uint64_t start_ns = now_ns();
	uint64_t arrived = 0;

	for (uint64_t round = 0; now_ns() < start_ns + duration_ns; round++) {
		while ((double)(now_ns() - start_ns) < (double)round * round_ns)
			;
		for (uint32_t host = 0; host < load->hosts; host++) {
			sendto(load->sockets[host], datagram, sizeof(datagram), MSG_DONTWAIT,
			       (const void *)&load->addresses[destination_of(load, host)],
			       sizeof(*load->addresses));
			arrived += take_arrivals(load, host);
		}
	}
	return arrived;
}

static int load_turn(struct contender *contender, void *shared)
{
	struct load *load = shared;

	if (set_routing(load, contender->method) < 0)
		return -1;
	offer(load, WARM_UP_NS);

	const uint64_t start_ns = now_ns();
	const double bits = (double)offer(load, MEASURE_NS) * DATAGRAM * 8;

	return samples_add(contender->series, bits * 1000 / (double)(now_ns() - start_ns));
}

static int compare_routings(const struct bench *bench, struct load *load, const char *title)
{
	const struct row row = { .title = title,
				 .unit = "Mb/s",
				 .higher_is_better = true,
				 .floors = { { STATISTIC_MEDIAN, "min", 0.9 },
					     { STATISTIC_MEDIAN, "valiant", 0.9 } } };
	SCOPED(contest_free) struct contest contest = {};

	for (uint32_t routing = ROUTING_MINIMAL; routing <= ROUTING_UGAL; routing++) {
		const bool is_ugal = routing == ROUTING_UGAL;

		contest_add(&contest,
			    &(struct contender){ .name = is_ugal ? CONTEST_SPINET :
								   routing_name(routing),
						 .role = is_ugal ? ROLE_SPINET : ROLE_PEER,
						 .turn = load_turn,
						 .method = routing },
			    "%s", routing_name(routing));
	}
	return contest_run(&contest, bench, load) < 0 ? -1 : row_report(bench, &row, &contest);
}

static int run_load(const struct bench *bench)
{
	const struct lab_config config = { .fabric = bench->quick ? "slimfly:3" : "slimfly:5",
					   .link = { .rate = LINK_RATE, .buffer = LINK_BUFFER } };
	AUTO_TOPOLOGY struct topology topology = { 0 };
	struct load load = { .lab = labs_make_path(bench, NETWORK_WIRE, &config), .seed = { 1 } };

	if (!load.lab || topology_open(&topology, config.fabric))
		return -1;
	load.hosts = topology.routers;
	load.offered = topology.vertices->endpoints;
	/* All that a router's endpoints offer goes to one other, and so by one shortest way. */
	for (uint32_t host = 0; host < load.hosts; host++) {
		load.partners[host] = (host + load.hosts / 2) % load.hosts;
		load.sockets[host] =
			labs_server_socket(load.lab, host, SOCK_DGRAM, &load.addresses[host]);
		if (load.sockets[host] < 0)
			return -1;
	}
	if (compare_routings(bench, &load, "UGAL, adversarial traffic") < 0)
		return -1;
	load.is_uniform = true;
	return compare_routings(bench, &load, "UGAL, uniform traffic");
}

/* ---- A hop: the time to the far side of a ring, less that to the next host ---- */

#define RING	   "torus:18"
#define RING_HOSTS 18
#define FARTHEST   8
#define HOP_TRIALS 2000

static int time_way(int from, int to, const struct sockaddr_in *address, uint64_t *took_ns)
{
	static const uint8_t datagram[64];
	const uint64_t start_ns = now_ns();

	if (sendto(from, datagram, sizeof(datagram), 0, (const void *)address, sizeof(*address)) <
		    0 ||
	    recv(to, NULL, 0, 0) < 0)
		return bench_fail_errno("a datagram did not cross the ring");
	*took_ns = now_ns() - start_ns;
	return 0;
}

static int hop_turn(struct contender *contender, void *shared)
{
	struct sockaddr_in near;
	struct sockaddr_in far;
	AUTO_CLOSE int from = labs_socket(contender->lab, 0, SOCK_DGRAM);
	AUTO_CLOSE int to_near = labs_server_socket(contender->lab, 1, SOCK_DGRAM, &near);
	AUTO_CLOSE int to_far = labs_server_socket(contender->lab, FARTHEST, SOCK_DGRAM, &far);

	(void)shared;
	for (int i = 0; i < HOP_TRIALS; i++) {
		uint64_t near_ns = 0;
		uint64_t far_ns = 0;

		if (from < 0 || to_near < 0 || to_far < 0 ||
		    time_way(from, to_near, &near, &near_ns) < 0 ||
		    time_way(from, to_far, &far, &far_ns) < 0 ||
		    samples_add(contender->series,
				((double)far_ns - (double)near_ns) / (FARTHEST - 1)) < 0)
			return -1;
	}
	return 0;
}

static int add_linux_port(struct mnl_socket *netlink, const struct topology *ring, uint32_t host,
			  uint32_t other)
{
	const uint32_t index =
		if_nametoindex(lab_port_name(topology_port_to(ring, host, other)).text);
	const struct lab_address own = lab_host_address(host);
	const struct lab_address next = lab_host_address(other);

	if (link_add_address(netlink, index, &own, SUBNET_OWN) < 0 ||
	    link_add_route(netlink, index, &next) < 0)
		return -1;
	return other > host ? link_add_gateway(netlink, index, &next) : 0;
}

/* Its router goes, and with it every XDP program. */
static int forward_in_linux(const struct lab *lab, const struct topology *ring, uint32_t host)
{
	IN_HOST const int previous = lab_enter(lab, host);
	AUTO_NETLINK struct mnl_socket *netlink = previous < 0 ? NULL : link_open();

	if (!netlink || router_stop() < 0 || link_set_sysctl("ipv4/ip_forward", "1") < 0 ||
	    link_set_sysctl("ipv4/conf/all/rp_filter", "0") < 0 ||
	    (host > 0 && add_linux_port(netlink, ring, host, host - 1) < 0) ||
	    add_linux_port(netlink, ring, host, host + 1) < 0)
		return bench_fail("cannot make n%u a Linux router", host);
	return 0;
}

static const struct lab *make_linux_ring(const struct bench *bench, enum network network,
					 const struct topology *ring)
{
	const struct lab *lab =
		labs_make_path(bench, network, &(struct lab_config){ .fabric = RING });

	for (uint32_t host = 0; lab && host <= FARTHEST; host++)
		if (forward_in_linux(lab, ring, host) < 0)
			return NULL;
	return lab;
}

/* ---- A failed link: the time until a datagram gets through again, the long way round ---- */

static int set_link(const struct lab *lab, uint32_t host, bool works)
{
	IN_HOST const int previous = lab_enter(lab, host);
	AUTO_NETLINK struct mnl_socket *netlink = previous < 0 ? NULL : link_open();
	union netlink_request request;
	struct ifinfomsg *link =
		netlink_begin_link(&request, RTM_NEWLINK, 0, if_nametoindex(lab_port_name(0).text));

	link->ifi_change = IFF_UP;
	link->ifi_flags = works ? IFF_UP : 0;
	if (!netlink || netlink_exchange(netlink, &request, NULL, NULL) < 0)
		return bench_fail("n%u: cannot set its first port up or down", host);
	return 0;
}

static int await_way(const struct lab *lab, uint32_t from, uint32_t to)
{
	const uint64_t deadline_ns = now_ns() + BENCH_PATIENCE_S * SECOND_NS;
	struct sockaddr_in address;
	AUTO_CLOSE int source = labs_socket(lab, from, SOCK_DGRAM);
	AUTO_CLOSE int sink = labs_server_socket(lab, to, SOCK_DGRAM, &address);

	for (; source >= 0 && sink >= 0 && now_ns() < deadline_ns; pause_ns(MILLISECOND_NS)) {
		sendto(source, "", 1, 0, (const void *)&address, sizeof(address));
		if (recv(sink, NULL, 0, MSG_DONTWAIT) >= 0)
			return 0;
	}
	return bench_fail("no way from n%u to n%u was found", from, to);
}

static int failure_turn(struct contender *contender, void *shared)
{
	const struct lab *lab = contender->lab;

	(void)shared;
	if (set_link(lab, 0, false) < 0)
		return -1;

	const uint64_t start_ns = now_ns();

	if (await_way(lab, 0, 1) < 0 || await_way(lab, 1, 0) < 0 ||
	    samples_add(contender->series, (double)(now_ns() - start_ns) / MILLISECOND_NS) < 0 ||
	    set_link(lab, 0, true) < 0)
		return -1;
	return fabric_await(lab, RING_HOSTS);
}

static int run_failure(const struct bench *bench, const struct lab *lab)
{
	static const struct row row = { .title = "from a cable's failure to a way round it",
					.unit = "ms",
					.floors = { { STATISTIC_P99, NULL, 1000 } } };
	SCOPED(contest_free) struct contest contest = {};

	contest_add(&contest,
		    &(struct contender){ .name = CONTEST_SPINET, .turn = failure_turn, .lab = lab },
		    RING);
	return contest_run(&contest, bench, NULL) < 0 ? -1 : row_report(bench, &row, &contest);
}

static int run_ring(const struct bench *bench)
{
	static const struct row row = { .title = "a hop of a 64 B datagram",
					.unit = "ns",
					.floors = { { STATISTIC_MEDIAN, "linux", 0.5 } } };
	const struct lab_config config = { .fabric = RING };
	const struct lab *routers = labs_make_path(bench, NETWORK_WIRE, &config);
	SCOPED(contest_free) struct contest contest = {};
	AUTO_TOPOLOGY struct topology ring = { 0 };

	if (!routers || topology_open(&ring, RING))
		return -1;

	const struct lab *plain = make_linux_ring(bench, NETWORK_TSO, &ring);
	const struct lab *bare = plain ? make_linux_ring(bench, NETWORK_BARE, &ring) : NULL;

	if (!bare || hops_hook(bare, &ring, FARTHEST) < 0)
		return -1;
	contest_add(&contest,
		    &(struct contender){ .name = CONTEST_SPINET, .turn = hop_turn, .lab = routers },
		    "one core");
	contest_add(&contest,
		    &(struct contender){
			    .name = "linux", .role = ROLE_PEER, .turn = hop_turn, .lab = plain },
		    "one core, no XDP");
	contest_add(&contest,
		    &(struct contender){ "bare-hop", ROLE_REFERENCE, hop_turn, .lab = bare },
		    "one core");
	if (contest_run(&contest, bench, NULL) < 0 || row_report(bench, &row, &contest) < 0)
		return -1;
	return lab_down(bare) < 0 ? -1 : run_failure(bench, routers);
}

static int run(const struct bench *bench)
{
	return run_ring(bench) < 0 ? -1 : run_load(bench);
}

const struct benchmark routing_benchmark = { "routing", run };
