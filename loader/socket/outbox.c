/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "socket/outbox.h"

#include <netinet/udp.h>
#include <poll.h>
#include <stddef.h>
#include <string.h>
#include <sys/param.h>

#include <internal/cleanup.h>
#include <internal/clock.h>

#include "base/datagram.h"
#include "socket/headers.h"

#define CACHE_LINE     64U
#define FRAME_LEAD     22U /* so that what follows IPv4's headers begins a cache line */
#define FRAME_CAPACITY SPIN_MAX_SEGMENT
#define ARENA_SIZE     (256U << 10)

#define MOST_BATCHES 64

/* What one send with UDP_SEGMENT may carry: it is one IP packet until it is cut. */
#define BATCH_PACKETS 64
#define BATCH_BYTES   (UINT16_MAX - 48U)

/* A full socket may be waiting for one dead neighbour, so it must not hold up the node for long. */
#define FULL_SOCKET_MS 2

/* Older kernels refuse GSO on a link without checksum offload, which may be switched on later. */
#define GSO_RETRY_MS 1000

/* Packets for one path, of one size but for the last. */
struct batch {
	struct path path;
	int socket;
	uint32_t link;
	uint8_t traffic_class;
	bool is_reports;
	bool is_open;
	uint32_t bytes;
	uint32_t count;
	struct iovec packets[BATCH_PACKETS];

	union socket_address to;
	_Alignas(struct cmsghdr) char control[DATAGRAM_SOURCE_SPACE + 2 * CMSG_SPACE(sizeof(int))];
};

struct outbox {
	_Alignas(CACHE_LINE) uint8_t arena[ARENA_SIZE];
	size_t used;
	const struct node_state *state;
	uint64_t no_gso_until[NODE_LINKS]; /* 0 where it works */
	bool has_waited;
	uint32_t count;
	struct batch batches[MOST_BATCHES];
};

struct outbox *outbox_create(const struct node_state *state)
{
	struct outbox *outbox = aligned_alloc(CACHE_LINE, sizeof(*outbox));

	if (!outbox)
		return NULL;
	memset(outbox, 0, sizeof(*outbox));
	outbox->state = state;
	return outbox;
}

/* ---- Sending ---- */

static void add_control(struct msghdr *message, int level, int type, const void *value, size_t size)
{
	struct cmsghdr *header = (void *)((char *)message->msg_control + message->msg_controllen);

	memset(header, 0, CMSG_SPACE(size));
	header->cmsg_len = CMSG_LEN(size);
	header->cmsg_level = level;
	header->cmsg_type = type;
	memcpy(CMSG_DATA(header), value, size);
	message->msg_controllen += CMSG_SPACE(size);
}

static struct msghdr message_of(struct batch *batch, uint32_t first, uint32_t count)
{
	const bool ipv4 = !batch->path.ipv6;
	const int traffic_class = batch->traffic_class;
	const uint16_t size = (uint16_t)batch->packets[first].iov_len;
	struct spin_address peer = { .port = ntohs(batch->path.to_port) };

	memcpy(peer.host, batch->path.to, sizeof(peer.host));

	struct msghdr message = {
		.msg_name = &batch->to,
		.msg_namelen = address_to_socket(&peer, &batch->to),
		.msg_iov = &batch->packets[first],
		.msg_iovlen = count,
		.msg_control = batch->control,
		.msg_controllen = datagram_put_source((void *)batch->control,
						      (const uint8_t *)batch->path.from, ipv4),
	};

	if (traffic_class)
		add_control(&message, ipv4 ? IPPROTO_IP : IPPROTO_IPV6, ipv4 ? IP_TOS : IPV6_TCLASS,
			    &traffic_class, sizeof(traffic_class));
	if (count > 1)
		add_control(&message, SOL_UDP, UDP_SEGMENT, &size, sizeof(size));
	return message;
}

static bool await_room(struct outbox *outbox, int socket)
{
	if (outbox->has_waited)
		return false;
	outbox->has_waited = true;
	poll(&(struct pollfd){ .fd = socket, .events = POLLOUT }, 1, FULL_SOCKET_MS);
	return true;
}

/* The kernel has refused the batch, and that may be the fault of GSO alone. */
static void send_singly(struct outbox *outbox, struct batch *batch)
{
	for (uint32_t i = 0; i < batch->count; i++) {
		const struct msghdr message = message_of(batch, i, 1);

		if (sendmsg(batch->socket, &message, MSG_DONTWAIT) < 0)
			return;
	}
	outbox->no_gso_until[batch->link] = now_ms() + GSO_RETRY_MS;
}

/* Sends batches from `first` on, and returns how many it has dealt with. */
static uint32_t send_some(struct outbox *outbox, struct mmsghdr *messages, uint32_t first)
{
	struct batch *batch = &outbox->batches[first];
	uint32_t count = 1;

	while (first + count < outbox->count && batch[count].socket == batch->socket)
		count++;

	const int sent = sendmmsg(batch->socket, &messages[first], count, MSG_DONTWAIT);

	if (sent > 0)
		return (uint32_t)sent;
	if (errno == EAGAIN)
		return !await_room(outbox, batch->socket);
	if (batch->count > 1 && (errno == EIO || errno == EINVAL))
		send_singly(outbox, batch);
	return 1;
}

void outbox_flush(struct outbox *outbox)
{
	struct mmsghdr messages[MOST_BATCHES];

	for (uint32_t i = 0; i < outbox->count; i++)
		messages[i].msg_hdr = message_of(&outbox->batches[i], 0, outbox->batches[i].count);
	for (uint32_t done = 0; done < outbox->count;)
		done += send_some(outbox, messages, done);
	outbox->count = 0;
	outbox->used = 0;
	outbox->has_waited = false;
}

/* ---- Gathering ---- */

struct frame outbox_frame(struct outbox *outbox)
{
	if (outbox->used + FRAME_LEAD + FRAME_CAPACITY > ARENA_SIZE)
		outbox_flush(outbox);
	return (struct frame){ .bytes = outbox->arena + outbox->used + FRAME_LEAD,
			       .capacity = FRAME_CAPACITY,
			       .is_vouched = true };
}

static bool has_gso(struct outbox *outbox, uint32_t link)
{
	uint64_t *until = &outbox->no_gso_until[link];

	if (*until && now_ms() >= *until)
		*until = 0;
	return !*until;
}

/*
 * A packet may join only the last batch of its path, or it would overtake others and they would
 * seem lost. Reports are a stream of their own, so that traffic both ways is still batched.
 */
static struct batch *last_batch(struct outbox *outbox, const struct path *path, bool is_reports)
{
	for (uint32_t i = outbox->count; i > 0; i--) {
		struct batch *batch = &outbox->batches[i - 1];

		if (batch->is_reports == is_reports &&
		    memcmp(&batch->path, path, sizeof(*path)) == 0)
			return batch;
	}
	return NULL;
}

void outbox_add(struct outbox *outbox, const struct frame *frame, const struct path *path,
		uint32_t link, int socket)
{
	uint8_t *packet = frame->bytes + headers_size(path);
	const uint32_t length = frame->length - headers_size(path);
	const uint8_t traffic_class = headers_traffic_class(frame, path);
	const bool is_ours = path->from_port == outbox->state->port;
	const bool is_report = is_ours && packet[offsetof(struct wire_header, kind)] == WIRE_REPORT;
	const bool is_veth = outbox->state->links[link].trusts_offload;
	struct batch *batch = last_batch(outbox, path, is_report);

	if (is_ours && is_veth)
		headers_balance(path, packet, length);
	if (!batch || !batch->is_open || length > batch->packets[0].iov_len ||
	    traffic_class != batch->traffic_class) {
		batch = &outbox->batches[outbox->count++];
		batch->path = *path;
		batch->socket = socket;
		batch->link = link;
		batch->traffic_class = traffic_class;
		batch->is_reports = is_report;
		batch->is_open = is_ours && !(is_veth && path->unbatched) && has_gso(outbox, link);
		batch->bytes = batch->count = 0;
	}
	batch->packets[batch->count++] = (struct iovec){ packet, length };
	batch->bytes += length;
	batch->is_open &= length == batch->packets[0].iov_len;
	outbox->used = roundup((size_t)(packet + length - outbox->arena), CACHE_LINE);
	/* A full batch leaves at once, so that the peer works on it while the next is built. */
	if (outbox->count == MOST_BATCHES || batch->count == BATCH_PACKETS ||
	    batch->bytes + length > BATCH_BYTES)
		outbox_flush(outbox);
}
