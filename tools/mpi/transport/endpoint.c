/* The rank's endpoint: its connections, its events, and what ranks ask of one another. */
#include "mpi/transport/state.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <pthread.h>
#include <stdarg.h>

#include "internal/json.h"

#define EVENTS_AT_ONCE 32

/* Ranks look for what waits for room after this much quiet, and then ever less often. */
#define FIRST_LOOK_NS MILLISECOND_NS
#define LAST_LOOK_NS  (64 * MILLISECOND_NS)

DEFINE_CLEANUP(struct ifaddrs *, freeifaddrs)

struct known_peer {
	spinet_peer peer;
	int rank;
};

struct transport transport;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct known_peer *known_peers; /* sorted */
static char failure[512];

struct spinet_endpoint *transport_lock(void)
{
	pthread_mutex_lock(&lock);
	return transport.endpoint;
}

void transport_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

void transport_die(const char *format, ...)
{
	char text[sizeof(failure)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	fflush(stdout);
	if (transport.ranks)
		fprintf(stderr, "spinet: rank %d: %s\n", transport.own, text);
	else
		fprintf(stderr, "spinet: %s\n", text);
	_exit(EXIT_FAILURE);
}

void require_success(const struct spinet_event *event, int rank)
{
	if (event->status != SPINET_OK && rank == TRANSPORT_ANY)
		transport_die("a receive has failed: %s", spinet_status_text(event->status));
	if (event->status != SPINET_OK)
		transport_die("a message %s rank %d has failed: %s",
			      event->kind == SPINET_EVENT_DELIVERED ? "to" : "from", rank,
			      spinet_status_text(event->status));
}

spinet_operation require_operation(spinet_operation operation)
{
	if (operation < 0)
		transport_die("%s", spinet_error());
	return operation;
}

/* ---- Peers ---- */

static int compare_peers(const void *left, const void *right)
{
	const spinet_peer a = ((const struct known_peer *)left)->peer;
	const spinet_peer b = ((const struct known_peer *)right)->peer;

	return (a > b) - (a < b);
}

int rank_of_peer(spinet_peer peer)
{
	const struct known_peer wanted = { .peer = peer };
	const struct known_peer *found = bsearch(&wanted, known_peers, (size_t)transport.ranks,
						 sizeof(wanted), compare_peers);

	if (!found)
		transport_die("a message has come from outside the job");
	return found->rank;
}

spinet_peer transport_peer(int rank)
{
	return rank == TRANSPORT_ANY ? SPINET_ANY_PEER : transport.partners[rank].peer;
}

int transport_host_of(int rank)
{
	return transport.partners[rank].host;
}

/* ---- Asks ---- */

static void hear_own_ask(struct listener *listener, const struct spinet_event *event)
{
	(void)listener;
	if (event->status != SPINET_OK)
		require_success(event, rank_of_peer(event->peer));
}

bool ask(int rank, uint64_t tag)
{
	static struct listener listener = { hear_own_ask };
	SPINET_OPTIONS(spinet_send_options, options, .tag = tag, .context = &listener);
	const spinet_operation operation =
		spinet_send(transport.endpoint, transport_peer(rank), NULL, 0, &options);

	return operation != -EAGAIN && require_operation(operation);
}

static void hear_ask(struct listener *listener, const struct spinet_event *event)
{
	(void)listener;
	require_success(event, TRANSPORT_ANY);

	const int rank = rank_of_peer(event->peer);

	if ((event->tag & TAG_MASK) == ASK_FETCH)
		return sends_answer(serial_of(event->tag), rank);
	transport.askers += !transport.partners[rank].has_asked;
	transport.partners[rank].has_asked = true;
}

static spinet_operation listen_for_asks(void)
{
	static struct listener listener = { hear_ask };
	SPINET_OPTIONS(spinet_receive_options, options, .ignore = SERIAL_MASK | ASK_FETCH,
		       .context = &listener, .discard = true, .persistent = true);

	return spinet_receive(transport.endpoint, NULL, 0, &options);
}

/* ---- Opening ---- */

static const char *fail_with(const char *text)
{
	snprintf(failure, sizeof(failure), "%.*s", (int)strcspn(text, "\n"), text);
	return failure;
}

static bool format_host(const struct sockaddr *address, int port, struct transport_address *own)
{
	const struct in6_addr *ipv6 = &((const struct sockaddr_in6 *)address)->sin6_addr;
	const struct in_addr *ipv4 = &((const struct sockaddr_in *)address)->sin_addr;
	const bool is_ipv6 = address->sa_family == AF_INET6;
	char text[INET6_ADDRSTRLEN];

	if (is_ipv6 && IN6_IS_ADDR_LINKLOCAL(ipv6))
		return false;
	inet_ntop(address->sa_family, is_ipv6 ? (const void *)ipv6 : ipv4, text, sizeof(text));
	snprintf(own->host, sizeof(own->host), is_ipv6 ? "[%s]:%d" : "%s:%d", text, port);
	return true;
}

/* The first address of the first loaded interface that has one; of IPv4, if any has that. */
static const char *find_host(struct transport_address *own)
{
	static const int families[] = { AF_INET, AF_INET6 };
	AUTO(freeifaddrs) struct ifaddrs *addresses = NULL;
	AUTO_FREE char *report = NULL;

	if (spinet_node_status(&report) < 0)
		return fail_with(spinet_error());
	if (getifaddrs(&addresses) < 0)
		return fail_with(strerror(errno));

	AUTO_JSON json_t *status = json_loads(report, 0, NULL);
	const json_t *interfaces = json_object_get(status, "interfaces");
	const size_t count = json_array_size(interfaces);

	for (size_t i = 0; i < ARRAY_SIZE(families) * count; i++) {
		const char *name = json_text_of(json_array_get(interfaces, i % count), "name");

		for (const struct ifaddrs *next = addresses; next && name; next = next->ifa_next)
			if (next->ifa_addr && next->ifa_addr->sa_family == families[i / count] &&
			    strcmp(next->ifa_name, name) == 0 &&
			    format_host(next->ifa_addr, (int)json_number_of(status, "port"), own))
				return NULL;
	}
	return "no loaded interface has an address";
}

const char *transport_open(uint64_t heap_size, struct transport_address *own)
{
	const uint64_t size = roundup(heap_size, 64);
	SPINET_OPTIONS(spinet_endpoint_options, options, .heap_size = size + memory_reserve());

	if (spinet_endpoint_open(&options, &transport.endpoint) < 0 || !memory_open(size) ||
	    listen_for_asks() < 0)
		return fail_with(spinet_error());
	snprintf(own->endpoint, sizeof(own->endpoint), "%s",
		 spinet_endpoint_name(transport.endpoint));
	return find_host(own);
}

static void learn_partners(const struct transport_address *addresses, const spinet_peer *peers)
{
	const size_t ranks = (size_t)transport.ranks;

	known_peers = host_take(ranks * sizeof(*known_peers));
	for (int rank = 0; rank < transport.ranks; rank++) {
		struct partner *partner = &transport.partners[rank];

		partner->peer = peers[rank];
		TAILQ_INIT(&partner->backlog);
		while (strcmp(addresses[partner->host].host, addresses[rank].host) != 0)
			partner->host++;
		transport.neighbours +=
			strcmp(addresses[rank].host, addresses[transport.own].host) == 0;
		known_peers[rank] = (struct known_peer){ peers[rank], rank };
	}
	qsort(known_peers, ranks, sizeof(*known_peers), compare_peers);
}

const char *transport_connect(const struct transport_address *addresses, int ranks, int own)
{
	const size_t count = (size_t)ranks;
	AUTO_FREE const char **names = host_take(count * sizeof(*names));
	AUTO_FREE spinet_peer *peers = host_take(count * sizeof(*peers));
	AUTO_FREE uint32_t *statuses = host_take(count * sizeof(*statuses));

	transport.ranks = ranks;
	transport.own = own;
	transport.partners = host_take(count * sizeof(*transport.partners));
	for (size_t i = 0; i < count; i++) {
		struct partner *partner = &transport.partners[i];

		*partner = (struct partner){};
		snprintf(partner->address, sizeof(partner->address), "%s/%s", addresses[i].host,
			 addresses[i].endpoint);
		names[i] = partner->address;
	}
	if (spinet_connect_all(transport.endpoint, names, count, peers, statuses) < 0)
		return fail_with(spinet_error());
	for (size_t i = 0; i < count; i++) {
		if (statuses[i] != SPINET_OK) {
			snprintf(failure, sizeof(failure), "cannot connect to rank %zu at %s: %s",
				 i, addresses[i].host, spinet_status_text(statuses[i]));
			return failure;
		}
	}
	learn_partners(addresses, peers);
	return NULL;
}

void transport_close(void)
{
	spinet_endpoint_close(transport_lock());
	transport.endpoint = NULL;
	transport_unlock();
}

/* ---- Progress ---- */

/* Traffic that goes on must not hide a message that is stuck, so events only put the look off. */
static bool is_time_to_look(bool has_events)
{
	static uint64_t quiet_ns = FIRST_LOOK_NS;
	static uint64_t looked_ns;
	static uint64_t stirred_ns;
	const uint64_t now = now_ns();

	if (has_events) {
		stirred_ns = now;
		quiet_ns = FIRST_LOOK_NS;
	}
	if (now - stirred_ns < quiet_ns && now - looked_ns < LAST_LOOK_NS)
		return false;
	looked_ns = stirred_ns = now;
	quiet_ns = MIN(2 * quiet_ns, LAST_LOOK_NS);
	return true;
}

bool transport_progress(void)
{
	struct spinet_event events[EVENTS_AT_ONCE];

	if (pthread_mutex_trylock(&lock) != 0)
		return false;

	const int count = (int)require_operation(
		transport.endpoint ? spinet_poll(transport.endpoint, events, EVENTS_AT_ONCE) : 0);
	const bool looks = transport.endpoint && is_time_to_look(count > 0);

	for (int i = 0; i < count; i++) {
		struct listener *listener = events[i].context;

		if (listener)
			listener->hear(listener, &events[i]);
	}
	if (count > 0 || looks) {
		sends_continue(looks);
		receives_continue(looks);
		teams_continue();
	}
	transport_unlock();
	return count > 0;
}
