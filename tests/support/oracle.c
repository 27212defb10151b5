#include "support/oracle.h"

#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "support/bed.h"

static pid_t start_oracle(const char *kind, uint32_t most, FILE **answers)
{
	const char *binary = getenv("SPINET"), *seed = getenv("SPINET_TEST_SEED");
	posix_spawn_file_actions_t actions;
	char path[4096], count[16];
	int ends[2];
	pid_t pid;

	assert_non_null(binary);
	snprintf(path, sizeof(path), "%.*stests/oracle/datatypes", (int)(basename(binary) - binary),
		 binary);
	snprintf(count, sizeof(count), "%u", most);

	const char *words[] = { path, kind, seed ? seed : "1", count, NULL };

	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	if (posix_spawn(&pid, path, &actions, NULL, (char *const *)words, environ) != 0)
		fail_msg("cannot start %s", path);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	*answers = fdopen(ends[0], "r");
	return pid;
}

static void *read_bytes(FILE *answers, uint64_t size)
{
	void *bytes = malloc(size + 1);

	assert_non_null(bytes);
	assert_int_equal(fread(bytes, 1, size, answers), size);
	return bytes;
}

static bool read_answer(FILE *answers, struct answer *answer)
{
	const struct answer_head *head = &answer->head;

	if (fread(&answer->head, sizeof(*head), 1, answers) != 1)
		return false;
	answer->text = read_bytes(answers, head->text_size);
	answer->places = read_bytes(answers, head->length * sizeof(uint32_t));
	answer->packed = read_bytes(answers, head->length);
	answer->unpacked = read_bytes(answers, head->overlaps ? 0 : head->room);
	if (spinet_datatype_parse(answer->text, &answer->type) < 0)
		fail_msg("%s: %.900s", spinet_error(), answer->text);
	return true;
}

static void free_answer(const struct answer *answer)
{
	free(answer->text);
	free(answer->places);
	free(answer->packed);
	free(answer->unpacked);
	spinet_datatype_free(answer->type);
}

static void assert_measure(const struct answer *answer, const char *name, int64_t ours, int64_t mpi)
{
	if (ours != mpi)
		fail_msg("the %s is %ld, but MPI's is %ld: %.900s", name, ours, mpi, answer->text);
}

static void assert_measures(const struct answer *answer)
{
	const struct spinet_datatype *type = answer->type;
	const struct answer_head *head = &answer->head;

	assert_measure(answer, "size", (int64_t)spinet_datatype_size(type), head->size);
	assert_measure(answer, "lower bound", spinet_datatype_lower_bound(type), head->lower_bound);
	assert_measure(answer, "extent", spinet_datatype_extent(type), head->extent);
	/* MPI defines no true bounds where there is no data. */
	if (head->size == 0)
		return;
	assert_measure(answer, "true lower bound", spinet_datatype_true_lower_bound(type),
		       head->true_lower_bound);
	assert_measure(answer, "span", (int64_t)spinet_datatype_true_extent(type),
		       head->true_extent);
}

uint32_t oracle_ask(const char *kind, uint32_t most, answer_taker *take, void *context)
{
	AUTO_FCLOSE FILE *answers = NULL;
	const pid_t pid = start_oracle(kind, most, &answers);
	struct answer answer;
	uint32_t count = 0;
	int status;

	for (; read_answer(answers, &answer); count++) {
		assert_measures(&answer);
		take(&answer, context);
		free_answer(&answer);
	}
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
	return count;
}

/* The gaps get a value that no byte of a message has. */
void oracle_fill_source(const struct answer *answer, uint8_t *buffer)
{
	memset(buffer, ANSWER_GAP, answer->head.room);
	for (uint64_t i = 0; i < answer->head.length; i++)
		buffer[answer->places[i]] = answer_source_byte(answer->places[i]);
}

static void assert_same(const struct answer *answer, const char *what, const uint8_t *ours,
			const uint8_t *mpi, uint64_t size)
{
	uint64_t at = 0;

	if (memcmp(ours, mpi, size) == 0)
		return;
	while (ours[at] == mpi[at])
		at++;
	fail_msg("%s byte %lu is %#x, but MPI's is %#x, for %lu of %.900s", what, at, ours[at],
		 mpi[at], answer->head.count, answer->text);
}

void assert_unpacked_as_mpi(const struct answer *answer, const uint8_t *buffer, uint64_t length)
{
	const struct answer_head *head = &answer->head;
	AUTO_FREE uint8_t *part = length < head->length ? malloc(head->room) : NULL;

	if (part)
		memcpy(part, answer->unpacked, head->room);
	for (uint64_t i = length; part && i < head->length; i++)
		part[answer->places[i]] = ANSWER_GAP;
	assert_same(answer, "unpacked", buffer, part ? part : answer->unpacked, head->room);
}

void assert_packed_as_mpi(const struct answer *answer, const uint8_t *message)
{
	assert_same(answer, "packed", message, answer->packed, answer->head.length);
}
