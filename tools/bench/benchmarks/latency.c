/* Round trips of a short datagram, and of a reliable word, one at a time. */
#include <stdatomic.h>
#include <sys/socket.h>

#include "bench/content.h"
#include "bench/workloads/duel.h"
#include "bench/xdp/ceiling.h"
#include "bench/xdp/xsk_echo.h"

#define LENGTH	  64
#define ECHO_PORT 7

#define SPINNING    "udp-spinning"
#define BLOCKING    "udp-blocking"
#define BARE_ECHO   "bare-echo"
#define AF_XDP_ECHO "af-xdp"

/* A turn ends at whichever comes first: a poor setting may cost a time slice for each trip. */
#define TURN_TRIPS 5000
#define TURN_NS	   (SECOND_NS / 10)
#define WARM_UPS   200

/* The bits of a contender's method. */
enum {
	CLIENT_SLEEPS = 1,
	SERVER_SLEEPS = 2,
	SERVER_DRIVES_NAPI = 4,
};

struct client {
	int (*trip)(struct client *client, uint64_t *took_ns);
	uint8_t *request;
	uint8_t *answer;
	uint32_t length;
	bool sleeps;
	int fd;				 /* either a socket, */
	struct application *application; /* or an endpoint */
	spinet_peer peer;
};

struct server {
	int fd;
	bool sleeps;
	atomic_bool stop;
};

static const struct row flow_row = {
	.title = "64 B round trip from a UDP socket",
	.unit = "us",
	.floors = { { STATISTIC_MEDIAN, SPINNING, 0.7 },
		    { STATISTIC_MEDIAN, BLOCKING, 0.45 },
		    { STATISTIC_P99, SPINNING, 0.5 },
		    { STATISTIC_P99, BLOCKING, 0.5 } },
	.aims = { { STATISTIC_MEDIAN, BARE_ECHO, 1.1 } },
};

/* The servers with no node, which take turns on one lab. */
struct rivals {
	struct bpf_object *bare;
	struct xsk_echo xsk;
};

static int socket_trip(struct client *client, uint64_t *took_ns)
{
	const int flags = MSG_TRUNC | (client->sleeps ? 0 : MSG_DONTWAIT);
	const uint64_t start_ns = now_ns();
	ssize_t length;

	if (send(client->fd, client->request, LENGTH, 0) < 0)
		return bench_fail_errno("cannot send a datagram");
	do {
		length = recv(client->fd, client->answer, LENGTH, flags);
		*took_ns = now_ns() - start_ns;
	} while (length < 0 && (errno == EAGAIN || errno == EINTR) &&
		 *took_ns < BENCH_PATIENCE_S * SECOND_NS);
	if (length < 0)
		return bench_fail_errno("a datagram got no answer");
	return length == LENGTH ? 0 : bench_fail("an answer has %zd bytes, not %d", length, LENGTH);
}

static int endpoint_trip(struct client *client, uint64_t *took_ns)
{
	struct application *application = client->application;
	struct spinet_endpoint *endpoint = application->endpoint;
	uint64_t start_ns;

	if (spinet_receive(endpoint, client->answer, client->length, NULL) < 0)
		return application_check(application, -1, "post a receive");
	start_ns = now_ns();
	if (spinet_send(endpoint, client->peer, client->request, client->length, NULL) < 0)
		return application_check(application, -1, "send");
	if (application_await(application, SPINET_EVENT_RECEIVED, WAIT_POLLING) < 0)
		return -1;
	*took_ns = now_ns() - start_ns;
	return application_await(application, SPINET_EVENT_DELIVERED, WAIT_POLLING);
}

/* Each request has its number in it, so that a repeated answer does not pass. */
static int make_trips(struct client *client, uint32_t most, struct samples *samples)
{
	const uint64_t deadline_ns = now_ns() + TURN_NS;
	uint32_t done = 0;

	do {
		uint64_t took_ns = 0;

		memcpy(client->request, &done, sizeof(done));
		if (client->trip(client, &took_ns) < 0 ||
		    content_check_and_clear(client->answer, client->request, client->length) < 0 ||
		    (samples && samples_add(samples, (double)took_ns / 1000) < 0))
			return -1;
	} while (++done < most && now_ns() < deadline_ns);
	return 0;
}

static int run_client(struct client *client, struct contender *contender)
{
	content_fill(client->request, client->length);
	if (make_trips(client, WARM_UPS, NULL) < 0)
		return -1;
	return make_trips(client, TURN_TRIPS, &contender->series[0]);
}

static int run_socket_client(struct contender *contender, const struct sockaddr_in *server)
{
	AUTO_CLOSE int fd = labs_socket(contender->lab, 0, SOCK_DGRAM);
	uint8_t bytes[2][LENGTH] = {};
	struct client client = {
		.trip = socket_trip,
		.request = bytes[0],
		.answer = bytes[1],
		.length = LENGTH,
		.sleeps = contender->method & CLIENT_SLEEPS,
		.fd = fd,
	};

	if (fd < 0)
		return fd;
	if (connect(fd, (const struct sockaddr *)server, sizeof(*server)) < 0)
		return bench_fail_errno("cannot connect a UDP socket");
	return run_client(&client, contender);
}

/* It connects to its one client, which spares it a route look-up for each answer. */
static int serve(void *argument)
{
	struct server *server = argument;
	bool connected = false;

	while (!atomic_load(&server->stop)) {
		uint8_t bytes[LENGTH];
		struct sockaddr_in from;
		socklen_t size = sizeof(from);
		const ssize_t length = recvfrom(server->fd, bytes, sizeof(bytes),
						server->sleeps ? 0 : MSG_DONTWAIT,
						connected ? NULL : (struct sockaddr *)&from, &size);

		if (length == 0 || (length < 0 && (errno == EAGAIN || errno == EINTR)))
			continue;
		if (length < 0 ||
		    (!connected && connect(server->fd, (struct sockaddr *)&from, size) < 0) ||
		    send(server->fd, bytes, (size_t)length, 0) < 0)
			return bench_fail_errno("the UDP server cannot answer");
		connected = true;
	}
	return 0;
}

static int server_turn(struct contender *contender, void *shared)
{
	struct sockaddr_in address;
	AUTO_CLOSE int fd = labs_server_socket(contender->lab, 1, SOCK_DGRAM, &address);
	struct server server = { .fd = fd, .sleeps = contender->method & SERVER_SLEEPS };
	struct task task = {
		.work = serve,
		.argument = &server,
		.placement = contender->placement,
		.party = 1,
	};
	int error;

	(void)shared;
	if (fd < 0 || task_start(&task) < 0)
		return -1;
	error = run_socket_client(contender, &address);
	atomic_store(&server.stop, true);
	shutdown(fd, SHUT_RD);
	return task_join(&task) < 0 ? -1 : error;
}

static int flow_turn(struct contender *contender, void *shared)
{
	const struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_addr = lab_host_address(1).ipv4,
		.sin_port = htons(ECHO_PORT),
	};

	(void)shared;
	return run_socket_client(contender, &address);
}

static int bare_turn(struct contender *contender, void *shared)
{
	const struct rivals *rivals = shared;

	if (programs_hook(contender->lab, 1, rivals->bare, "bare_echo") < 0)
		return -1;
	return flow_turn(contender, shared);
}

static int xsk_turn(struct contender *contender, void *shared)
{
	struct rivals *rivals = shared;
	struct task task = {
		.work = xsk_echo_serve, .argument = &rivals->xsk, .placement = TWO_CORES, .party = 1
	};

	rivals->xsk.drives_napi = contender->method & SERVER_DRIVES_NAPI;
	atomic_store(&rivals->xsk.stop, false);
	if (programs_hook(contender->lab, 1, rivals->bare, "bare_divert") < 0 ||
	    task_start(&task) < 0)
		return -1;

	const int error = flow_turn(contender, shared);

	atomic_store(&rivals->xsk.stop, true);
	return task_join(&task) < 0 ? -1 : error;
}

static int endpoint_turn(struct contender *contender, void *shared)
{
	struct duel *duel = shared;
	struct client client = {
		.trip = endpoint_trip,
		.request = duel->origin.buffer,
		.answer = duel->origin.buffer + sizeof(uint64_t),
		.length = sizeof(uint64_t),
		.application = &duel->origin,
		.peer = duel->peer,
	};

	return run_client(&client, contender);
}

static const char *client_text(uint32_t method)
{
	return method & CLIENT_SLEEPS ? "client sleeps" : "client polls";
}

/* No datagram here is large enough for TSO to matter, so veth's defaults are fair too. */
static void add_servers(struct contest *contest, const struct lab *lab, const char *offloads)
{
	/* A client that polls on its server's core would only wait for the scheduler. */
	static const struct {
		enum placement placement;
		uint32_t method;
	} settings[] = {
		{ TWO_CORES, 0 },
		{ TWO_CORES, CLIENT_SLEEPS },
		{ ONE_CORE, CLIENT_SLEEPS },
		{ TWO_CORES, SERVER_SLEEPS },
		{ TWO_CORES, SERVER_SLEEPS | CLIENT_SLEEPS },
		{ ONE_CORE, SERVER_SLEEPS | CLIENT_SLEEPS },
	};

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		const struct contender server = {
			.name = settings[i].method & SERVER_SLEEPS ? BLOCKING : SPINNING,
			.role = ROLE_PEER,
			.turn = server_turn,
			.lab = lab,
			.placement = settings[i].placement,
			.method = settings[i].method,
		};

		contest_add(contest, &server, "%s, %s, %s",
			    machine_placement_text(server.placement), client_text(server.method),
			    offloads);
	}
}

static int attach_echo(const struct lab *lab, const struct spinet_attach_options *options)
{
	AUTO_FUNCTION struct spinet_function *echo = NULL;

	if (spinet_function_open("echo", NULL, &echo) < 0)
		return bench_fail("%s", spinet_error());
	return programs_attach(lab, 1, "echo", echo, options);
}

static void close_rivals(struct rivals *rivals)
{
	xsk_echo_close(&rivals->xsk);
	bpf_object__close(rivals->bare);
}

static int add_rivals(struct contest *contest, const struct bench *bench, struct rivals *rivals)
{
	const struct lab *lab = labs_make(bench, NETWORK_BARE, 2);
	struct contender bare = { BARE_ECHO, ROLE_REFERENCE, bare_turn, .lab = lab };
	struct contender xsk = { AF_XDP_ECHO, ROLE_PEER, xsk_turn, .lab = lab,
				 .placement = TWO_CORES };

	rivals->bare = lab ? programs_load_bare() : NULL;
	if (!rivals->bare || xsk_echo_open(&rivals->xsk, lab, rivals->bare) < 0)
		return -1;
	for (bare.method = 0; bare.method <= CLIENT_SLEEPS; bare.method++)
		contest_add(contest, &bare, "one core, %s", client_text(bare.method));
	contest_add(contest, &xsk, "two cores, server polls its ring");
	xsk.method = SERVER_DRIVES_NAPI;
	contest_add(contest, &xsk, "two cores, server polls the device");
	return 0;
}

static int run_flow(const struct bench *bench)
{
	SPINET_OPTIONS(spinet_attach_options, options, .udp_port = ECHO_PORT);
	const struct lab *lab = labs_make(bench, NETWORK_SERVER, 2);
	struct contender echo = { .name = CONTEST_SPINET, .turn = flow_turn, .lab = lab };
	SCOPED(contest_free) struct contest contest = {};
	SCOPED(close_rivals) struct rivals rivals = {};
	struct tcp_labs peers;

	if (!lab || tcp_make_labs(bench, 2, &peers) < 0 || attach_echo(lab, &options) < 0)
		return -1;
	for (echo.method = 0; echo.method <= CLIENT_SLEEPS; echo.method++)
		contest_add(&contest, &echo, "one core, %s", client_text(echo.method));
	add_servers(&contest, peers.wire, "GRO on");
	add_servers(&contest, peers.tso, "GRO off");
	if (add_rivals(&contest, bench, &rivals) < 0 || contest_run(&contest, bench, &rivals) < 0)
		return -1;
	return row_report(bench, &flow_row, &contest);
}

static int run_message(const struct bench *bench)
{
	SPINET_OPTIONS(spinet_attach_options, options, .endpoint = "default");
	const struct contender echo = { .name = CONTEST_SPINET, .turn = endpoint_turn };
	struct row row = { .title = "8 B reliable round trip from an endpoint", .unit = "us" };
	SCOPED(duel_close) struct duel duel = {};

	if (duel_open(&duel, bench, 2 * sizeof(uint64_t)) < 0 ||
	    attach_echo(duel.lab, &options) < 0)
		return -1;
	if (duel.has[KIND_OPENMPI])
		row.aims[0] = (struct floor){ STATISTIC_MEDIAN, mpi_kind_name(KIND_OPENMPI), 0.5 };
	contest_add(&duel.contest, &echo, "one core, client polls");
	if (ceiling_add(&duel.contest, bench, 0, ERRAND_ROUND_TRIP) < 0 ||
	    duel_run(&duel, TRAFFIC_SHORT) < 0)
		return -1;
	return duel_report(&duel, &row, 0);
}

static int run(const struct bench *bench)
{
	return run_flow(bench) < 0 ? -1 : run_message(bench);
}

const struct benchmark latency_benchmark = { "latency", run };
