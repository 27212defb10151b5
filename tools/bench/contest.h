/* Contenders that take turns, so that the machine's drift hits them all alike. */
#ifndef SPINET_BENCH_CONTEST_H
#define SPINET_BENCH_CONTEST_H

#include "bench/bench.h"
#include "bench/machine.h"
#include "bench/statistics.h"
#include "lab/lab.h"

#define CONTEST_MOST_CONTENDERS 40
#define CONTEST_MOST_SERIES	12

#define CONTEST_SPINET "spinet"

enum role {
	ROLE_SPINET,
	ROLE_PEER,	/* a fair one */
	ROLE_REFERENCE, /* a ceiling, or a peer in a setting that no wire carries */
};

/* What the bare loop does in place of one sample of a series. */
struct errand {
	enum {
		ERRAND_US,
		ERRAND_CPU_US, /* on one core the loop never waits, so that is its time there */
		ERRAND_GBPS,   /* of one message's bytes */
		ERRAND_THOUSANDS_A_SECOND,
		ERRAND_GB_FOR_A_CPU_SECOND,
	} unit;
	uint32_t messages; /* one for each link that a message crosses */
	uint64_t length;
};

struct contender;

/* Adds samples to the contender's series. `shared` is what contest_run() was given. */
typedef int contest_turn(struct contender *contender, void *shared);

/* Contenders with one name are the settings of one peer, and its best setting stands for it. */
struct contender {
	const char *name;
	enum role role;
	contest_turn *turn;

	/* The setting: for `turn` to read, as far as it applies. */
	const struct lab *lab;
	enum placement placement;
	uint32_t socket_buffer; /* bytes; 0 leaves it to the kernel's tuning */
	const char *congestion; /* TCP's; NULL for CUBIC where there is one */
	uint32_t method;	/* the benchmark's own choices */
	struct errand errands[CONTEST_MOST_SERIES];
	char setting[80]; /* all that in words */

	struct samples series[CONTEST_MOST_SERIES]; /* one for each quantity that it measures */
};

struct contest {
	struct contender contenders[CONTEST_MOST_CONTENDERS];
	size_t count;
	bool overfull; /* contest_run() reports it */
};

/* Adds a copy of `contender`, and describes its setting. */
void contest_add(struct contest *contest, const struct contender *contender, const char *format,
		 ...) __attribute__((format(printf, 3, 4)));

/* Adds spinet on one core, and with threaded NAPI. */
void contest_add_spinet(struct contest *contest, const struct lab *lab, contest_turn *turn);

/* Adds one that takes no turn, with a figure worked out elsewhere as its series 0. */
int contest_add_figure(struct contest *contest, const char *name, enum role role, double value,
		       const char *setting);

/* Gives each contender a turn in each round. The calling thread is its party 0. */
int contest_run(struct contest *contest, const struct bench *bench, void *shared);

void contest_free(struct contest *contest);

#endif
