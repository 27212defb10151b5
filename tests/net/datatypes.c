/* Typed sends and receives between two nodes, against Open MPI. */
#include <string.h>
#include <sys/param.h>

#include "support/app.h"
#include "support/files.h"
#include "support/oracle.h"
#include "support/pattern.h"

/* Untouched bytes on either side of a buffer. */
#define MARGIN 256

DEFINE_CLEANUP(struct spinet_datatype *, spinet_datatype_free)
DEFINE_CLEANUP(struct spinet_committed_type *, spinet_datatype_release)

struct trial {
	struct channel channel;
	uint32_t unpacked;
	uint32_t packed;
};

static void unpack_as_mpi(struct trial *trial, const struct answer *answer, uint64_t length)
{
	const struct answer_head *head = &answer->head;
	struct app *from = trial->channel.sender, *to = trial->channel.receiver;
	AUTO(spinet_datatype_release) struct spinet_committed_type *committed = NULL;
	uint8_t *message = app_copy(from, answer->packed, length);
	uint8_t *memory = app_buffer(to, head->room + 2 * MARGIN);
	struct posted posted = { .bytes = memory + MARGIN };

	assert_succeeds(
		spinet_datatype_commit(to->endpoint, answer->type, head->origin, &committed));
	posted.operation = spinet_receive_typed(to->endpoint, posted.bytes, head->room, head->count,
						committed, NULL);
	assert_succeeds(posted.operation);
	await_delivered(from,
			spinet_send(from->endpoint, trial->channel.peer, message, length, NULL),
			SPINET_OK);
	assert_int_equal(await_received(to, posted, SPINET_OK).length, length);
	assert_unpacked_as_mpi(answer, posted.bytes, length);
	assert_filled(memory, MARGIN, UNTOUCHED);
	assert_filled(posted.bytes + head->room, MARGIN, UNTOUCHED);
	spinet_free(from->endpoint, message);
	spinet_free(to->endpoint, memory);
	trial->unpacked++;
}

static void pack_as_mpi(struct trial *trial, const struct answer *answer)
{
	const struct answer_head *head = &answer->head;
	struct app *from = trial->channel.sender, *to = trial->channel.receiver;
	AUTO(spinet_datatype_release) struct spinet_committed_type *committed = NULL;
	uint8_t *buffer = app_buffer(from, head->room);
	const struct posted posted = post_tagged(to, head->length, 0);

	oracle_fill_source(answer, buffer);
	assert_succeeds(
		spinet_datatype_commit(from->endpoint, answer->type, head->origin, &committed));

	const spinet_operation send = spinet_send_typed(from->endpoint, trial->channel.peer, buffer,
							head->room, head->count, committed, NULL);

	assert_succeeds(send);
	await_delivered(from, send, SPINET_OK);
	assert_int_equal(await_received(to, posted, SPINET_OK).length, head->length);
	assert_packed_as_mpi(answer, posted.bytes);
	spinet_free(from->endpoint, buffer);
	spinet_free(to->endpoint, posted.bytes);
	trial->packed++;
}

static void try_whole(const struct answer *answer, void *trial)
{
	pack_as_mpi(trial, answer);
	if (!answer->head.overlaps)
		unpack_as_mpi(trial, answer, answer->head.length);
}

static void try_short(const struct answer *answer, void *trial)
{
	if (!answer->head.overlaps)
		unpack_as_mpi(trial, answer, answer->head.length * 2 / 3);
}

TEST(test_random_types_under_faults)
{
	bed_rough_pair();

	struct trial trial = { .channel = channel_open() };

	oracle_ask("small", 200, try_whole, &trial);
	oracle_ask("large", 150, try_whole, &trial);
	assert_true(trial.unpacked > 150 && trial.packed > trial.unpacked);
	assert_faults_happened();
}

TEST(test_application_shapes_under_faults)
{
	bed_rough_pair();

	struct trial trial = { .channel = channel_open() };

	oracle_ask("applications", 99, try_whole, &trial);
	assert_int_equal(trial.unpacked, 10);
	assert_faults_happened();
}

TEST(test_every_block_length_across_a_chunks_end)
{
	bed_pair();

	struct trial trial = { .channel = channel_open() };

	oracle_ask("hard", 99, try_whole, &trial);
	assert_true(trial.unpacked > 50 && trial.packed == trial.unpacked);
}

TEST(test_a_short_message_fills_the_first_places)
{
	bed_pair();

	struct trial trial = { .channel = channel_open() };

	oracle_ask("large", 60, try_short, &trial);
	assert_true(trial.unpacked > 20);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_random_types_under_faults),
		BED_TEST(test_application_shapes_under_faults),
		BED_TEST(test_every_block_length_across_a_chunks_end),
		BED_TEST(test_a_short_message_fills_the_first_places),
	};

	bed_begin("datatypes", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
