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

/* Between two messages that leave one host. */
static double pace_of(const struct loggp *machine, const struct question *question)
{
	return fmax(machine->gap, question->in_handlers ? 0 : machine->overhead) +
	       (double)question->bytes * machine->per_byte;
}

/*
 * The root of a binomial tree hands half of its hosts to a child, and goes on with the rest. So
 * each halving costs a hop or a pace, and the last host is one whose way has the dearest of them.
 * `larger` is the time for one host more.
 */
static double halve(uint64_t hosts, double hop, double pace, double *larger)
{
	if (hosts == 1) {
		*larger = hop;
		return 0;
	}

	double more;
	const double half = halve(hosts / 2, hop, pace, &more);
	const double even = hosts == 2 ? hop : fmax(hop, pace) + half;
	const double odd = fmax(hop + half, pace + more);

	*larger = hosts % 2 ? fmax(hop, pace) + more : odd;
	return hosts % 2 ? odd : even;
}

/* In a tree whose places are filled level by level. */
static double depth_of(uint64_t hosts, uint32_t radix)
{
	uint32_t depth = 0;

	for (uint64_t place = hosts - 1; place; place = (place - 1) / radix)
		depth++;
	return depth;
}

/* The trees are spinet's. Hosts use them too, but for the binary one, as they cannot stream. */
static double along_a_tree(const struct loggp *machine, const struct question *question)
{
	const double whole = (double)question->bytes * machine->per_byte;
	const double segment = SEGMENT_BYTES * machine->per_byte;
	const double hop = hop_of(machine, question);
	const double pace = pace_of(machine, question);
	const double siblings = fmin((double)question->endpoints - 1, LOGGP_ALLREDUCE_RADIX) - 1;

	if (question->bytes > LOGGP_LONGEST_SHORT && question->in_handlers)
		return depth_of(question->endpoints, 2) * (hop + machine->gap + 2 * segment) +
		       fmin(siblings + 1, 2) * (whole - segment);
	if (question->bytes <= LOGGP_LONGEST_SHORT && question->pattern == PATTERN_ALLREDUCE)
		return depth_of(question->endpoints, LOGGP_ALLREDUCE_RADIX) *
		       (hop + whole + siblings * pace);
	return halve(question->endpoints, hop + whole, pace, &(double){ 0 });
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
	       (question->pattern == PATTERN_ALLREDUCE ? 2 : 1) * along_a_tree(machine, question);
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
