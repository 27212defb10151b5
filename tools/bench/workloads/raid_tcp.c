/*
 * A data server stores a chunk and sends old XOR new to the parity server, which folds that in and
 * answers; then the client is told. The data server keeps the delta in a journal, as in spinet.
 */
#include "bench/workloads/raid_tcp.h"

#include <poll.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "bench/content.h"
#include "bench/tcp.h"

#define CHUNK	 (64 * KIB)
#define SHARE	 (RAID_BYTES / RAID_COLUMNS)
#define UNDERWAY 8U
#define SLOTS	 16U /* of a journal */

typedef uint8_t vector __attribute__((vector_size(32), aligned(1), may_alias));

struct request {
	uint32_t offset; /* in the member's share */
	uint32_t length;
};

/* A member has two, so that neither waits for room in a socket that only the other empties. */
struct server {
	struct raid_tcp *array;
	uint32_t member;
	uint8_t *journal;
	uint8_t *incoming;
	struct task task;
	bool is_running;
};

struct member {
	uint8_t *share;
	struct tcp_link client;
	struct tcp_link parity[RAID_MEMBERS]; /* from this member to each other */
	struct server servers[2];
};

struct raid_tcp {
	struct member members[RAID_MEMBERS];
	uint32_t order[UNDERWAY]; /* the members that the client waits for */
};

static uint32_t member_at(uint64_t stripe, uint32_t position)
{
	return (uint32_t)(position + RAID_MEMBERS - stripe % RAID_MEMBERS) % RAID_MEMBERS;
}

/* `to` may be one of the others. */
static void xor_of(uint8_t *to, const uint8_t *one, const uint8_t *other, uint64_t length)
{
	uint64_t at = 0;

	for (; at + sizeof(vector) <= length; at += sizeof(vector))
		*(vector *)(to + at) = *(const vector *)(one + at) ^ *(const vector *)(other + at);
	for (; at < length; at++)
		to[at] = one[at] ^ other[at];
}

static int send_request(int fd, struct request request, const uint8_t *bytes)
{
	struct iovec parts[] = { { &request, sizeof(request) }, { (void *)bytes, request.length } };
	const struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };

	if (TEMP_FAILURE_RETRY(sendmsg(fd, &message, MSG_NOSIGNAL)) !=
	    (ssize_t)(sizeof(request) + request.length))
		return bench_fail_errno("cannot send by TCP");
	return 0;
}

/* Returns 1, or 0 at the end of the stream. */
static int receive_request(int fd, struct request *request)
{
	const ssize_t got = TEMP_FAILURE_RETRY(recv(fd, request, sizeof(*request), MSG_WAITALL));

	return got == sizeof(*request) ? 1 : got ? bench_fail_errno("cannot receive by TCP") : 0;
}

static uint8_t *journal_for(const struct server *server, struct request request)
{
	return server->journal + request.offset / CHUNK % SLOTS * CHUNK;
}

static int take_write(const struct server *server, int fd)
{
	const struct member *member = &server->array->members[server->member];
	struct request request;
	const int result = receive_request(fd, &request);

	if (result <= 0)
		return result;

	const uint32_t parity = member_at(request.offset / CHUNK, RAID_COLUMNS);
	uint8_t *delta = journal_for(server, request);

	if (tcp_receive_all(fd, server->incoming, request.length) < 0)
		return -1;
	xor_of(delta, member->share + request.offset, server->incoming, request.length);
	memcpy(member->share + request.offset, server->incoming, request.length);
	return send_request(member->parity[parity].sender, request, delta) < 0 ? -1 : 1;
}

static int take_answers(const struct server *server, int fd)
{
	const int client = server->array->members[server->member].client.receiver;
	uint8_t answers[UNDERWAY];
	const ssize_t count = TEMP_FAILURE_RETRY(recv(fd, answers, sizeof(answers), 0));

	if (count <= 0)
		return count ? bench_fail_errno("cannot receive by TCP") : 0;
	return tcp_send_all(client, answers, (uint64_t)count) < 0 ? -1 : 1;
}

static int take_delta(const struct server *server, int fd)
{
	uint8_t *share = server->array->members[server->member].share;
	struct request request;
	const int result = receive_request(fd, &request);

	if (result <= 0)
		return result;

	if (tcp_receive_all(fd, server->incoming, request.length) < 0)
		return -1;
	xor_of(share + request.offset, share + request.offset, server->incoming, request.length);
	return tcp_send_all(fd, &(uint8_t){ 1 }, 1) < 0 ? -1 : 1;
}

/* Until a stream ends. poll() passes over a descriptor of -1. */
static int serve(void *argument)
{
	const struct server *server = argument;
	const struct member *members = server->array->members;
	const struct member *own = &members[server->member];
	const bool has_data = server == &own->servers[0];
	struct pollfd fds[RAID_MEMBERS];
	int result = 1;

	for (uint32_t i = 0; i < RAID_MEMBERS; i++) {
		const int data = i == server->member ? own->client.receiver : own->parity[i].sender;

		fds[i] = (struct pollfd){ has_data ? data :
						     members[i].parity[server->member].receiver,
					  POLLIN, 0 };
	}
	while (result > 0) {
		if (TEMP_FAILURE_RETRY(poll(fds, RAID_MEMBERS, -1)) < 0)
			return bench_fail_errno("cannot poll");
		for (uint32_t i = 0; i < RAID_MEMBERS && result > 0; i++) {
			if (fds[i].revents)
				result = !has_data	     ? take_delta(server, fds[i].fd) :
					 i == server->member ? take_write(server, fds[i].fd) :
							       take_answers(server, fds[i].fd);
		}
	}
	return result;
}

static int await_answer(const struct raid_tcp *array, uint64_t number)
{
	uint8_t answer;

	return tcp_receive_all(array->members[array->order[number % UNDERWAY]].client.sender,
			       &answer, 1);
}

int raid_tcp_write(struct raid_tcp *array, uint64_t offset, const uint8_t *bytes, uint64_t length)
{
	uint64_t sent = 0;
	uint64_t answered = 0;

	for (uint64_t done = 0; done < length; sent++) {
		const uint64_t chunk = (offset + done) / CHUNK;
		const uint64_t from = (offset + done) % CHUNK;
		const uint32_t member = member_at(chunk / RAID_COLUMNS, chunk % RAID_COLUMNS);
		const struct request request = { (uint32_t)(chunk / RAID_COLUMNS * CHUNK + from),
						 (uint32_t)MIN(length - done, CHUNK - from) };

		if ((sent - answered == UNDERWAY && await_answer(array, answered++) < 0) ||
		    send_request(array->members[member].client.sender, request, bytes + done) < 0)
			return -1;
		array->order[sent % UNDERWAY] = member;
		done += request.length;
	}
	while (answered < sent)
		if (await_answer(array, answered++) < 0)
			return -1;
	return 0;
}

static int connect_member(struct member *member, uint32_t number, const struct contender *contender)
{
	member->share = content_alloc(SHARE);
	if (!member->share || tcp_open(&member->client, contender, 0, number + 1) < 0)
		return -1;
	for (uint32_t other = 0; other < RAID_MEMBERS; other++)
		if (other != number &&
		    tcp_open(&member->parity[other], contender, number + 1, other + 1) < 0)
			return -1;
	return 0;
}

/* On two cores, the data servers have one, and the client and the parity servers the other. */
static int start_server(struct raid_tcp *array, uint32_t number, const struct contender *contender)
{
	struct server *server = &array->members[number / 2].servers[number % 2];

	*server = (struct server){
		.array = array,
		.member = number / 2,
		.journal = content_alloc((SLOTS + 1) * CHUNK),
		.task = { serve, server, contender->placement, .party = !(number % 2) },
	};
	if (!server->journal)
		return -1;
	server->incoming = server->journal + SLOTS * CHUNK;
	server->is_running = task_start(&server->task) == 0;
	return server->is_running ? 0 : -1;
}

struct raid_tcp *raid_tcp_start(const struct contender *contender)
{
	struct raid_tcp *array = calloc(1, sizeof(*array));
	int error = array ? 0 : bench_fail("out of memory");

	for (uint32_t i = 0; i < RAID_MEMBERS * RAID_MEMBERS && array; i++) {
		struct member *member = &array->members[i / RAID_MEMBERS];

		member->client = member->parity[i % RAID_MEMBERS] = TCP_NO_LINK;
	}
	for (uint32_t i = 0; i < RAID_MEMBERS && !error; i++)
		error = connect_member(&array->members[i], i, contender);
	for (uint32_t i = 0; i < 2 * RAID_MEMBERS && !error; i++)
		error = start_server(array, i, contender);
	if (error && array)
		raid_tcp_stop(take_pointer(&array), NULL);
	return array;
}

static int check_stripe(const struct raid_tcp *array, uint64_t stripe, const uint8_t *expected)
{
	static uint8_t parity[CHUNK];

	memset(parity, 0, CHUNK);
	for (uint32_t position = 0; position < RAID_MEMBERS; position++) {
		const uint8_t *chunk =
			array->members[member_at(stripe, position)].share + stripe * CHUNK;

		if (content_check(chunk,
				  position < RAID_COLUMNS ? expected + position * CHUNK : parity,
				  CHUNK) < 0)
			return -1;
		xor_of(parity, parity, chunk, CHUNK);
	}
	return 0;
}

int raid_tcp_stop(struct raid_tcp *array, const uint8_t *expected)
{
	struct member *const end = array->members + RAID_MEMBERS;
	int error = 0;

	for (struct member *member = array->members; member < end; member++) {
		shutdown(member->client.sender, SHUT_WR);
		for (uint32_t i = 0; i < RAID_MEMBERS; i++)
			shutdown(member->parity[i].sender, SHUT_WR);
	}
	for (uint32_t i = 0; i < 2 * RAID_MEMBERS; i++) {
		struct server *server = &array->members[i / 2].servers[i % 2];

		error |= server->is_running ? task_join(&server->task) : 0;
		free(server->journal);
	}
	for (uint64_t stripe = 0; stripe < SHARE / CHUNK && expected && !error; stripe++)
		error = check_stripe(array, stripe, expected + stripe * RAID_COLUMNS * CHUNK);
	for (struct member *member = array->members; member < end; member++) {
		tcp_close(&member->client);
		for (uint32_t i = 0; i < RAID_MEMBERS; i++)
			tcp_close(&member->parity[i]);
		free(member->share);
	}
	free(array);
	return error;
}
