/* memcached's text protocol on the table, whatever carries it. */
#ifndef SPINET_KV_CACHE_H
#define SPINET_KV_CACHE_H

#include "kv/table.h"

/* Clients choose their commands by this, so it is that of the memcached whose replies these are. */
#define CACHE_VERSION "1.6.18-spinet-" SPINET_VERSION

#define EACH_OWN_COUNT(X)       \
	X(total_connections)    \
	X(rejected_connections) \
	X(cmd_flush)            \
	X(touch_hits)           \
	X(touch_misses)         \
	X(cas_hits)             \
	X(cas_misses)           \
	X(cas_badval)

/* What only the process does. */
struct own_counts {
	EACH_OWN_COUNT(KV_COUNT_FIELD)
};

struct cache {
	struct table table;
	uint16_t port;
	uint64_t started_ms;
	uint64_t flushes_ms; /* when a delayed flush_all is due, or KV_NEVER */

	const char *attachments[2];	 /* whose state has the handlers' counts; or NULL */
	struct kv_counts handlers_reset; /* what they were at `stats reset` */
	struct own_counts counts;
	uint64_t connections;
};

/* What lasts between the steps of one client. */
struct session {
	uint64_t unwanted; /* bytes of a refused value that are still to come */
	size_t resume;	   /* where in its line a get goes on, once its output has been taken */
	bool has_ended;
};

/* A client that begins so speaks the binary protocol, and its values must not pass for commands. */
#define CACHE_BINARY_MAGIC '\x80'

/* A get pauses when there is this much output. */
#define CACHE_OUTPUT_MARK (256U << 10)

/*
 * Carries out the command that `input` begins with, and returns the bytes that it took. That is 0
 * if the command is not whole, or has paused.
 */
size_t cache_step(struct cache *cache, struct session *session, struct text input,
		  struct buffer *output);

/*
 * The same with no pause, where the input is all that there is. An output of more than `limit`
 * gives way to an error, and then the result is 0.
 */
size_t cache_step_whole(struct cache *cache, struct text input, struct buffer *output,
			size_t limit);

/* Carries out a delayed flush_all, if it is due. */
void cache_follow_clock(struct cache *cache);

#endif
