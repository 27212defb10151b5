/* Endless streams between a lab's hosts, by spinet or by TCP, and their rates over one time. */
#ifndef SPINET_BENCH_STREAM_H
#define SPINET_BENCH_STREAM_H

#include <stdatomic.h>

#include "bench/application.h"
#include "bench/tcp.h"

struct stream {
	/* The benchmark sets these before stream_open(). */
	uint32_t from;
	uint32_t to;
	uint64_t ring; /* the bytes of the receiver's buffer: a power of two */

	/* It sets this before streams_run(): spinet, or the TCP that carries the stream. */
	const struct contender *carrier;
	double rate; /* Gb/s, after streams_run() */

	/* The sender's bytes repeat after two rings, so what is stale in the receiver's is wrong.
	 */
	struct application sender;
	struct application receiver;
	spinet_peer peer;
	uint64_t tag;
	uint8_t *tcp_source;
	uint8_t *tcp_target;
	struct tcp_link link;

	atomic_uint_fast64_t checked; /* bytes that arrived and were right */
	atomic_bool stopping;
	struct task tasks[2];
};

struct stream_times {
	uint32_t warm_up_ms;
	uint32_t timed_ms;
};

/* `nodes` is the lab where spinet carries it, or NULL. Close the stream even if this fails. */
int stream_open(struct stream *stream, const struct lab *nodes);
void stream_close(struct stream *stream);

/* Starts them all, lets them run, and stops them. */
int streams_run(struct stream *streams, size_t count, struct stream_times times);

#endif
