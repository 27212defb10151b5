#include "support/cache.h"

#include <netinet/tcp.h>
#include <string.h>

#include "support/sockets.h"

#define FRAME	     8
#define MARK	     "stats sizes\r\n"
#define MARKS_REPLY  "STAT sizes_status disabled\r\nEND\r\n"
#define LONGEST_READ 65536

struct command *await_cache(struct command *command)
{
	assert_eventually(strchr(command_output(command), '\n'));
	assert_contains(command_output(command), "is ready");
	return command;
}

/* Its own threads would make some replies depend on timing. */
void start_memcached(void)
{
	const char *port = word("%u", MEMCACHED_PORT);
	struct command *command =
		command_start(1, WORDS("memcached", "-u", "root", "-p", port, "-U", port, "-t", "1",
				       "-m", "1024", "-o", "no_lru_maintainer,no_lru_crawler"));

	assert_eventually(!command_is_running(command) ||
			  strstr(run_ok(1, "ss", "-Hlun"), word("[::]:%s", port)));
	assert_string_equal(command_output(command), "");
}

static void caller_close(void *subject)
{
	struct caller *caller = subject;

	close(caller->fd);
	buffer_free(&caller->reply);
	free(caller);
}

struct caller *caller_open(int type, uint16_t port, bool ipv6)
{
	struct caller *caller = calloc(1, sizeof(*caller));

	assert_non_null(caller);
	*caller = (struct caller){ .fd = socket_on(0, type, 0), .is_udp = type == SOCK_DGRAM };
	bed_defer(caller_close, caller);
	setsockopt(caller->fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	setsockopt(caller->fd, SOL_SOCKET, SO_RCVBUFFORCE, &(int){ 4 << 20 }, sizeof(int));
	socket_connect(caller->fd, 1, port, ipv6);
	return caller;
}

void caller_send(struct caller *caller, const void *bytes, size_t length)
{
	uint16_t frame[] = { ++caller->id, 0, htons(1), 0 };
	struct iovec pieces[] = { { frame, caller->is_udp ? FRAME : 0 },
				  { (void *)bytes, length } };

	assert_int_equal(sendmsg(caller->fd, &(struct msghdr){ .msg_iov = pieces, .msg_iovlen = 2 },
				 MSG_NOSIGNAL),
			 pieces[0].iov_len + length);
	buffer_empty(&caller->reply);
}

bool caller_receive(struct caller *caller, uint16_t id)
{
	struct buffer *reply = &caller->reply;
	uint16_t frame[FRAME / 2] = { id, 0, htons(1), 0 };
	struct iovec pieces[] = { { frame, caller->is_udp ? FRAME : 0 },
				  { buffer_room(reply, LONGEST_READ), LONGEST_READ } };
	const ssize_t length =
		recvmsg(caller->fd, &(struct msghdr){ .msg_iov = pieces, .msg_iovlen = 2 }, 0);

	/* memcached answers "noreply" with a frame alone. */
	if (length < (caller->is_udp ? FRAME : 1))
		fail_msg("no reply (%s), or no more than '%.*s'", strerror(errno),
			 (int)reply->length, reply->bytes);
	assert_true(!caller->is_udp || length <= 1400);
	assert_in_range(ntohs(frame[1]), 0, ntohs(frame[2]) - 1);
	assert_int_equal(frame[3], 0);
	if (frame[0] == id)
		reply->length += (size_t)length - pieces[0].iov_len;
	reply->bytes[reply->length] = '\0';
	return frame[0] == id;
}

static bool ends_with(const struct buffer *reply, const char *ending)
{
	return reply->length >= strlen(ending) &&
	       strcmp(reply->bytes + reply->length - strlen(ending), ending) == 0;
}

const char *caller_converse(struct caller *caller, const void *bytes, size_t length)
{
	caller_send(caller, bytes, length);

	const uint16_t id = caller->id;

	caller_send(caller, MARK, strlen(MARK));
	while (caller_receive(caller, id) && !ends_with(&caller->reply, MARKS_REPLY))
		;
	if (!caller->is_udp)
		caller->reply.bytes[caller->reply.length -= strlen(MARKS_REPLY)] = '\0';
	return caller->reply.bytes;
}

static bool is_whole(const struct buffer *reply)
{
	const bool is_list =
		!strncmp(reply->bytes, "VALUE ", 6) || !strncmp(reply->bytes, "STAT ", 5);

	return ends_with(reply, is_list ? "\r\nEND\r\n" : "\r\n");
}

const char *ask(struct caller *caller, const char *format, ...)
{
	AUTO_FREE char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	assert_true(vasprintf(&text, format, arguments) > 0);
	va_end(arguments);
	caller_send(caller, text, strlen(text));
	do
		assert_true(caller_receive(caller, caller->id));
	while (!caller->is_udp && !is_whole(&caller->reply));
	return caller->reply.bytes;
}

uint64_t caller_stat(struct caller *caller, const char *name)
{
	const char *label = word("STAT %s ", name);
	const char *found = strstr(ask(caller, "stats\r\n"), label);

	assert_non_null(found);
	return strtoull(found + strlen(label), NULL, 10);
}
