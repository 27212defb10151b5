#include "bench/pktgen/caller.h"

#include <poll.h>
#include <spinet/spinet.h>
#include <sys/param.h>
#include <sys/random.h>

#include "bench/bench.h"
#include "bench/machine.h"
#include "bench/pktgen/stop.h"

#define OWN_ENDPOINT "pktgen"
#define OWN_HANDLE   1

#define PAUSE_MS    100
#define PATIENCE_NS (4 * SECOND_NS)
#define GOODBYES    3

/* Every path carries it. It binds only what the peer sends, which is reports. */
#define SEGMENT_SIZE 1024

int caller_open(struct caller *caller, const char *interface, const char *peer,
		const union ip_address *address)
{
	socklen_t size = sizeof(*address);

	*caller = (struct caller){
		.peer = peer,
		.fd = socket(address->any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0),
		.path.to.address = *address,
		.hello = { .version = WIRE_VERSION,
			   .kind = WIRE_HELLO,
			   .largest_segment = SEGMENT_SIZE,
			   .own_connection = OWN_HANDLE,
			   .born = machine_clock_ns(CLOCK_REALTIME),
			   .endpoint = "default",
			   .own_endpoint = OWN_ENDPOINT },
	};
	if (caller->fd < 0 ||
	    getrandom(&caller->hello.own_key, sizeof(caller->hello.own_key), 0) < 0 ||
	    setsockopt(caller->fd, SOL_SOCKET, SO_BINDTODEVICE, interface,
		       (socklen_t)strlen(interface)) < 0 ||
	    connect(caller->fd, &address->any, size) < 0 ||
	    getsockname(caller->fd, &caller->path.from.address.any, &size) < 0)
		return bench_fail_errno("%s: cannot reach %s", interface, peer);
	return 0;
}

void caller_close(struct caller *caller)
{
	const struct wire_control goodbye = {
		.version = WIRE_VERSION,
		.kind = WIRE_CLOSE,
		.connection = caller->accept.own_connection,
		.key = caller->accept.own_key,
		.status = SPINET_PEER_CLOSED,
	};

	for (int i = 0; i < GOODBYES && caller->accept.kind; i++)
		send(caller->fd, &goodbye, sizeof(goodbye), MSG_DONTWAIT);
	cleanup_close(&caller->fd);
}

/* Says hello, and waits a while. Returns 1 with an answer to this caller, or 0 with none. */
static int exchange(const struct caller *caller, struct wire_control *answer)
{
	uint8_t bytes[sizeof(struct wire_header) + SEGMENT_SIZE] = {};
	struct pollfd readable = { .fd = caller->fd, .events = POLLIN };
	ssize_t size;

	memcpy(bytes, &caller->hello, sizeof(caller->hello));
	size = send(caller->fd, bytes, caller->hello.cookie ? sizeof(bytes) : sizeof(caller->hello),
		    MSG_DONTWAIT);
	if (size >= 0 && poll(&readable, 1, PAUSE_MS) <= 0)
		return 0;
	if (size >= 0)
		size = recv(caller->fd, answer, sizeof(*answer), MSG_DONTWAIT);
	if (size < 0 && (errno == EAGAIN || errno == ENOBUFS))
		return 0;
	if (size < 0)
		return bench_fail_errno("%s has no node at port %u", caller->peer,
					udp_port(&caller->path.to));
	return size == sizeof(*answer) && answer->version == WIRE_VERSION &&
	       answer->key == caller->hello.own_key;
}

static int refused(const struct caller *caller, const struct wire_control *close)
{
	if (close->status == SPINET_WRONG_SECRET)
		return bench_fail("%s has a cluster secret, which pktgen cannot prove; "
				  "load its node with none, or use --udp",
				  caller->peer);
	return bench_fail("%s/%s refuses the connection: %s", caller->peer, caller->hello.endpoint,
			  spinet_status_text(close->status));
}

static int await(struct caller *caller, enum control_kind kind, struct wire_control *wanted)
{
	const uint64_t deadline_ns = now_ns() + PATIENCE_NS;

	while (now_ns() < deadline_ns) {
		struct wire_control answer;
		const int count = stop_is_asked() ? -1 : exchange(caller, &answer);

		if (count < 0)
			return -1;
		if (count && answer.kind == WIRE_CLOSE)
			return refused(caller, &answer);
		if (count && answer.kind == WIRE_RETRY)
			caller->hello.cookie = answer.cookie;
		if (count && answer.kind == kind) {
			*wanted = answer;
			return 0;
		}
	}
	return bench_fail("%s has no node that answers at port %u; run 'spinet load' there",
			  caller->peer, udp_port(&caller->path.to));
}

int caller_greet(struct caller *caller)
{
	struct wire_control retry;

	return await(caller, WIRE_RETRY, &retry);
}

int caller_connect(struct caller *caller, const char *endpoint, uint32_t length,
		   struct wire_header *header)
{
	memset(caller->hello.endpoint, 0, sizeof(caller->hello.endpoint));
	snprintf(caller->hello.endpoint, sizeof(caller->hello.endpoint), "%s", endpoint);
	if (await(caller, WIRE_ACCEPT, &caller->accept) < 0)
		return -1;
	*header = (struct wire_header){
		.version = WIRE_VERSION,
		.kind = WIRE_SEGMENT,
		.segment_size = (uint16_t)MAX(SEGMENT_SIZE, roundup(length, 64)),
		.connection = caller->accept.own_connection,
		.key = caller->accept.own_key,
		.send = OWN_HANDLE,
		.envelope.length = length,
	};
	return 0;
}
