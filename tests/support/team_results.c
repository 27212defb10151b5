/* What a team's collectives give, beside Open MPI's and beside this CPU's arithmetic. */
#include <libgen.h>
#include <sys/param.h>

#include "oracle/collectives/cases.h"
#include "support/command.h"
#include "support/numbers.h"
#include "support/pattern.h"
#include "support/team.h"

#define GUARD 64 /* bytes after a result, which must stay as they are */

/* Its vector instructions saturate the sums of small integers. */
static void ask_open_mpi(uint32_t size, uint64_t longest)
{
	char *folder = dirname((char *)word("%s", bed.binary));
	struct command *mpi = command_start(
		0, WORDS("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to",
			 "none", "--mca", "op", "^avx", "--mca", "pml", "ob1", "--mca", "btl",
			 "self,vader", "--mca", "mpi_yield_when_idle", "1", "--mca",
			 "orte_tmpdir_base", "/run", "-n", word("%u", size),
			 word("%s/tests/oracle/collectives", folder),
			 word("%ju", (uintmax_t)longest)));

	/* Many ranks take their time on few cores. */
	for (uint64_t limit = now_ms() + 10 * (uint64_t)PATIENCE_MS;
	     command_is_running(mpi) && now_ms() < limit;)
		usleep(10000);
	command_expect(mpi, 0);
}

static void start_case(struct team *team, const struct call *call, uint32_t index)
{
	for (uint32_t turn = 0; turn < team->size; turn++) {
		const uint32_t rank =
			(index + (index % 2 ? turn : team->size - 1 - turn)) % team->size;
		struct teammate *mate = &team->mates[rank];

		memset(mate->output, UNTOUCHED, case_output_length(call, team->size, rank) + GUARD);
		case_fill(call, index, rank,
			  call->kind == CALL_BROADCAST ? mate->output : mate->input,
			  case_input_length(call, team->size));
		mate_start(mate, call);
	}
}

static void check_case(struct team *team, const struct call *call, uint32_t index, uint32_t rank,
		       long *offset)
{
	const struct teammate *mate = &team->mates[rank];
	const uint64_t in = case_input_length(call, team->size);
	const uint64_t out = case_output_length(call, team->size, rank);
	AUTO_FREE uint8_t *expected = malloc(in + out + 1);
	char path[32];

	snprintf(path, sizeof(path), "rank.%u", rank);

	AUTO_FCLOSE FILE *answers = fopen(path, "re");

	assert_non_null(answers);
	assert_int_equal(fseek(answers, *offset, SEEK_SET), 0);
	assert_int_equal(fread(expected, 1, out, answers), out);
	*offset += (long)out;
	case_drop_signs_of_zeros(call, mate->output, out);
	if (memcmp(mate->output, expected, out) != 0)
		fail_msg("case %u, of kind %u and %ju bytes, differs on rank %u of %u", index,
			 call->kind, (uintmax_t)call->length, rank, team->size);
	assert_filled(mate->output + out, GUARD, UNTOUCHED);
	case_fill(call, index, rank, expected, in);
	assert_true(call->kind == CALL_BROADCAST || memcmp(mate->input, expected, in) == 0);
}

void assert_team_equals_mpi(struct team *team, uint64_t longest)
{
	static struct cases cases;
	long offsets[TEAM_MOST] = { 0 };

	ask_open_mpi(team->size, longest);
	cases_make(&cases, team->size, longest);
	for (uint32_t i = 0; i < cases.count; i++) {
		start_case(team, &cases.calls[i], i);
		team_finish(team);
		for (uint32_t rank = 0; rank < team->size; rank++)
			check_case(team, &cases.calls[i], i, rank, &offsets[rank]);
	}
}

/* How some of the bytes are combined. */
struct order {
	uint64_t from;
	uint64_t length;
	uint32_t k;
	uint32_t top;
};

static void reduce_chunk(const struct team *team, const struct call *call, uint8_t *values,
			 struct order order)
{
	for (uint32_t v = team->size; v-- > 0;) {
		uint8_t *own = values + v * call->length + order.from;
		const uint32_t first = order.k * v + 1;

		memcpy(own, team->mates[(v + order.top) % team->size].input + order.from,
		       order.length);
		for (uint32_t child = first; child < first + order.k && child < team->size; child++)
			cpu_accumulate(call->how, own, values + child * call->length + order.from,
				       order.length);
	}
}

/* By the manual's table, and with none of the library's code. */
static void reduce_in_order(const struct team *team, const struct call *call, uint8_t *values)
{
	const uint32_t size = team->size;
	const bool is_short = call->length <= 4096;
	const bool is_chain = size <= 32 && call->length >= size * 128 * KIB;
	const bool is_ring = is_chain && call->kind == CALL_ALLREDUCE;
	const uint64_t chunk = is_ring ? roundup(howmany(call->length, size), 64) : call->length;
	struct order order = { .k = is_short ? 8 :
				    is_chain ? 1 :
					       2,
			       .top = is_short ? 0 : call->root };

	for (; order.from < call->length; order.from += chunk, order.top++) {
		order.length = MIN(chunk, call->length - order.from);
		reduce_chunk(team, call, values, order);
	}
}

/* Magnitudes that differ, so that nearly every sum rounds. */
static void fill_with_reals(const struct call *call, void *bytes, uint64_t seed)
{
	const bool is_narrow = case_has_floats(call);

	for (size_t i = 0; i < call->length / (is_narrow ? 4 : 8); i++) {
		const double real = ldexp((double)(int64_t)seeded_word(&seed),
					  (int)(seeded_word(&seed) % 3) - 63);

		if (is_narrow)
			((float *)bytes)[i] = (float)real;
		else
			((double *)bytes)[i] = real;
	}
}

static void assert_rounds_in_order(struct team *team, const struct call *call)
{
	AUTO_FREE uint8_t *values = malloc(team->size * call->length);

	assert_non_null(values);
	for (uint32_t rank = 0; rank < team->size; rank++)
		fill_with_reals(call, team->mates[rank].input, call->length + rank);
	reduce_in_order(team, call, values);
	for (uint32_t backwards = 0; backwards < 2; backwards++) {
		for (uint32_t turn = 0; turn < team->size; turn++) {
			struct teammate *mate =
				&team->mates[backwards ? team->size - 1 - turn : turn];

			memset(mate->output, UNTOUCHED, call->length);
			mate_start(mate, call);
		}
		team_finish(team);
		for (uint32_t rank = 0; rank < team->size; rank++) {
			if (case_output_length(call, team->size, rank))
				assert_accumulated(call->how, team->mates[rank].output, values,
						   call->length);
		}
	}
}

void assert_sums_round_in_order(struct team *team, uint64_t longest)
{
	const uint32_t last = team->size - 1;
	const struct call calls[] = {
		{ CALL_ALLREDUCE, 0, 0, { SPINET_SUM, SPINET_DOUBLE }, 256 },
		{ CALL_REDUCE, last, 0, { SPINET_SUM, SPINET_FLOAT }, 4096 },
		{ CALL_ALLREDUCE, 0, 0, { SPINET_PRODUCT, SPINET_DOUBLE_COMPLEX }, 4112 },
		{ CALL_REDUCE, last, 0, { SPINET_SUM, SPINET_DOUBLE }, 4104 },
		{ CALL_REDUCE, last, 0, { SPINET_SUM, SPINET_DOUBLE }, longest },
		{ CALL_ALLREDUCE, 0, 0, { SPINET_SUM, SPINET_DOUBLE }, longest },
	};

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		assert_rounds_in_order(team, &calls[i]);
}
