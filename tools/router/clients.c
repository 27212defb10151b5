/* Requests of the host's programs: internal/router.h. */
#include <arpa/inet.h>
#include <stdarg.h>
#include <string.h>

#include "router/router.h"

/* So that no user can keep root or the others out. */
#define MOST_OF_A_USER (MOST_CLIENTS / 2)
#define KEPT_FOR_ROOT  8

#define LONGEST_REQUEST (16 << 10)

bool clients_open(struct router *router)
{
	struct sockaddr_un address;
	const socklen_t length = router_address(&address);

	router->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (bind(router->listener, (const void *)&address, length) == 0 &&
	    listen(router->listener, MOST_CLIENTS) == 0)
		return true;
	if (errno == EADDRINUSE)
		return !cli_fail("this host has a router already; `spinet router stop` ends it");
	return !cli_fail("cannot make the router's socket: %s", strerror(errno));
}

static bool has_room(const struct router *router, uid_t uid)
{
	uint32_t own = 0;

	for (uint32_t i = 0; i < router->client_count; i++)
		own += router->clients[i].uid == uid;
	return uid ? own < MOST_OF_A_USER && router->client_count < MOST_CLIENTS - KEPT_FOR_ROOT :
		     router->client_count < MOST_CLIENTS;
}

void clients_accept(struct router *router)
{
	AUTO_CLOSE int fd = accept4(router->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct ucred who;

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &who, &(socklen_t){ sizeof(who) }) == 0 &&
	    has_room(router, who.uid))
		router->clients[router->client_count++] =
			(struct client){ take_fd(&fd), who.uid, NULL };
}

void client_answer(const struct client *client, json_t *answer)
{
	AUTO_JSON json_t *taken = answer;
	AUTO_FREE char *text = json_dumps(taken, JSON_COMPACT);

	if (!text || send(client->fd, text, strlen(text), MSG_NOSIGNAL) < 0)
		shutdown(client->fd, SHUT_RDWR);
}

void client_fail(const struct client *client, int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	client_answer(client, json_pack("{si so}", "errno", error, "error",
					json_vsprintf(format, arguments)));
	va_end(arguments);
}

uint32_t client_find_host(const struct router *router, const struct client *client,
			  const json_t *address)
{
	const uint32_t number = router_at(router, address);

	if (number == NO_ROUTER)
		client_fail(client, EHOSTUNREACH, "%s is no host of this fabric",
			    inet_ntoa((struct in_addr){
				    htonl((uint32_t)json_integer_value(address)) }));
	return number;
}

/* A listener also names its sender, so that it does not wait for one that cannot be. */
static void tell_address(const struct router *router, const struct client *client,
			 const json_t *sender)
{
	if (!sender || client_find_host(router, client, sender) != NO_ROUTER)
		client_answer(client,
			      json_pack("{sI}", "address",
					(json_int_t)host_address(router, router->config->self)));
}

static void manage(struct router *router, const struct client *client, const json_t *request)
{
	const char *routing = json_text_of(request, "routing");

	if (client->uid != 0) {
		client_fail(client, EPERM, "changing the router needs root; use sudo");
	} else if (routing && cli_parse_routing(routing, &router->tables->routing)) {
		client_fail(client, EINVAL, "no such routing");
	} else {
		router->is_ending |= json_is_true(json_object_get(request, "stop"));
		client_answer(client, json_pack("{si}", "pid", (int)getpid()));
	}
}

bool client_take_request(struct router *router, struct client *client)
{
	static char text[LONGEST_REQUEST];
	const ssize_t length = recv(client->fd, text, sizeof(text), 0);
	AUTO_JSON json_t *request = length > 0 ? json_loadb(text, (size_t)length, 0, NULL) : NULL;
	const char *name = json_text_of(request, "request");

	if (!name)
		return length < 0 && errno == EAGAIN;
	if (strcmp(name, "status") == 0)
		client_answer(client, router_describe(router));
	else if (strcmp(name, "distances") == 0)
		client_answer(client, router_distances(router, request));
	else if (strcmp(name, "address") == 0)
		tell_address(router, client, json_object_get(request, "sender"));
	else if (strcmp(name, "reserve") == 0)
		channel_reserve(router, client, request);
	else if (strcmp(name, "manage") == 0)
		manage(router, client, request);
	else
		client_fail(client, EPROTO, "the router is of another release");
	return true;
}
