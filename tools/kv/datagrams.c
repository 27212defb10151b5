/* The datagrams that the handlers decline or never see, as those from this host. */
#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>

#include "cli/cli.h"
#include "internal/cleanup.h"
#include "kv/line.h"
#include "kv/server.h"

#define TEXT_IN_A_DATAGRAM  (1400 - KV_FRAME)
#define LONGEST_REPLY	    (4U << 20) /* to all the commands of a datagram */
#define DATAGRAMS_IN_A_TURN 64
#define SOCKET_BUFFER	    (8 << 20)
#define FULL_SOCKET_MS	    20

/* In network order. */
struct frame {
	uint16_t id;
	uint16_t index;
	uint16_t count;
	uint16_t zero;
};

/* The reply comes from the address that was called, by whatever interface its route has. */
static void turn_round(struct msghdr *message)
{
	struct cmsghdr *header = CMSG_FIRSTHDR(message);

	if (header && header->cmsg_level == IPPROTO_IPV6)
		((struct in6_pktinfo *)(void *)CMSG_DATA(header))->ipi6_ifindex = 0;
	else if (header)
		((struct in_pktinfo *)(void *)CMSG_DATA(header))->ipi_ifindex = 0;
}

static bool send_one(int fd, const struct msghdr *message)
{
	if (sendmsg(fd, message, 0) >= 0)
		return true;
	return errno == EAGAIN && poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, FULL_SOCKET_MS) > 0 &&
	       sendmsg(fd, message, 0) >= 0;
}

static bool reply(int fd, struct msghdr message, uint16_t id, const struct buffer *output)
{
	const size_t count = howmany(output->length, TEXT_IN_A_DATAGRAM);

	for (size_t i = 0; i < count; i++) {
		const size_t at = i * TEXT_IN_A_DATAGRAM;
		struct frame frame = { id, htons((uint16_t)i), htons((uint16_t)count), 0 };
		struct iovec pieces[] = {
			{ &frame, sizeof(frame) },
			{ output->bytes + at, MIN(output->length - at, TEXT_IN_A_DATAGRAM) },
		};

		message.msg_iov = pieces;
		message.msg_iovlen = ARRAY_SIZE(pieces);
		if (!send_one(fd, &message))
			return false;
	}
	return true;
}

/* Each command has a reply of its own. One that is cut short has none. */
static void answer(struct server *server, const struct msghdr *message, uint16_t id,
		   struct text text)
{
	for (size_t taken = 1, sent = 0; taken && text.length && sent < LONGEST_REPLY;) {
		taken = cache_step_whole(&server->cache, text, &server->output,
					 LONGEST_REPLY - sent);
		if (!reply(server->datagrams.fd, *message, id, &server->output))
			return;
		sent += server->output.length;
		text = (struct text){ text.bytes + taken, text.length - taken };
	}
}

/*
 * Two caches would answer each other for ever. These are the replies that could keep that going:
 * any other draws only ERROR, as it holds no client's value.
 */
static bool is_reply(struct text text)
{
	const struct text word = text_next_word(&text);

	return text_is(word, "VALUE") || text_is(word, "VA") || text_is(word, "ERROR\r\n");
}

static int serve(struct server *server, struct watcher *watcher)
{
	char text[UINT16_MAX];

	for (size_t i = 0; i < DATAGRAMS_IN_A_TURN; i++) {
		_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct in6_pktinfo))];
		struct sockaddr_storage peer;
		struct frame frame;
		struct iovec pieces[] = { { &frame, sizeof(frame) }, { text, sizeof(text) } };
		struct msghdr message = {
			.msg_name = &peer,
			.msg_namelen = sizeof(peer),
			.msg_iov = pieces,
			.msg_iovlen = ARRAY_SIZE(pieces),
			.msg_control = control,
			.msg_controllen = sizeof(control),
		};
		const ssize_t length = recvmsg(watcher->fd, &message, 0);

		if (length < 0)
			break;
		/* A request is one datagram. */
		if (!networks_admit(server, (struct sockaddr *)&peer) ||
		    (size_t)length <= sizeof(frame) || frame.count != htons(1) ||
		    text[0] == CACHE_BINARY_MAGIC)
			continue;

		const struct text request = { text, (size_t)length - sizeof(frame) };

		turn_round(&message);
		if (!is_reply(request))
			answer(server, &message, frame.id, request);
	}
	return CLI_SUCCESS;
}

static void enlarge(int fd, int forced, int bounded)
{
	const int size = SOCKET_BUFFER;

	if (setsockopt(fd, SOL_SOCKET, forced, &size, sizeof(size)) < 0)
		setsockopt(fd, SOL_SOCKET, bounded, &size, sizeof(size));
}

int datagrams_open(struct server *server)
{
	char what[32];

	snprintf(what, sizeof(what), "listen on UDP port %u", server->cache.port);
	if (server_watch(server, &server->datagrams,
			 (struct watcher){ server_socket(server, SOCK_DGRAM), serve }, what))
		return CLI_FAILURE;
	enlarge(server->datagrams.fd, SO_RCVBUFFORCE, SO_RCVBUF);
	enlarge(server->datagrams.fd, SO_SNDBUFFORCE, SO_SNDBUF);
	return CLI_SUCCESS;
}
