#include "bench/xdp/ceiling.h"

#include <netinet/udp.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "bench/content.h"
#include "bench/workloads/cases.h"
#include "bench/xdp/loop.h"
#include "bench/xdp/programs.h"
#include "internal/incbin.h"

#define HEAP_SIZE ((uint64_t)LOOP_SEGMENTS * LOOP_SEGMENT)

/* As many as a lone connection has frames; or few, which a short run is quicker to make. */
static const uint32_t token_counts[] = { 128, 16 };

/* Tokens are made by GSO, so many at a time. */
#define TOKEN_BATCH    43U
#define UDP_PAYLOAD_AT 42U

#define LOOK_US 200

/* /proc/stat moves in steps of 10 ms. */
#define CPU_TURN_NS (200 * MILLISECOND_NS)

INCBIN(loop_object, "tools/bench/xdp/loop.bpf.o");

/* Like its lab, one lasts until the benchmark's process ends. */
struct bare_loop {
	const struct lab *lab;
	volatile struct loop *state;
	uint8_t *source;
	uint8_t *target;
	int starter; /* a socket of the receiver's, whose datagrams are new tokens to the sender */
	uint32_t tokens; /* in this turn */
	bool quick;
};

/* They have no lab, program or heap in common. Only `cores` opens the second. */
static struct bare_loop loops[2];

struct bpf_object *ceiling_load(void)
{
	return programs_load("loop", loop_object, loop_object_size);
}

static int open_loop(struct bare_loop *loop, const struct bench *bench, enum network network)
{
	const struct sockaddr_in sender = { .sin_family = AF_INET,
					    .sin_addr = lab_host_address(0).ipv4,
					    .sin_port = htons(9) };
	const struct lab *lab = labs_make(bench, network, 2);
	AUTO_OBJECT struct bpf_object *object = lab ? ceiling_load() : NULL;

	if (!object || programs_hook(lab, 0, object, "loop_send") < 0 ||
	    programs_hook(lab, 1, object, "loop_receive") < 0)
		return -1;
	loop->state = programs_variables(object, sizeof(struct loop));
	loop->source = programs_map(object, "source", HEAP_SIZE);
	loop->target = programs_map(object, "target", HEAP_SIZE);
	loop->starter = labs_socket(lab, 1, SOCK_DGRAM);
	if (!loop->state || !loop->source || !loop->target || loop->starter < 0)
		return -1;
	if (connect(loop->starter, (const struct sockaddr *)&sender, sizeof(sender)) < 0)
		return bench_fail_errno("cannot connect the socket that makes tokens");
	content_fill(loop->source, HEAP_SIZE);
	loop->quick = bench->quick;
	loop->lab = lab;
	return 0;
}

/* A token is made as large as it will have to be, since a small frame may not grow. */
static int make_tokens(const struct bare_loop *loop, uint32_t count, uint32_t size)
{
	static const uint8_t zeros[TOKEN_BATCH * (LOOP_HEADERS + LOOP_SEGMENT)];

	for (uint32_t made = 0; made < count; made += TOKEN_BATCH)
		if (send(loop->starter, zeros, (size_t)MIN(count - made, TOKEN_BATCH) * size, 0) <
		    0)
			return bench_fail_errno("cannot make tokens");
	return 0;
}

/* A short run ends within the call that starts it, and that call's return is part of its time. */
static int await_end(const struct bare_loop *loop, uint64_t start_ns, uint64_t *took_ns)
{
	uint64_t end_ns = now_ns();

	if (!loop->state->ended_ns) {
		while (!loop->state->ended_ns && now_ns() - start_ns < BENCH_PATIENCE_S * SECOND_NS)
			usleep(LOOK_US);
		end_ns = loop->state->ended_ns;
	}
	*took_ns = end_ns - start_ns;
	return end_ns ? 0 : bench_fail("the bare loop has lost a token");
}

static int go_round(const struct bare_loop *loop, const struct errand *errand, uint64_t *took_ns)
{
	const uint32_t size = (uint32_t)MIN(errand->length, LOOP_SEGMENT);
	const uint32_t segments = (uint32_t)howmany(errand->length, size) * errand->messages;
	const int token_size = (int)(LOOP_HEADERS - UDP_PAYLOAD_AT + size);

	*loop->state = (struct loop){ .segments = segments, .size = size };
	if (setsockopt(loop->starter, SOL_UDP, UDP_SEGMENT, &token_size, sizeof(token_size)) < 0)
		return bench_fail_errno("cannot have the kernel cut tokens");

	const uint64_t start_ns = now_ns();

	if (make_tokens(loop, MIN(segments, loop->tokens), (uint32_t)token_size) < 0)
		return -1;
	return await_end(loop, start_ns, took_ns);
}

static int check_target(const struct bare_loop *loop)
{
	const uint64_t used = (uint64_t)MIN(loop->state->segments, LOOP_SEGMENTS) * LOOP_SEGMENT;

	for (uint64_t at = 0; at < used; at += LOOP_SEGMENT)
		if (content_check_and_clear(loop->target + at, loop->source + at,
					    loop->state->size) < 0)
			return -1;
	return 0;
}

static double figure(const struct errand *errand, uint64_t took_ns)
{
	if (errand->unit == ERRAND_GBPS)
		return as_gbps(errand->length, took_ns);
	if (errand->unit == ERRAND_THOUSANDS_A_SECOND)
		return 1000 * errand->messages / as_us(took_ns);
	return as_us(took_ns);
}

static int time_errand(const struct bare_loop *loop, const struct errand *errand,
		       struct samples *samples)
{
	uint64_t took_ns = 0;

	for (struct pace pace = { .length_ns = pace_length_ns(loop->quick) }; pace_step(&pace);)
		if (go_round(loop, errand, &took_ns) < 0 || check_target(loop) < 0 ||
		    (pace_is_timed(&pace) && samples_add(samples, figure(errand, took_ns)) < 0))
			return -1;
	return 0;
}

static int weigh_errand(const struct bare_loop *loop, const struct errand *errand,
			struct samples *samples)
{
	const uint64_t end_ns = now_ns() + CPU_TURN_NS;
	uint64_t busy_ns[2];
	uint64_t took_ns;
	uint64_t bytes = 0;

	if (machine_busy_ns(&busy_ns[0]) < 0)
		return -1;
	for (; now_ns() < end_ns; bytes += errand->length)
		if (go_round(loop, errand, &took_ns) < 0)
			return -1;
	if (machine_busy_ns(&busy_ns[1]) < 0 || check_target(loop) < 0)
		return -1;
	return samples_add(samples, (double)bytes / (double)MAX(busy_ns[1] - busy_ns[0], 1));
}

static int run_errand(struct contender *contender, uint32_t series)
{
	const struct errand *errand = &contender->errands[series];

	if (!errand->length || (errand->unit == ERRAND_CPU_US && contender->placement != ONE_CORE))
		return 0;
	if (errand->unit == ERRAND_GB_FOR_A_CPU_SECOND)
		return weigh_errand(loops, errand, &contender->series[series]);
	return time_errand(loops, errand, &contender->series[series]);
}

static int take_turn(struct contender *contender, void *shared)
{
	(void)shared;
	loops->tokens = contender->method;
	for (uint32_t series = 0; series < CONTEST_MOST_SERIES; series++)
		if (run_errand(contender, series) < 0)
			return -1;
	return 0;
}

static bool has_loop(const struct contest *contest)
{
	for (size_t i = 0; i < contest->count; i++)
		if (contest->contenders[i].turn == take_turn)
			return true;
	return false;
}

static void add_token_counts(struct contest *contest, struct contender loop)
{
	for (size_t i = 0; i < ARRAY_SIZE(token_counts); i++) {
		loop.method = token_counts[i];
		contest_add(contest, &loop, "%s, %u frames", machine_placement_text(loop.placement),
			    loop.method);
	}
}

static void add_loop(struct contest *contest)
{
	struct contender loop = { CEILING, ROLE_REFERENCE, take_turn, .lab = loops->lab };

	for (size_t i = 0; i < ARRAY_SIZE(xdp_placements); i++) {
		loop.placement = xdp_placements[i];
		add_token_counts(contest, loop);
	}
}

int ceiling_add(struct contest *contest, const struct bench *bench, uint32_t series,
		struct errand errand)
{
	if (!loops->lab && open_loop(loops, bench, NETWORK_LOOP) < 0)
		return -1;
	if (!has_loop(contest))
		add_loop(contest);
	for (size_t i = 0; i < contest->count; i++)
		if (contest->contenders[i].turn == take_turn)
			contest->contenders[i].errands[series] = errand;
	return 0;
}

/* ---- A loop on each of two cores ---- */

struct runner {
	const struct bare_loop *loop;
	const struct errand *errand;
};

static int run_once(void *argument)
{
	const struct runner *runner = argument;
	uint64_t took_ns;

	return go_round(runner->loop, runner->errand, &took_ns);
}

static int run_abreast(const struct errand *errand, uint32_t count, uint64_t *took_ns)
{
	struct runner runners[] = { { &loops[0], errand }, { &loops[1], errand } };
	const uint64_t start_ns = now_ns();

	if (tasks_run_abreast(run_once, &runners[0], count > 1 ? &runners[1] : NULL) < 0)
		return -1;
	*took_ns = 0;
	for (uint32_t i = 0; i < count; i++) {
		*took_ns = MAX(*took_ns, loops[i].state->ended_ns - start_ns);
		if (check_target(&loops[i]) < 0)
			return -1;
	}
	return 0;
}

static int take_turn_abreast(struct contender *contender, void *shared)
{
	const struct errand *errand = contender->errands;
	const uint32_t count = contender->placement == TWO_CORES ? 2 : 1;
	uint64_t took_ns = 0;

	(void)shared;
	loops[0].tokens = loops[1].tokens = contender->method;
	for (struct pace pace = { .length_ns = pace_length_ns(loops->quick) }; pace_step(&pace);)
		if (run_abreast(errand, count, &took_ns) < 0 ||
		    (pace_is_timed(&pace) &&
		     samples_add(contender->series, count * figure(errand, took_ns)) < 0))
			return -1;
	return 0;
}

int ceiling_add_abreast(struct contest *contest, const struct bench *bench, uint64_t length)
{
	struct contender loop = { .role = ROLE_REFERENCE,
				  .turn = take_turn_abreast,
				  .errands = { { ERRAND_GBPS, 1, length } } };

	if (open_loop(&loops[0], bench, NETWORK_LOOP) < 0 ||
	    open_loop(&loops[1], bench, NETWORK_SECOND_LOOP) < 0)
		return -1;
	for (loop.placement = ONE_CORE; loop.placement <= TWO_CORES; loop.placement++) {
		loop.name = loop.placement == TWO_CORES ? "bare-loops" : "one-bare-loop";
		add_token_counts(contest, loop);
	}
	return 0;
}
