/* A message from n0 to n1, by spinet or by TCP, and turns that time it. */
#ifndef SPINET_BENCH_PAIR_H
#define SPINET_BENCH_PAIR_H

#include "bench/application.h"
#include "bench/tcp.h"

/* The series that the turns fill. */
enum {
	PAIR_RATE,	 /* Gb/s, of each message */
	PAIR_EFFICIENCY, /* GB for a CPU-second, of each turn; only with `counts_cpu` */
};

struct pair;

/* Reads the whole message into pair->tcp_target. */
typedef int pair_reader(const struct pair *pair, const struct contender *contender, int fd);

struct pair {
	/* The benchmark sets these before pair_open(), */
	uint64_t length; /* of the message */
	uint64_t span;	 /* of the buffer that it goes to */
	uint32_t warm_ups;
	uint32_t repeats; /* timed messages in a turn */
	bool counts_cpu;

	/* and may change these afterwards. At first the message is placed as it is. */
	const uint8_t *expected; /* `span` bytes; NULL for the message itself */
	struct spinet_committed_type *type;
	pair_reader *read;
	const void *read_argument;

	struct application sender;
	struct application receiver;
	spinet_peer peer;

	const struct lab *lab;
	struct tcp_labs tcp_labs;
	uint8_t *tcp_source;
	uint8_t *tcp_target;
};

/* Makes the labs too. Close the pair even if this fails. */
int pair_open(struct pair *pair, const struct bench *bench);
void pair_close(struct pair *pair);

int pair_post_receive(struct pair *pair);
int pair_send(struct pair *pair);

/* These add contenders whose `shared` is the pair: spinet, and TCP on one core and on two. */
void pair_add_spinet(struct contest *contest, const struct pair *pair);
void pair_add_tcp(struct contest *contest, const struct pair *pair, uint32_t method,
		  const char *note);

#endif
