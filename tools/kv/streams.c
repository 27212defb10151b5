/* Clients over TCP. One that does not read its replies is not read from either. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include "cli/cli.h"
#include "internal/cleanup.h"
#include "internal/clock.h"
#include "kv/server.h"

#define READ_SIZE (64U << 10)
#define PAUSE_MS  100

#define TOO_MANY "ERROR Too many open connections\r\n"

struct stream {
	struct watcher watcher; /* first */
	LIST_ENTRY(stream) link;
	struct session session;
	struct buffer input;
	struct buffer output;
	size_t sent;
	bool has_begun;
	bool is_writing; /* it waits for room, not for input */
};

static void stream_close(struct server *server, struct stream *stream)
{
	LIST_REMOVE(stream, link);
	server->cache.connections--;
	close(stream->watcher.fd);
	buffer_free(&stream->input);
	buffer_free(&stream->output);
	free(stream);
}

/* These say whether the stream is still of use. */
static bool read_some(struct stream *stream)
{
	char *room = buffer_room(&stream->input, READ_SIZE);

	if (!room)
		return false;

	const ssize_t length = recv(stream->watcher.fd, room, READ_SIZE, 0);

	if (length <= 0)
		return length < 0 && errno == EAGAIN;
	if (!stream->has_begun && room[0] == CACHE_BINARY_MAGIC)
		return false;
	stream->has_begun = true;
	stream->input.length += (size_t)length;
	return true;
}

static bool write_some(struct stream *stream)
{
	struct buffer *output = &stream->output;

	if (output->has_failed)
		return false;
	if (stream->sent == output->length)
		return true;

	const ssize_t length = send(stream->watcher.fd, output->bytes + stream->sent,
				    output->length - stream->sent, MSG_NOSIGNAL);

	if (length < 0)
		return errno == EAGAIN;
	stream->sent += (size_t)length;
	if (stream->sent == output->length)
		stream->sent = output->length = 0;
	return true;
}

/* Says whether it stopped for the output's sake. */
static bool carry_out(struct cache *cache, struct stream *stream)
{
	struct buffer *input = &stream->input;
	size_t done = 0;
	size_t taken = 1;

	while (taken && done < input->length && !stream->session.has_ended &&
	       stream->output.length < CACHE_OUTPUT_MARK) {
		taken = cache_step(cache, &stream->session,
				   (struct text){ input->bytes + done, input->length - done },
				   &stream->output);
		done += taken;
	}
	buffer_drop(input, done);
	return stream->output.length >= CACHE_OUTPUT_MARK;
}

static bool advance(struct server *server, struct stream *stream)
{
	if (!stream->is_writing && !read_some(stream))
		return false;

	const bool has_more = carry_out(&server->cache, stream);

	if (!write_some(stream))
		return false;

	const bool is_writing = has_more || stream->output.length;

	if (is_writing != stream->is_writing &&
	    !server_rewatch(server, &stream->watcher, is_writing ? EPOLLOUT : EPOLLIN))
		return false;
	stream->is_writing = is_writing;
	/* Thousands may be idle. */
	if (!is_writing && !stream->input.length) {
		buffer_free(&stream->input);
		buffer_free(&stream->output);
	}
	return is_writing || !stream->session.has_ended;
}

static int serve(struct server *server, struct watcher *watcher)
{
	struct stream *stream = (struct stream *)watcher;

	if (!advance(server, stream))
		stream_close(server, stream);
	return CLI_SUCCESS;
}

static int take_client(struct server *server, struct watcher *listener)
{
	struct sockaddr_storage peer;
	AUTO_CLOSE int fd = accept4(listener->fd, (struct sockaddr *)&peer,
				    &(socklen_t){ sizeof(peer) }, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED &&
	    server_rewatch(server, listener, 0))
		server->listens_ms = now_ms() + PAUSE_MS;
	if (fd < 0 || !networks_admit(server, (struct sockaddr *)&peer))
		return CLI_SUCCESS;
	if (server->cache.connections >= server->most_streams) {
		send(fd, TOO_MANY, strlen(TOO_MANY), MSG_NOSIGNAL);
		server->cache.counts.rejected_connections++;
		return CLI_SUCCESS;
	}

	AUTO_FREE struct stream *stream = calloc(1, sizeof(*stream));

	if (!stream ||
	    server_watch(server, &stream->watcher, (struct watcher){ fd, serve }, "serve a client"))
		return CLI_SUCCESS;
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ true }, sizeof(int));
	setsockopt(take_fd(&fd), SOL_SOCKET, SO_KEEPALIVE, &(int){ true }, sizeof(int));
	LIST_INSERT_HEAD(&server->streams, stream, link);
	stream = NULL;
	server->cache.connections++;
	server->cache.counts.total_connections++;
	return CLI_SUCCESS;
}

int streams_open(struct server *server)
{
	AUTO_CLOSE int fd = server_socket(server, SOCK_STREAM);
	struct rlimit files;
	char what[32];

	snprintf(what, sizeof(what), "listen on TCP port %u", server->cache.port);
	if (fd >= 0 && getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	return server_watch(
		server, &server->listener,
		(struct watcher){ fd < 0 || listen(fd, SOMAXCONN) < 0 ? -1 : take_fd(&fd),
				  take_client },
		what);
}

uint64_t streams_tend(struct server *server, uint64_t now)
{
	if (server->listens_ms <= now && server_rewatch(server, &server->listener, EPOLLIN))
		server->listens_ms = KV_NEVER;
	return server->listens_ms;
}

void streams_close(struct server *server)
{
	while (!LIST_EMPTY(&server->streams))
		stream_close(server, LIST_FIRST(&server->streams));
}
