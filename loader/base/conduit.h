/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * How the library talks to the node service: JSON objects, each with some descriptors, over a Unix
 * socket of the network namespace. A request has "id" and "op"; its reply has that "id", and either
 * "result" or "errno" and "error", perhaps with "log".
 */
#ifndef SPINET_BASE_CONDUIT_H
#define SPINET_BASE_CONDUIT_H

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <internal/json.h>

#define CONDUIT_FOLDER "/run/spinet"

/* Covers the layout of internal/queues.h too: a program may carry another release's library. */
#define CONDUIT_PROTOCOL 1
#define CONDUIT_FDS	 4
#define CONDUIT_ANY_ID	 (-1) /* of a refusal to hear any request */

/* Longer text travels in a file of its own, which only an admin may send to the service. */
#define CONDUIT_INLINE_BYTES 65536

struct letter {
	json_t *body;
	int fds[CONDUIT_FDS];
	size_t fd_count;
};

/* Releases the body and closes every descriptor that is not negative. */
void letter_clear(struct letter *letter);
#define AUTO_LETTER __attribute__((cleanup(letter_clear)))

/* The path of the calling thread's node's file with this suffix. */
int conduit_path(const char *suffix, struct sockaddr_un *address);

/* Where a node listens that was loaded by someone who may not write to CONDUIT_FOLDER. */
extern const struct sockaddr_un conduit_user_address;

/*
 * Each returns the socket; the first tries both places. -ENOENT or -ECONNREFUSED: no node is
 * running. A node that is neither root's nor the caller's is refused, unless the caller is root.
 */
int conduit_connect(void);
int conduit_connect_at(const struct sockaddr_un *address);

static inline bool conduit_found_nobody(int error)
{
	return error == -ENOENT || error == -ECONNREFUSED;
}

/* Of the other end; no user's, if the kernel does not tell. */
struct ucred conduit_credentials(int conduit);

/* None waits, and none sets an error text. -EAGAIN: no letter yet; -EPIPE: the end. */
int conduit_send(int conduit, const struct letter *letter);
int conduit_receive(int conduit, bool takes_files, struct letter *letter);
int conduit_peek(int conduit, bool takes_files, struct letter *letter);
void conduit_discard(int conduit);

/*
 * Sends a request, which it clears, and waits for the reply, whose body is then the "result". The
 * service's failure becomes the caller's.
 */
int conduit_call(int conduit, struct letter *request, uint64_t timeout_ms, struct letter *reply);

#endif
