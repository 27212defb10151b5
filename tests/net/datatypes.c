/* Typed sends and receives between two nodes, against Open MPI. */
#include <string.h>
#include <sys/param.h>

#include "datatype/commit.h"
#include "support/app.h"
#include "support/files.h"
#include "support/oracle.h"
#include "support/pattern.h"

/* Untouched bytes on either side of a buffer. */
#define MARGIN 256

DEFINE_CLEANUP(struct spinet_committed_type *, spinet_datatype_release)

struct trial {
	struct couple couple;
	uint32_t unpacked;
	uint32_t packed;
};

static void unpack_as_mpi(struct trial *trial, const struct answer *answer, uint64_t length)
{
	const struct answer_head *head = &answer->head;
	struct app *from = trial->couple.sender, *to = trial->couple.receiver;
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
			spinet_send(from->endpoint, trial->couple.peer, message, length, NULL),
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
	struct app *from = trial->couple.sender, *to = trial->couple.receiver;
	AUTO(spinet_datatype_release) struct spinet_committed_type *committed = NULL;
	uint8_t *buffer = app_buffer(from, head->room);
	const struct posted posted = post_tagged(to, head->length, 0);

	oracle_fill_source(answer, buffer);
	assert_succeeds(
		spinet_datatype_commit(from->endpoint, answer->type, head->origin, &committed));

	const spinet_operation send = spinet_send_typed(from->endpoint, trial->couple.peer, buffer,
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

	struct trial trial = { .couple = couple_open() };

	oracle_ask("small", 200, try_whole, &trial);
	oracle_ask("large", 150, try_whole, &trial);
	assert_true(trial.unpacked > 150 && trial.packed > trial.unpacked);
	assert_faults_happened();
}

TEST(test_application_shapes_under_faults)
{
	bed_rough_pair();

	struct trial trial = { .couple = couple_open() };

	oracle_ask("applications", 99, try_whole, &trial);
	assert_int_equal(trial.unpacked, 10);
	assert_faults_happened();
}

TEST(test_every_block_length_across_a_chunks_end)
{
	bed_pair();

	struct trial trial = { .couple = couple_open() };

	oracle_ask("hard", 99, try_whole, &trial);
	assert_true(trial.unpacked > 50 && trial.packed == trial.unpacked);
}

TEST(test_a_short_message_fills_the_first_places)
{
	bed_pair();

	struct trial trial = { .couple = couple_open() };

	oracle_ask("large", 60, try_short, &trial);
	assert_true(trial.unpacked > 20);
}

static struct spinet_committed_type *commit(struct app *app, const char *text)
{
	AUTO(spinet_datatype_free) struct spinet_datatype *type = NULL;
	struct spinet_committed_type *committed;

	assert_succeeds(spinet_datatype_parse(text, &type));
	assert_succeeds(spinet_datatype_commit(app->endpoint, type, 0, &committed));
	return committed;
}

TEST(test_a_long_message_fails_or_is_truncated)
{
	bed_pair();

	const struct couple couple = couple_open();
	struct app *to = couple.receiver;
	AUTO(spinet_datatype_release)
	struct spinet_committed_type *type = commit(to, "resized(byte, 0, 2)");

	for (int truncate = 0; truncate <= 1; truncate++) {
		const uint32_t status = truncate ? SPINET_OK : SPINET_TOO_LONG;
		struct posted posted = { .bytes = app_buffer(to, 20000) };

		posted.operation =
			spinet_receive_typed(to->endpoint, posted.bytes, 20000, 3000, type,
					     RECEIVE_OPTIONS(.truncate = truncate));
		await_delivered(couple.sender, send_tagged(&couple, 9000, 0), status);
		await_received(to, posted, status);
		for (uint64_t i = 0; i < 20000; i++)
			assert_int_equal(posted.bytes[i], truncate && i < 6000 && i % 2 == 0 ?
								  pattern_byte(0, i / 2) :
								  UNTOUCHED);
	}
}

/* Points an entry in the middle of the root's table at `place`. */
static void misdirect(const struct spinet_committed_type *committed, int64_t place)
{
	const struct spinet_layout *layout = committed->layout;

	assert_int_not_equal(layout->root.table, 0);
	((int64_t *)((uint8_t *)committed->layout + layout->root.table))[20] = place;
}

static void assert_contained(const struct couple *couple, const char *text, int64_t place)
{
	enum {
		COUNT = 100,
		ROOM = 100 * 128
	};
	struct app *from = couple->sender, *to = couple->receiver;
	AUTO(spinet_datatype_release) struct spinet_committed_type *sent = commit(from, text);
	AUTO(spinet_datatype_release) struct spinet_committed_type *taken = commit(to, text);
	const uint64_t length = COUNT * spinet_datatype_size(taken->type);
	uint8_t *memory = app_buffer(to, ROOM + 2 * MARGIN);
	struct posted posted = { .bytes = memory + MARGIN };

	misdirect(sent, place);
	misdirect(taken, place);
	posted.operation =
		spinet_receive_typed(to->endpoint, posted.bytes, ROOM, COUNT, taken, NULL);
	await_delivered(from, send_tagged(couple, length, 0), SPINET_VIOLATION);
	await_received(to, posted, SPINET_VIOLATION);
	assert_filled(memory, MARGIN, UNTOUCHED);
	assert_filled(posted.bytes + ROOM, MARGIN, UNTOUCHED);

	await_delivered(from,
			spinet_send_typed(from->endpoint, couple->peer, app_buffer(from, ROOM),
					  ROOM, COUNT, sent, NULL),
			SPINET_VIOLATION);
	assert_message_travels(couple, 5000, 9);
}

/* One type for each loop over a table: exact blocks, other equal ones, pieces. */
TEST(test_a_damaged_table_stays_in_its_buffer)
{
	static const char *const types[] = { "indexed_block(1, [15, 0, 4], double)",
					     "hindexed_block(37, [91, 0, 40], byte)",
					     "hindexed([1, 100], [0, 28], byte)" };
	static const int64_t places[] = { -MARGIN / 2 - 1, 100 * 128, INT64_MIN };

	bed_pair();

	const struct couple couple = couple_open();

	for (size_t i = 0; i < ARRAY_SIZE(types) * ARRAY_SIZE(places); i++)
		assert_contained(&couple, types[i / ARRAY_SIZE(places)],
				 places[i % ARRAY_SIZE(places)]);
}

static void assert_file_has(const char *path, const void *bytes, size_t size)
{
	AUTO_FCLOSE FILE *file = fopen(path, "r");
	char found[64];

	assert_non_null(file);
	assert_int_equal(fread(found, 1, sizeof(found), file), size);
	assert_memory_equal(found, bytes, size);
}

TEST(test_commands_gather_and_place)
{
	bed_switch(3);
	write_text("letters", "abcdefghijklmnop");
	write_text("type", "\xef\xbb\xbfIndexed([2, 2],\r\n [6, 2], MPI_CHAR)\r\n");

	struct command *plain = start_receiver(1, "plain");
	struct command *typed = start_spinet(2, "recv", "typed", "--type", "@type");

	spinet_ok(0, "send", "n1,n2", "letters", "--type",
		  "subarray([4, 4], [2, 2], [1, 1], c, char)");
	command_expect(plain, 0);
	command_expect(typed, 0);
	assert_file_has("plain", "fgjk", 4);
	assert_file_has("typed", "\0\0jk\0\0fg", 8);

	plain = start_receiver(1, "plain");
	spinet_ok(0, "send", "n1", "letters", "--type", "hvector(3, 2, 1, char)");
	command_expect(plain, 0);
	assert_file_has("plain", "abbccd", 6);

	spinet_fails(0, "has 16 bytes, but the type reaches to 17", "send", "n1", "letters",
		     "--type", "vector(2, 1, 16, char)");
	assert_contains(command_expect(start_spinet(0, "send", "n1", "letters", "--type",
						    "vector(2, 1, -3, char)"),
				       2),
			"begins 3 bytes before its file");
	assert_contains(spinet_ok(0, "type", "@type"), "blocks            2\n");
	assert_contains(spinet_ok(0, "type", "--json", "hvector(3, 2, 1, char)"),
			"\"overlaps\": true");
	assert_contains(command_expect(start_spinet(0, "type", "indexed([1], int)"), 2),
			"column 14");
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_random_types_under_faults),
		BED_TEST(test_application_shapes_under_faults),
		BED_TEST(test_every_block_length_across_a_chunks_end),
		BED_TEST(test_a_short_message_fills_the_first_places),
		BED_TEST(test_a_long_message_fails_or_is_truncated),
		BED_TEST(test_a_damaged_table_stays_in_its_buffer),
		BED_TEST(test_commands_gather_and_place),
	};

	bed_begin("datatypes", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
