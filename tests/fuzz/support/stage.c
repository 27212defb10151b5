/* mk/suites/fuzz.mk has the linker send each call of NAME to the __wrap_NAME that is defined here.
 */
#include "fuzz/support/stage.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sodium.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "fuzz/support/fuzz.h"
#include "service/control.h"

#define DESCRIPTORS   512
#define FIRST_TIME_MS 1000000

/* The service wakes this late for each chore, which spares most passes over its tables. */
#define LATE_MS 400

int __real_epoll_wait(int epoll, struct epoll_event *events, int count, int timeout_ms);
int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __real_getsockopt(int socket, int level, int name, void *value, socklen_t *size);
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
			  void *argument);

/* libFuzzer's own thread, and its calls between plays, get the real functions. */
static _Thread_local const struct stage_script *script;
static struct service *service;
static struct sockaddr_un listener;
static socklen_t listener_size;
static uid_t caller;
static uint64_t now;
static uint64_t wakes_at;
static unsigned short random_state[3];

static uint32_t random_word(void)
{
	return (uint32_t)jrand48(random_state);
}

static void random_bytes(void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)bytes)[i] = (uint8_t)(random_word() >> 24);
}

void stage_prepare(void)
{
	static struct randombytes_implementation seeded = { .random = random_word,
							    .buf = random_bytes };

	require(unshare(CLONE_NEWNET) == 0 || unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0);
	require(randombytes_set_implementation(&seeded) == 0 && sodium_init() >= 0);
}

static size_t find_open(struct pollfd *descriptors)
{
	for (int fd = 0; fd < DESCRIPTORS; fd++)
		descriptors[fd] = (struct pollfd){ .fd = fd };
	require(poll(descriptors, DESCRIPTORS, 0) > 0);

	size_t count = 0;

	for (int fd = 0; fd < DESCRIPTORS; fd++)
		count += descriptors[fd].revents != POLLNVAL;
	return count;
}

size_t stage_descriptors(void)
{
	struct pollfd descriptors[DESCRIPTORS];

	return find_open(descriptors);
}

/* With no name to bind to, the kernel picks an abstract one. */
static int listen_for_clients(void)
{
	const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);

	listener = (struct sockaddr_un){ .sun_family = AF_UNIX };
	listener_size = sizeof(listener);
	require(bind(fd, (struct sockaddr *)&listener, sizeof(listener.sun_family)) == 0);
	require(getsockname(fd, (struct sockaddr *)&listener, &listener_size) == 0);
	require(listen(fd, SOMAXCONN) == 0);
	return fd;
}

/* What a real service leaves to the end of its process. */
static void release_service(void)
{
	each_client(client, service) json_decref(client->awaited);
	for (uint32_t i = 0; i < NODE_HEAPS; i++)
		if (service->heaps[i].queues)
			munmap(service->heaps[i].queues, CHUNK_SIZE);
	if (service->netlink)
		mnl_socket_close(service->netlink);
	if (service->monitor)
		mnl_socket_close(service->monitor);
	munmap(service, sizeof(*service));
}

void stage_play(const struct stage_script *play)
{
	struct pollfd before[DESCRIPTORS], after[DESCRIPTORS];
	sigset_t signals;

	find_open(before);
	sigprocmask(SIG_SETMASK, NULL, &signals);
	memcpy(random_state, &play->seed, sizeof(random_state));
	now = wakes_at = FIRST_TIME_MS;
	service = mmap(NULL, sizeof(*service), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
		       -1, 0);
	require(service != MAP_FAILED);
	service->listener = listen_for_clients();
	service->process = eventfd(0, 0);

	script = play;
	require(service_serve(service) == 0);
	script = NULL;

	release_service();
	sigprocmask(SIG_SETMASK, &signals, NULL);
	find_open(after);
	for (int fd = 0; fd < DESCRIPTORS; fd++)
		if (before[fd].revents == POLLNVAL && after[fd].revents != POLLNVAL)
			close(fd);
}

int stage_connect(uid_t user)
{
	const int conduit = socket(AF_UNIX, SOCK_SEQPACKET, 0);

	require(connect(conduit, (struct sockaddr *)&listener, listener_size) == 0);
	caller = user;
	return conduit;
}

void stage_wait(uint64_t ms)
{
	wakes_at = now + ms;
}

struct spin_address stage_own_address(bool ipv4)
{
	struct spin_address address = {};

	inet_pton(AF_INET6, ipv4 ? "::ffff:10.0.0.1" : "fd00::1", address.host);
	return address;
}

/* Time moves only here, so a service that never comes to rest runs into libFuzzer's timeout. */
int __wrap_epoll_wait(int epoll, struct epoll_event *events, int count, int timeout_ms)
{
	const int ready = __real_epoll_wait(epoll, events, count, 0);

	if (ready != 0 || timeout_ms == 0)
		return ready;
	if (now < wakes_at)
		now = timeout_ms < 0 ? wakes_at :
				       MIN(wakes_at, now + (uint64_t)timeout_ms + LATE_MS);
	else
		script->on_idle(service);
	return 0;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	if (!script)
		return __real_clock_gettime(clock, time);
	*time = timespec_of(now * MILLISECOND_NS);
	return 0;
}

int __wrap_getsockopt(int socket, int level, int name, void *value, socklen_t *size)
{
	if (level != SOL_SOCKET || name != SO_PEERCRED)
		return __real_getsockopt(socket, level, name, value, size);
	*(struct ucred *)value = (struct ucred){ .pid = 1, .uid = caller, .gid = caller };
	return 0;
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
			  void *argument)
{
	return script ? EAGAIN : __real_pthread_create(thread, attributes, run, argument);
}

int __wrap_standby_start(struct service *own)
{
	(void)own;
	return 0;
}

int __wrap_ticker_start(struct service *own)
{
	(void)own;
	return 0;
}

int __wrap_datagram_listen(uint16_t port, bool ipv4)
{
	(void)port, (void)ipv4;
	return eventfd(0, 0);
}

int __wrap_datagram_send(int socket, const struct datagram *datagram)
{
	(void)socket;
	script->on_datagram(datagram);
	return 0;
}

int __wrap_route_find(const struct service *own, const uint8_t *host, struct route *route)
{
	const bool ipv4 = host_is_ipv4(host);
	const struct spin_address source = stage_own_address(ipv4);
	const size_t first = ipv4 ? HOST_SIZE - sizeof(struct in_addr) : 0;

	*route = (struct route){ .link = 1, .ifindex = own->interfaces[1].ifindex, .mtu = 1500 };
	route->is_local = host_is_loopback(host) || memcmp(host, source.host, HOST_SIZE) == 0;
	memcpy(route->next_hop, host, HOST_SIZE);
	memcpy(route->source, source.host, HOST_SIZE);
	if (route->is_local || (route->ifindex && host[first] == source.host[first]))
		return 0;
	return -ENETUNREACH;
}

int __wrap_route_neighbour(const struct service *own, const struct route *route, void *mac)
{
	(void)own;
	memcpy(mac, route->next_hop + HOST_SIZE - 6, 6);
	return 0;
}
