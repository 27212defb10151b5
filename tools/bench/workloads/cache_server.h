/* `spinet kv` or memcached on n1 of a lab, and the threads that work for it. */
#ifndef SPINET_BENCH_CACHE_SERVER_H
#define SPINET_BENCH_CACHE_SERVER_H

#include "bench/labs.h"
#include "bench/machine.h"

struct cache_server {
	const struct lab *lab;
	pid_t pid;
	pid_t napi[2]; /* the threads of the two hosts, once they have them */
};

/* Starts memcached, or with NULL `spinet kv`. Stop it even if this fails. */
int cache_server_start(struct cache_server *server, const struct lab *lab, const char *memcached);
void cache_server_stop(struct cache_server *server);

/*
 * Gives each host's NAPI a thread for good. Returns 0 if they cannot be told apart or seen, as in a
 * container, and else 1.
 */
int cache_server_thread_napi(struct cache_server *server);

/* Puts all these threads on their hosts' cores, under a policy of sched_setscheduler(). */
int cache_server_place(const struct cache_server *server, enum placement placement, int policy);

/* The CPU time of the server's threads, and of its host's NAPI. */
int cache_server_cpu_ns(const struct cache_server *server, uint64_t *ns);

#endif
