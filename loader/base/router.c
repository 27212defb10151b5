/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Asking the router of this host. */
#include "internal/router.h"

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "base/conduit.h"
#include "base/error.h"

#define NAME	   "\0spinet-router"
#define PATIENCE_S 10

socklen_t router_address(struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ AF_UNIX, NAME };
	return offsetof(struct sockaddr_un, sun_path) + sizeof(NAME) - 1;
}

int router_connect(void)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	const struct timeval patience = { .tv_sec = PATIENCE_S };
	struct sockaddr_un address;
	const socklen_t length = router_address(&address);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) ||
	    connect(fd, (const void *)&address, length))
		return errno == ECONNREFUSED ?
			       spinet_fail(ENOENT, "this host is in no fabric: it has no router") :
			       spinet_fail(errno, "cannot reach the router: %s", strerror(errno));
	if (conduit_credentials(fd).uid != 0)
		return spinet_fail(EPERM, "the router's socket is not root's");
	return take_fd(&fd);
}

int router_answer(int router, json_t **answer, int flags)
{
	const ssize_t length =
		TEMP_FAILURE_RETRY(recv(router, NULL, 0, flags | MSG_PEEK | MSG_TRUNC));

	if (length < 0 && errno == EAGAIN)
		return flags & MSG_DONTWAIT ? -EAGAIN :
					      spinet_fail(ETIMEDOUT, "the router does not answer");

	AUTO_FREE char *text = length > 0 ? malloc((size_t)length) : NULL;
	AUTO_JSON json_t *object = text && recv(router, text, (size_t)length, flags) == length ?
					   json_loadb(text, (size_t)length, 0, NULL) :
					   NULL;

	if (!object)
		return spinet_fail(ENOTCONN, "the router has gone, or has too many clients");
	if (json_text_of(object, "error"))
		return spinet_fail((int)json_number_of(object, "errno"), "%s",
				   json_text_of(object, "error"));
	if (answer)
		*answer = take_pointer(&object);
	return 0;
}

int router_ask_on(int router, json_t *request, json_t **answer)
{
	AUTO_JSON json_t *taken = request;
	AUTO_FREE char *text = json_dumps(taken, JSON_COMPACT);

	if (router < 0)
		return router;
	if (!text || send(router, text, strlen(text), MSG_NOSIGNAL) < 0)
		return spinet_fail(errno, "cannot ask the router: %s", strerror(errno));
	return router_answer(router, answer, 0);
}

int router_ask(json_t *request, json_t **answer)
{
	AUTO_CLOSE int router = router_connect();

	return router_ask_on(router, request, answer);
}

/* It keeps its connections to its very end. */
int router_stop(void)
{
	AUTO_CLOSE int router = router_connect();
	const int error = router_ask_on(
		router, json_pack("{ss sb}", "request", "manage", "stop", true), NULL);

	if (error)
		return error == -ENOENT ? 0 : error;
	if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){ .fd = router }, 1, 3 * PATIENCE_S * 1000)) ==
	    0)
		return spinet_fail(ETIMEDOUT, "the router has not ended");
	return 0;
}
