/* TCP between a lab's hosts, tuned. */
#ifndef SPINET_BENCH_TCP_H
#define SPINET_BENCH_TCP_H

#include "bench/contest.h"

#define TCP_PEER      "tcp"
#define TCP_REFERENCE "tcp-tso"
#define TCP_CUBIC     "cubic"

struct tcp_labs {
	const struct lab *wire;
	const struct lab *tso;
};

struct tcp_link {
	int sender;
	int receiver;
};
#define TCP_NO_LINK ((struct tcp_link){ -1, -1 })

int tcp_make_labs(const struct bench *bench, uint32_t hosts, struct tcp_labs *labs);

/*
 * Adds the peer and the reference, each with every size of socket buffer. `model` gives the turn,
 * the placement and the method, and `note` ends the words for the setting.
 */
void tcp_add_contenders(struct contest *contest, const struct tcp_labs *labs,
			const struct contender *model, const char *note);

/* The name of the machine's congestion control. */
const char *tcp_default_congestion(void);

/*
 * For paths where congestion control decides: the peer, with the machine's, and a reference with
 * CUBIC. `model` gives the turn, the lab and the placement.
 */
void tcp_add_default(struct contest *contest, const struct contender *model);
void tcp_add_cubic(struct contest *contest, const struct contender *model);

/* Connects two hosts of the contender's lab. Close the link even if this fails. */
int tcp_open(struct tcp_link *link, const struct contender *contender, uint32_t from, uint32_t to);
void tcp_close(struct tcp_link *link);

int tcp_send_all(int fd, const uint8_t *bytes, uint64_t length);
int tcp_receive_all(int fd, uint8_t *bytes, uint64_t length);

/* Waits for at least one byte, and returns how many it took. */
int64_t tcp_receive_some(int fd, uint8_t *bytes, uint64_t most);

/* Takes the result of a call that reads, and makes the end of the stream a failure too. */
int64_t tcp_check_received(int64_t result);

#endif
