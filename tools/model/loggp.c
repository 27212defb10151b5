#include "model/loggp.h"

#include <math.h>

#define SEGMENT_BYTES 1408

struct loggp loggp_of_slides(uint32_t switches)
{
	return (struct loggp){ .latency = 0.050 * switches + 0.0334 * (switches + 1),
			       .overhead = 0.065,
			       .gap = 0.0067,
			       .per_byte = 8 * 2.5e-6,
			       .handler = 0.030 };
}

const char *pattern_name(enum pattern pattern)
{
	static const char *const names[PATTERNS] = { "ping-pong", "broadcast", "allreduce" };

	return names[pattern];
}

/* What a hop costs before its bytes. */
static double hop_of(const struct loggp *machine, const struct question *question)
{
	return machine->latency +
	       (question->in_handlers ? machine->handler : 2 * machine->overhead);
}

/* What the processes at the two ends add to a way through handlers. */
static double ends_of(const struct loggp *machine, const struct question *question)
{
	return question->in_handlers ? 2 * machine->overhead : 0;
}

/*
 * Down a binomial tree, the last host is at the end of the deepest branch, or the root's last
 * child. Handlers can also stream down a binary tree, which sends each byte twice but all levels at
 * once.
 */
static double down_a_tree(const struct loggp *machine, const struct question *question)
{
	const double levels = ceil(log2((double)question->endpoints));
	const double whole = (double)question->bytes * machine->per_byte;
	const double segment = fmin((double)question->bytes, SEGMENT_BYTES) * machine->per_byte;
	const double hop = hop_of(machine, question);
	const double pace =
		fmax(machine->gap, question->in_handlers ? 0 : machine->overhead) + whole;
	const double binomial = fmax(levels * (hop + whole), (levels - 1) * pace + hop + whole);
	const double streamed =
		floor(log2((double)question->endpoints)) * (hop + machine->gap + 2 * segment) +
		2 * (whole - segment);

	return question->in_handlers ? fmin(binomial, streamed) : binomial;
}

static double critical_path(const struct loggp *machine, const struct question *question)
{
	const double whole = (double)question->bytes * machine->per_byte;
	const double segment = fmin((double)question->bytes, SEGMENT_BYTES) * machine->per_byte;

	if (question->pattern == PATTERN_PING_PONG && question->in_handlers)
		return 2 * machine->overhead + 2 * machine->latency + machine->handler + whole +
		       segment;
	if (question->pattern == PATTERN_PING_PONG)
		return 2 * (hop_of(machine, question) + whole);
	return ends_of(machine, question) +
	       (question->pattern == PATTERN_ALLREDUCE ? 2 : 1) * down_a_tree(machine, question);
}

/* Every message in turn. In an allreduce every process calls; in the others only the first does. */
static double all_the_work(const struct loggp *machine, const struct question *question)
{
	const double others = (double)question->endpoints - 1;
	const double messages[PATTERNS] = { 2, others, 2 * others };
	const double callers = question->pattern == PATTERN_ALLREDUCE ? others + 1 : 1;

	return callers * ends_of(machine, question) +
	       messages[question->pattern] *
		       (hop_of(machine, question) + (double)question->bytes * machine->per_byte);
}

double loggp_predict(const struct loggp *machine, const struct question *question)
{
	return question->on_one_core ? all_the_work(machine, question) :
				       critical_path(machine, question);
}
