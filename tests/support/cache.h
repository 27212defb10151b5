/* `spinet kv` and Debian's memcached on n1, and clients of memcached's text protocol on n0. */
#ifndef SPINET_TESTS_CACHE_H
#define SPINET_TESTS_CACHE_H

#include "kv/buffer.h"
#include "support/command.h"

#define MEMCACHED_PORT 11212

/* Each returns when it is ready. The first takes options of `spinet kv`. */
#define start_cache(...) await_cache(start_spinet(1, "kv", __VA_ARGS__))
struct command *await_cache(struct command *command);
void start_memcached(void);

struct caller {
	int fd;
	bool is_udp;
	uint16_t id;	     /* of the last request */
	struct buffer reply; /* followed by a zero */
};

/* The teardown closes it. */
struct caller *caller_open(int type, uint16_t port, bool ipv6);

void caller_send(struct caller *caller, const void *bytes, size_t length);

/* Over UDP, adds the text of one datagram to the reply if it has this id, and says whether. */
bool caller_receive(struct caller *caller, uint16_t id);

/*
 * Sends any commands, and gives all that they were answered with. It knows where that ends by a
 * further command, which wakes the process.
 */
const char *caller_converse(struct caller *caller, const void *bytes, size_t length);

/* Sends a command whose reply is one line or ends in END; over UDP, one datagram. */
__attribute__((format(printf, 2, 3))) const char *ask(struct caller *caller, const char *format,
						      ...);

#define assert_reply(caller, reply, ...) assert_string_equal(ask(caller, __VA_ARGS__), reply)

uint64_t caller_stat(struct caller *caller, const char *name);

/* Gives both servers the same seeded commands, and fails at the first reply that differs. */
void compare_random_commands(struct caller *ours, struct caller *theirs, uint64_t seed,
			     uint32_t count);
void compare_replies(struct caller *ours, struct caller *theirs, const void *bytes, size_t length);

#endif
