/* Times by the LogGP model: docs/model.md has the formulas. All are in microseconds. */
#ifndef SPINET_MODEL_LOGGP_H
#define SPINET_MODEL_LOGGP_H

#include <stdbool.h>
#include <stdint.h>

/* Up to so many bytes, a broadcast's tree is binomial and an allreduce's has this radix. */
#define LOGGP_LONGEST_SHORT   4096
#define LOGGP_ALLREDUCE_RADIX 8

struct loggp {
	double latency;	 /* L: from one host's handlers to another's */
	double overhead; /* o: of a process, to send or to receive */
	double gap;	 /* g: between two messages that leave a host */
	double per_byte; /* G */
	double handler;	 /* m: to match a message and start its handler */
};

enum pattern {
	PATTERN_PING_PONG,
	PATTERN_BROADCAST,
	PATTERN_ALLREDUCE,
	PATTERNS,
};

struct question {
	enum pattern pattern;
	bool in_handlers; /* or else each host's process passes the message on */
	bool on_one_core; /* as in a lab, where the hosts take turns */
	uint64_t endpoints;
	uint64_t bytes;
};

/* The `case` of each parameter's row in `spinet bench model`, and its field. */
#define EACH_MEASURED(X) X("L", latency) X("o", overhead) X("g", gap) X("G", per_byte)

/* From sPIN's slides, with this many switches on the way. */
struct loggp loggp_of_slides(uint32_t switches);

const char *pattern_name(enum pattern pattern);
double loggp_predict(const struct loggp *machine, const struct question *question);

#endif
