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

/* Like its lab, it lasts until the benchmark's process ends. */
static struct {
	const struct lab *lab;
	volatile struct loop *loop;
	uint8_t *source;
	uint8_t *target;
	int starter; /* a socket of the receiver's, whose datagrams are new tokens to the sender */
	uint32_t tokens; /* in this turn */
	bool quick;
} bare;

struct bpf_object *ceiling_load(void)
{
	return programs_load("loop", loop_object, loop_object_size);
}

static int open_loop(const struct bench *bench)
{
	const struct sockaddr_in sender = { .sin_family = AF_INET,
					    .sin_addr = lab_host_address(0).ipv4,
					    .sin_port = htons(9) };
	const struct lab *lab = labs_make(bench, NETWORK_LOOP, 2);
	AUTO_OBJECT struct bpf_object *object = lab ? ceiling_load() : NULL;

	if (!object || programs_hook(lab, 0, object, "loop_send") < 0 ||
	    programs_hook(lab, 1, object, "loop_receive") < 0)
		return -1;
	bare.loop = programs_variables(object, sizeof(struct loop));
	bare.source = programs_map(object, "source", HEAP_SIZE);
	bare.target = programs_map(object, "target", HEAP_SIZE);
	bare.starter = labs_socket(lab, 1, SOCK_DGRAM);
	if (!bare.loop || !bare.source || !bare.target || bare.starter < 0)
		return -1;
	if (connect(bare.starter, (const struct sockaddr *)&sender, sizeof(sender)) < 0)
		return bench_fail_errno("cannot connect the socket that makes tokens");
	content_fill(bare.source, HEAP_SIZE);
	bare.quick = bench->quick;
	bare.lab = lab;
	return 0;
}

/* A token is made as large as it will have to be, since a small frame may not grow. */
static int make_tokens(uint32_t count, uint32_t size)
{
	static const uint8_t zeros[TOKEN_BATCH * (LOOP_HEADERS + LOOP_SEGMENT)];

	for (uint32_t made = 0; made < count; made += TOKEN_BATCH)
		if (send(bare.starter, zeros, (size_t)MIN(count - made, TOKEN_BATCH) * size, 0) < 0)
			return bench_fail_errno("cannot make tokens");
	return 0;
}

/* A short run ends within the call that starts it, and that call's return is part of its time. */
static int await_end(uint64_t start_ns, uint64_t *took_ns)
{
	uint64_t end_ns = now_ns();

	if (!bare.loop->ended_ns) {
		while (!bare.loop->ended_ns && now_ns() - start_ns < BENCH_PATIENCE_S * SECOND_NS)
			usleep(LOOK_US);
		end_ns = bare.loop->ended_ns;
	}
	*took_ns = end_ns - start_ns;
	return end_ns ? 0 : bench_fail("the bare loop has lost a token");
}

static int go_round(const struct errand *errand, uint64_t *took_ns)
{
	const uint32_t size = (uint32_t)MIN(errand->length, LOOP_SEGMENT);
	const uint32_t segments = (uint32_t)howmany(errand->length, size) * errand->messages;
	const int token_size = (int)(LOOP_HEADERS - UDP_PAYLOAD_AT + size);

	*bare.loop = (struct loop){ .segments = segments, .size = size };
	if (setsockopt(bare.starter, SOL_UDP, UDP_SEGMENT, &token_size, sizeof(token_size)) < 0)
		return bench_fail_errno("cannot have the kernel cut tokens");

	const uint64_t start_ns = now_ns();

	if (make_tokens(MIN(segments, bare.tokens), (uint32_t)token_size) < 0)
		return -1;
	return await_end(start_ns, took_ns);
}

static int check_target(void)
{
	const uint64_t used = (uint64_t)MIN(bare.loop->segments, LOOP_SEGMENTS) * LOOP_SEGMENT;

	for (uint64_t at = 0; at < used; at += LOOP_SEGMENT)
		if (content_check_and_clear(bare.target + at, bare.source + at, bare.loop->size) <
		    0)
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

static int time_errand(const struct errand *errand, struct samples *samples)
{
	uint64_t took_ns = 0;

	for (struct pace pace = { .length_ns = pace_length_ns(bare.quick) }; pace_step(&pace);)
		if (go_round(errand, &took_ns) < 0 || check_target() < 0 ||
		    (pace_is_timed(&pace) && samples_add(samples, figure(errand, took_ns)) < 0))
			return -1;
	return 0;
}

static int weigh_errand(const struct errand *errand, struct samples *samples)
{
	const uint64_t end_ns = now_ns() + CPU_TURN_NS;
	uint64_t busy_ns[2];
	uint64_t took_ns;
	uint64_t bytes = 0;

	if (machine_busy_ns(&busy_ns[0]) < 0)
		return -1;
	for (; now_ns() < end_ns; bytes += errand->length)
		if (go_round(errand, &took_ns) < 0)
			return -1;
	if (machine_busy_ns(&busy_ns[1]) < 0 || check_target() < 0)
		return -1;
	return samples_add(samples, (double)bytes / (double)MAX(busy_ns[1] - busy_ns[0], 1));
}

static int take_turn(struct contender *contender, void *shared)
{
	(void)shared;
	bare.tokens = contender->method;
	for (uint32_t series = 0; series < CONTEST_MOST_SERIES; series++) {
		const struct errand *errand = &contender->errands[series];

		if (errand->length && (errand->unit == ERRAND_GB_FOR_A_CPU_SECOND ?
					       weigh_errand :
					       time_errand)(errand, &contender->series[series]) < 0)
			return -1;
	}
	return 0;
}

static bool has_loop(const struct contest *contest)
{
	for (size_t i = 0; i < contest->count; i++)
		if (contest->contenders[i].turn == take_turn)
			return true;
	return false;
}

static void add_loop(struct contest *contest)
{
	struct contender loop = { CEILING, ROLE_REFERENCE, take_turn, .lab = bare.lab };

	for (size_t i = 0; i < ARRAY_SIZE(xdp_placements); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(token_counts); j++) {
			loop.placement = xdp_placements[i];
			loop.method = token_counts[j];
			contest_add(contest, &loop, "%s, %u frames",
				    machine_placement_text(loop.placement), loop.method);
		}
	}
}

int ceiling_add(struct contest *contest, const struct bench *bench, uint32_t series,
		struct errand errand)
{
	if (!bare.lab && open_loop(bench) < 0)
		return -1;
	if (!has_loop(contest))
		add_loop(contest);
	for (size_t i = 0; i < contest->count; i++)
		if (contest->contenders[i].turn == take_turn)
			contest->contenders[i].errands[series] = errand;
	return 0;
}
