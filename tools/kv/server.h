/* The process of `spinet kv`: one thread, which sleeps until a descriptor is ready. */
#ifndef SPINET_KV_SERVER_H
#define SPINET_KV_SERVER_H

#include <sys/queue.h>
#include <sys/socket.h>

#include "kv/cache.h"

/* Requests on connections that the process works on at once, and the room for each. */
#define DESKS	  4
#define DESK_SIZE ((1U << 20) + 4096)

struct server;

struct watcher {
	int fd;
	/* Returns an enum cli_status: a failure ends the server. */
	int (*on_ready)(struct server *server, struct watcher *watcher);
};

struct networks {
	struct kv_network list[KV_NETWORKS];
	size_t count;
};

/* It receives a request, and then holds the reply until that is delivered. */
struct desk {
	char *bytes;
	spinet_operation reply;
	uint64_t gives_up_ms; /* on that; 0 while there is none */
};

struct server {
	struct cache cache;
	struct spinet_endpoint *endpoint;
	const struct networks *named; /* by --from */
	struct buffer output;	      /* of a datagram or a message */
	int epoll;
	bool is_ending;

	struct watcher listener;
	struct watcher datagrams;
	struct watcher messages;
	struct watcher addresses;
	struct watcher clock;
	struct watcher signals;

	LIST_HEAD(, stream) streams;
	uint64_t most_streams;
	uint64_t listens_ms; /* when it accepts again, having run out of descriptors; or KV_NEVER */
	struct desk desks[DESKS];
	bool has_events;	   /* on the endpoint, left from the last turn */
	spinet_peer admitted[256]; /* some that have been found to be, by handle */
};

/* Those that give an int give an enum cli_status, and have said why if they fail. */

/* server.c. Close it whatever happens. The names must outlast it. */
struct server_names {
	char endpoint[SPINET_MAX_NAME + 1]; /* and the flow's attachment */
	char messages[SPINET_MAX_NAME + 1]; /* the endpoint's attachment */
};

int server_open(struct server *server, uint64_t size, const struct server_names *names);
int server_run(struct server *server);
void server_close(struct server *server);

/* It takes the descriptor, which may be a failure's -1. */
int server_watch(struct server *server, struct watcher *watcher, struct watcher with,
		 const char *what);
bool server_rewatch(const struct server *server, struct watcher *watcher, uint32_t events);

/* A socket on the port, for all of the host's addresses; or -1, with errno. */
int server_socket(const struct server *server, int type);

/* networks.c. The first returns NULL, or what it expected. */
const char *networks_add(struct networks *networks, const char *text);
int networks_open(struct server *server);

/* Each counts a refusal. */
bool networks_admit(struct server *server, const struct sockaddr *address);
bool networks_admit_peer(struct server *server, spinet_peer peer);

/* streams.c, datagrams.c, messages.c. Tending returns when it is next due, or KV_NEVER. */
int streams_open(struct server *server);
uint64_t streams_tend(struct server *server, uint64_t now);
void streams_close(struct server *server);
int datagrams_open(struct server *server);
int messages_open(struct server *server);
uint64_t messages_tend(struct server *server, uint64_t now);

#endif
