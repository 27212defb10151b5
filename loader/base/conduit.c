/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "base/conduit.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include <internal/clock.h>

#include "base/bytes.h"
#include "base/error.h"

/* The whole text of a letter whose body is in its last descriptor. */
static const char in_file[] = "@";

union rights {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int) * CONDUIT_FDS)];
};

void letter_clear(struct letter *letter)
{
	json_decref(letter->body);
	for (size_t i = 0; i < letter->fd_count; i++)
		cleanup_close(&letter->fds[i]);
	*letter = (struct letter){ 0 };
}

/* A namespace's cookie, unlike its inode, is never used twice while the machine runs. */
int conduit_path(const char *suffix, struct sockaddr_un *address)
{
	AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	uint64_t cookie = 0;
	socklen_t size = sizeof(cookie);

	if (probe < 0 || getsockopt(probe, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &size) < 0)
		return spinet_fail_errno("cannot identify the network namespace");
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	snprintf(address->sun_path, sizeof(address->sun_path), CONDUIT_FOLDER "/net-%" PRIu64 ".%s",
		 cookie, suffix);
	return 0;
}

const struct sockaddr_un conduit_user_address = { AF_UNIX, "\0spinet" };

struct ucred conduit_credentials(int conduit)
{
	struct ucred peer = { .uid = (uid_t)-1, .gid = (gid_t)-1 };

	getsockopt(conduit, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	return peer;
}

static int check_owner(int conduit)
{
	const uid_t owner = conduit_credentials(conduit).uid;

	if (owner == 0 || owner == geteuid() || geteuid() == 0)
		return 0;
	return spinet_fail(EPERM, "the node here belongs to user %u, and serves no other", owner);
}

int conduit_connect_at(const struct sockaddr_un *address)
{
	const struct timeval patience = { .tv_sec = 10 };
	AUTO_CLOSE int conduit = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	if (conduit >= 0 &&
	    setsockopt(conduit, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) == 0 &&
	    connect(conduit, (const struct sockaddr *)address, sizeof(*address)) == 0) {
		const int error = check_owner(conduit);

		return error ? error : take_fd(&conduit);
	}
	if (conduit_found_nobody(-errno))
		return spinet_fail(
			errno,
			"spinet is not loaded in this network namespace; run `spinet load IFACE`");
	return spinet_fail_errno("cannot reach the node service at %s",
				 address->sun_path[0] ? address->sun_path : "@spinet");
}

int conduit_connect(void)
{
	struct sockaddr_un address;
	const int error = conduit_path("socket", &address);
	const int conduit = error ? error : conduit_connect_at(&address);

	return conduit_found_nobody(conduit) ? conduit_connect_at(&conduit_user_address) : conduit;
}

static int send_text(int conduit, const char *text, const int *fds, size_t fd_count)
{
	union rights rights = { .header = { .cmsg_len = CMSG_LEN(sizeof(int) * fd_count),
					    .cmsg_level = SOL_SOCKET,
					    .cmsg_type = SCM_RIGHTS } };
	struct iovec bytes = { (void *)text, strlen(text) };
	const struct msghdr message = {
		.msg_iov = &bytes,
		.msg_iovlen = 1,
		.msg_control = fd_count ? &rights : NULL,
		.msg_controllen = fd_count ? CMSG_SPACE(sizeof(int) * fd_count) : 0,
	};

	memcpy(CMSG_DATA(&rights.header), fds, sizeof(int) * fd_count);
	return sendmsg(conduit, &message, MSG_NOSIGNAL | MSG_DONTWAIT) < 0 ? -errno : 0;
}

int conduit_send(int conduit, const struct letter *letter)
{
	AUTO_FREE char *text = json_dumps(letter->body, JSON_COMPACT);
	int fds[CONDUIT_FDS];

	if (!text)
		return -ENOMEM;
	if (strlen(text) <= CONDUIT_INLINE_BYTES)
		return send_text(conduit, text, letter->fds, letter->fd_count);
	if (letter->fd_count == CONDUIT_FDS)
		return -EMSGSIZE;

	AUTO_CLOSE int file = file_of_bytes(text, strlen(text));

	memcpy(fds, letter->fds, sizeof(fds));
	fds[letter->fd_count] = file;
	return file < 0 ? file : send_text(conduit, in_file, fds, letter->fd_count + 1);
}

static json_t *body_from_file(struct letter *letter)
{
	AUTO_CLOSE int file = letter->fds[--letter->fd_count];
	size_t size = 0;
	AUTO_FREE char *text = bytes_of_file(file, &size);

	return text ? json_loadb(text, size, JSON_ALLOW_NUL, NULL) : NULL;
}

static int read_letter(int conduit, bool takes_files, int flags, struct letter *letter)
{
	AUTO_FREE char *text = malloc(CONDUIT_INLINE_BYTES);
	union rights rights;
	struct iovec bytes = { text, CONDUIT_INLINE_BYTES };
	struct msghdr message = {
		.msg_iov = &bytes,
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = takes_files ? sizeof(rights) : 0,
	};

	if (!text)
		return -ENOMEM;

	ssize_t length = recvmsg(conduit, &message, flags | MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	/* The other end has closed with a letter unread, and may have said why. */
	if (length < 0 && errno == ECONNRESET)
		length = recvmsg(conduit, &message, flags | MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	if (length <= 0)
		return length == 0 ? -EPIPE : -errno;

	const struct cmsghdr *header = CMSG_FIRSTHDR(&message);

	letter_clear(letter);
	if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
		letter->fd_count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(letter->fds, CMSG_DATA(header), sizeof(int) * letter->fd_count);
	}
	if (length == 1 && text[0] == in_file[0] && letter->fd_count)
		letter->body = body_from_file(letter);
	else
		letter->body = json_loadb(text, (size_t)length, JSON_ALLOW_NUL, NULL);
	if (message.msg_flags & MSG_CTRUNC)
		return -EMFILE;
	return json_is_object(letter->body) ? 0 : -EPROTO;
}

int conduit_receive(int conduit, bool takes_files, struct letter *letter)
{
	return read_letter(conduit, takes_files, 0, letter);
}

int conduit_peek(int conduit, bool takes_files, struct letter *letter)
{
	return read_letter(conduit, takes_files, MSG_PEEK, letter);
}

void conduit_discard(int conduit)
{
	recv(conduit, &(char){ 0 }, 1, MSG_DONTWAIT);
}

/* A reply with another id is that of a call which a signal or a timeout cut short. */
static int await_reply(int conduit, int64_t id, uint64_t timeout_ms, struct letter *reply)
{
	const uint64_t deadline = now_ms() + timeout_ms;

	for (uint64_t now = now_ms(); now < deadline; now = now_ms()) {
		struct pollfd readable = { .fd = conduit, .events = POLLIN };

		if (poll(&readable, 1, (int)(deadline - now)) < 0)
			return -errno;

		const int error = conduit_receive(conduit, true, reply);
		const int64_t answered = json_number_of(reply->body, "id");

		if (error ? error != -EAGAIN : answered == id || answered == CONDUIT_ANY_ID)
			return error;
	}
	return -ETIMEDOUT;
}

static int unwrap(struct letter *reply)
{
	AUTO_JSON json_t *body = take_pointer(&reply->body);
	const char *text = json_text_of(body, "error");

	if (text) {
		const int error = spinet_fail((int)json_number_of(body, "errno"), "%s", text);

		spinet_keep_log(json_text_of(body, "log"));
		return error;
	}
	reply->body = json_incref(json_object_get(body, "result"));
	return 0;
}

int conduit_call(int conduit, struct letter *request, uint64_t timeout_ms, struct letter *reply)
{
	static int64_t last_id;
	const int64_t id = __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED);
	int error = -ENOMEM;

	if (json_object_set_new(request->body, "id", json_integer(id)) == 0 &&
	    json_object_set_new(request->body, "protocol", json_integer(CONDUIT_PROTOCOL)) == 0)
		error = conduit_send(conduit, request);
	letter_clear(request);
	if (!error || error == -EPIPE)
		error = await_reply(conduit, id, timeout_ms, reply);
	if (error == -EPIPE || error == -ECONNRESET)
		return spinet_fail(ENOTCONN, "the node has been unloaded");
	if (error == -ETIMEDOUT)
		return spinet_fail(
			error, "the node service has not answered in %" PRIu64 " s; is it stopped?",
			timeout_ms / 1000);
	if (error)
		return spinet_fail(error, "cannot talk to the node service: %s", strerror(-error));
	return unwrap(reply);
}
