/* Gets over UDP from `spinet kv` and from memcached: their round trips, and their cost. */
#include <sched.h>

#include <spinet/kv.h>

#include "bench/row.h"
#include "bench/tcp.h"
#include "bench/workloads/cache_server.h"
#include "bench/xdp/ceiling.h"

#define MEMCACHED "memcached"

#define KEYS	      10000
#define FRAME	      8
#define LONGEST_REPLY 1400
#define SOCKET_BUFFER (4 << 20)

/* A veth's ring holds twice as many. */
#define BURST 128

#define WARM_UPS   200
#define TURN_TRIPS 5000
#define TURN_NS	   (SECOND_NS / 10)

/* The bits of a contender's method. */
enum {
	CLIENT_SLEEPS = 1,
};

/* On a veth, the second's replies are too long for their requests' frames. */
static const int lengths[] = { 100, 1000 };

struct caches {
	struct cache_server servers[3]; /* spinet's, and memcached with and without GRO */
	size_t count;
	int length; /* of the values that are asked for */
	uint32_t gets;
};

struct datagram {
	char bytes[LONGEST_REPLY];
	size_t length;
};

static void stop_caches(struct caches *caches)
{
	for (size_t i = 0; i < ARRAY_SIZE(caches->servers); i++)
		cache_server_stop(&caches->servers[i]);
}

/* ---- A client. The id of a request is the number of its key, and so is the value. ---- */

static void begin(struct datagram *datagram, uint16_t key)
{
	memcpy(datagram->bytes, (uint16_t[]){ key, 0, htons(1), 0 }, FRAME);
	datagram->length = FRAME;
}

#define ADD(datagram, ...) \
	((datagram)->length += (size_t)sprintf((datagram)->bytes + (datagram)->length, __VA_ARGS__))

#define KEY "item:%04d:%05u"

static void next_get(struct caches *caches, struct datagram *request)
{
	const uint16_t key = (uint16_t)(++caches->gets * 7919ULL % KEYS);

	begin(request, key);
	ADD(request, "get " KEY "\r\n", caches->length, key);
}

/* Where the request is not known, any key's right reply passes. */
static int check_reply(const struct datagram *reply, const struct datagram *request, int length)
{
	struct datagram expected;
	uint16_t key;

	memcpy(&key, (request ? request : reply)->bytes, sizeof(key));
	begin(&expected, key);
	ADD(&expected, "VALUE " KEY " 0 %d\r\n%0*u\r\nEND\r\n", length, key, length, length, key);
	if (reply->length != expected.length ||
	    memcmp(reply->bytes, expected.bytes, expected.length) != 0)
		return bench_fail("the reply for key %u is wrong", key);
	return 0;
}

static int open_client(const struct lab *lab)
{
	const struct sockaddr_in server = { .sin_family = AF_INET,
					    .sin_port = htons(SPINET_KV_PORT),
					    .sin_addr = lab_host_address(1).ipv4 };
	AUTO_CLOSE int fd = labs_socket(lab, 0, SOCK_DGRAM);

	if (fd < 0)
		return fd;
	if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &(int){ SOCKET_BUFFER }, sizeof(int)) < 0 ||
	    connect(fd, (const struct sockaddr *)&server, sizeof(server)) < 0)
		return bench_fail_errno("cannot connect a UDP socket");
	return take_fd(&fd);
}

static int trip(int fd, const struct datagram *request, struct datagram *reply, bool sleeps,
		uint64_t *took_ns)
{
	const uint64_t start_ns = now_ns();
	ssize_t length;

	if (send(fd, request->bytes, request->length, 0) < 0)
		return bench_fail_errno("cannot send a request");
	do {
		length = recv(fd, reply->bytes, sizeof(reply->bytes), sleeps ? 0 : MSG_DONTWAIT);
		*took_ns = now_ns() - start_ns;
	} while (length < 0 && errno == EAGAIN && *took_ns < BENCH_PATIENCE_S * SECOND_NS);
	reply->length = (size_t)length;
	return length < 0 ? bench_fail_errno("a request got no reply") : 0;
}

static int fill(const struct lab *lab, int length)
{
	AUTO_CLOSE int fd = open_client(lab);
	struct datagram request;
	struct datagram reply;
	uint64_t took_ns;
	int error = fd < 0 ? fd : 0;

	for (uint16_t key = 0; key < KEYS && !error; key++) {
		begin(&request, key);
		ADD(&request, "set " KEY " 0 0 %d\r\n%0*u\r\n", length, key, length, length, key);
		error = trip(fd, &request, &reply, true, &took_ns);
	}
	return error;
}

/* ---- Turns ---- */

static const struct cache_server *server_of(const struct caches *caches,
					    const struct contender *contender)
{
	const struct cache_server *server = caches->servers;

	while (server->lab != contender->lab)
		server++;
	return server;
}

static int latency_turn(struct contender *contender, void *shared)
{
	struct caches *caches = shared;
	AUTO_CLOSE int fd = open_client(contender->lab);
	const uint64_t deadline_ns = now_ns() + TURN_NS;

	if (fd < 0 ||
	    cache_server_place(server_of(caches, contender), contender->placement, SCHED_OTHER) < 0)
		return -1;
	for (uint32_t i = 0; i <= WARM_UPS || (i < WARM_UPS + TURN_TRIPS && now_ns() < deadline_ns);
	     i++) {
		struct datagram request;
		struct datagram reply;
		uint64_t took_ns = 0;

		next_get(caches, &request);
		if (trip(fd, &request, &reply, contender->method & CLIENT_SLEEPS, &took_ns) < 0 ||
		    check_reply(&reply, &request, caches->length) < 0 ||
		    (i >= WARM_UPS &&
		     samples_add(&contender->series[0], (double)took_ns / 1000) < 0))
			return -1;
	}
	return 0;
}

static int burst(struct caches *caches, int fd)
{
	static struct datagram datagrams[BURST];
	struct mmsghdr messages[BURST];
	struct iovec places[BURST];

	for (size_t i = 0; i < BURST; i++) {
		next_get(caches, &datagrams[i]);
		places[i] = (struct iovec){ datagrams[i].bytes, datagrams[i].length };
		messages[i].msg_hdr = (struct msghdr){ .msg_iov = &places[i], .msg_iovlen = 1 };
	}
	if (sendmmsg(fd, messages, BURST, 0) != BURST)
		return bench_fail_errno("cannot send a burst");
	for (size_t i = 0; i < BURST; i++)
		places[i].iov_len = LONGEST_REPLY;
	if (recvmmsg(fd, messages, BURST, 0, NULL) != BURST)
		return bench_fail("a request of a burst got no reply");
	for (size_t i = 0; i < BURST; i++) {
		datagrams[i].length = messages[i].msg_len;
		if (check_reply(&datagrams[i], NULL, caches->length) < 0)
			return -1;
	}
	return 0;
}

/* Under SCHED_BATCH a thread that wakes does not preempt, so each works through a whole burst. */
static int cost_turn(struct contender *contender, void *shared)
{
	struct caches *caches = shared;
	const struct cache_server *server = server_of(caches, contender);
	AUTO_CLOSE int fd = open_client(contender->lab);
	uint64_t before_ns = 0;
	uint64_t after_ns = 0;
	uint64_t gets = 0;

	if (fd < 0 || cache_server_place(server, contender->placement, SCHED_BATCH) < 0 ||
	    burst(caches, fd) < 0 || cache_server_cpu_ns(server, &before_ns) < 0)
		return -1;
	for (const uint64_t deadline_ns = now_ns() + TURN_NS; !gets || now_ns() < deadline_ns;
	     gets += BURST) {
		if (burst(caches, fd) < 0)
			return -1;
	}
	if (cache_server_cpu_ns(server, &after_ns) < 0)
		return -1;
	return samples_add(&contender->series[0],
			   (double)gets * 1000 / (double)(after_ns - before_ns));
}

/* ---- Rows ---- */

/* A client that polls on its server's core would only wait for the scheduler. */
static void add_settings(struct contest *contest, const struct caches *caches, size_t server,
			 contest_turn *turn)
{
	static const char *const offloads[] = { "", ", GRO on", ", GRO off" };
	struct contender contender = { .name = server ? MEMCACHED : CONTEST_SPINET,
				       .role = server ? ROLE_PEER : ROLE_SPINET,
				       .turn = turn,
				       .lab = caches->servers[server].lab };
	const bool is_timed = turn == latency_turn;

	for (contender.placement = ONE_CORE; contender.placement <= TWO_CORES;
	     contender.placement++) {
		const bool has_cores = contender.placement == TWO_CORES;

		for (contender.method = !is_timed || (server && !has_cores);
		     contender.method <= CLIENT_SLEEPS && (server || !is_timed || !has_cores);
		     contender.method++)
			contest_add(contest, &contender, "%s, client %s%s",
				    machine_placement_text(contender.placement),
				    contender.method ? "sleeps" : "polls", offloads[server]);
	}
}

/* The floors are for the first length. */
static int run_rows(const struct bench *bench, struct caches *caches, contest_turn *turn,
		    const struct row *outline)
{
	for (size_t i = 0; i < (bench->quick ? 1 : ARRAY_SIZE(lengths)); i++) {
		SCOPED(contest_free) struct contest contest = {};
		struct row row = *outline;
		char title[80];

		caches->length = lengths[i];
		snprintf(title, sizeof(title), "get of %d B over UDP, %s", lengths[i],
			 outline->title);
		row.title = title;
		if (i || caches->count == 1)
			memset(row.floors, 0, sizeof(row.floors));
		for (size_t server = 0; server < caches->count; server++)
			add_settings(&contest, caches, server, turn);
		if ((turn == latency_turn &&
		     ceiling_add(&contest, bench, 0,
				 (struct errand){ ERRAND_US, 1, (uint64_t)lengths[i] }) < 0) ||
		    contest_run(&contest, bench, caches) < 0 ||
		    row_report(bench, &row, &contest) < 0)
			return -1;
	}
	return 0;
}

static int run_costs(const struct bench *bench, struct caches *caches)
{
	static const struct row row = { .title = "for a second of the server side's CPU",
					.unit = "M gets",
					.higher_is_better = true,
					.floors = { { STATISTIC_MEDIAN, MEMCACHED, 5 } } };

	/* A veth has a NAPI of its own only with GRO or XDP. */
	if (caches->count > 2)
		caches->count = 2;
	for (size_t i = 0; i < caches->count; i++) {
		const int found = cache_server_thread_napi(&caches->servers[i]);

		if (found == 0)
			cli_note(
				"kv: the lab's NAPI threads cannot be found, so CPU is not measured");
		if (found <= 0)
			return found;
	}
	if (sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){}) < 0)
		return bench_fail_errno("cannot change the scheduling policy");
	return run_rows(bench, caches, cost_turn, &row);
}

static int add_cache(const struct bench *bench, struct caches *caches, const struct lab *lab,
		     const char *memcached)
{
	if (!lab || cache_server_start(&caches->servers[caches->count++], lab, memcached) < 0)
		return -1;
	for (size_t i = 0; i < (bench->quick ? 1 : ARRAY_SIZE(lengths)); i++) {
		if (fill(lab, lengths[i]) < 0)
			return -1;
	}
	return 0;
}

static int run(const struct bench *bench)
{
	static const struct row row = {
		.title = "round trip",
		.unit = "us",
		.floors = { { STATISTIC_MEDIAN, MEMCACHED, 0.5 },
			    { STATISTIC_P99, MEMCACHED, 0.3 } },
	};
	SCOPED(stop_caches) struct caches caches = {};
	char memcached[PATH_MAX];
	struct tcp_labs peers;

	if (add_cache(bench, &caches, labs_make(bench, NETWORK_SERVER, 2), NULL) < 0)
		return -1;
	if (!labs_find_server("memcached", memcached))
		cli_note("kv: memcached is not installed, so spinet has no peer");
	else if (tcp_make_labs(bench, 2, &peers) < 0 ||
		 add_cache(bench, &caches, peers.wire, memcached) < 0 ||
		 add_cache(bench, &caches, peers.tso, memcached) < 0)
		return -1;
	return run_rows(bench, &caches, latency_turn, &row) < 0 ? -1 : run_costs(bench, &caches);
}

const struct benchmark kv_benchmark = { "kv", run };
