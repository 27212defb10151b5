/* datatypes small|large|applications|hard SEED COUNT: writes types, and what MPI makes of them. */
#include <string.h>
#include <sys/param.h>

#include "oracle/answer.h"
#include "oracle/make.h"

static void measure(MPI_Datatype type, struct answer_head *head)
{
	MPI_Count size;

	MPI_Type_size_x(type, &size);
	head->size = size;
	MPI_Type_get_extent(type, &head->lower_bound, &head->extent);
	MPI_Type_get_true_extent(type, &head->true_lower_bound, &head->true_extent);
	head->length = head->count * head->size;
	if (head->length == 0)
		return;

	const int64_t reach = (int64_t)(head->count - 1) * head->extent;

	head->origin = -head->true_lower_bound - MIN(reach, 0);
	head->room = head->true_extent + labs(reach);
}

static void pack(MPI_Datatype type, const struct answer_head *head, const uint8_t *buffer,
		 uint8_t *packed)
{
	int position = 0;

	MPI_Pack(buffer + head->origin, (int)head->count, type, packed, (int)head->length,
		 &position, MPI_COMM_SELF);
}

/* Packing a buffer in which each byte is a digit of its own offset tells where each came from. */
static void find_places(MPI_Datatype type, const struct answer_head *head, uint8_t *buffer,
			uint8_t *packed, uint32_t *places)
{
	for (uint64_t shift = 0; head->room >> shift; shift += 8) {
		for (uint32_t i = 0, room = head->room; i < room; i++)
			buffer[i] = (uint8_t)(i >> shift);
		pack(type, head, buffer, packed);
		for (uint64_t i = 0; i < head->length; i++)
			places[i] |= (uint32_t)packed[i] << shift;
	}
}

static bool have_a_double(const struct answer_head *head, const uint32_t *places, uint8_t *seen)
{
	memset(seen, 0, head->room);
	for (uint64_t i = 0; i < head->length; i++)
		if (seen[places[i]]++)
			return true;
	return false;
}

static void answer(struct made made, uint64_t count)
{
	struct answer_head head = { .text_size = strlen(made.text) + 1, .count = count };
	int position = 0;

	MPI_Type_commit(&made.type);
	measure(made.type, &head);

	AUTO_FREE uint8_t *buffer = malloc(head.room + 1);
	AUTO_FREE uint8_t *packed = malloc(head.length + 1);
	AUTO_FREE uint32_t *places = calloc(head.length + 1, sizeof(*places));

	find_places(made.type, &head, buffer, packed, places);
	head.overlaps = have_a_double(&head, places, buffer);
	for (uint64_t i = 0; i < head.length; i++)
		buffer[places[i]] = answer_source_byte(places[i]);
	if (head.length > 0)
		pack(made.type, &head, buffer, packed);
	memset(buffer, ANSWER_GAP, head.room);
	if (head.length > 0 && !head.overlaps)
		MPI_Unpack(packed, (int)head.length, &position, buffer + head.origin, (int)count,
			   made.type, MPI_COMM_SELF);
	fwrite(&head, sizeof(head), 1, stdout);
	fwrite(made.text, 1, head.text_size, stdout);
	fwrite(places, sizeof(*places), head.length, stdout);
	fwrite(packed, 1, head.length, stdout);
	fwrite(buffer, 1, head.overlaps ? 0 : head.room, stdout);
	made_free(made);
}

static void answer_all(const char *kind, long count)
{
	const bool is_large = strcmp(kind, "large") == 0;
	struct made made;

	for (int i = 0; i < count; i++) {
		if (is_large || strcmp(kind, "small") == 0) {
			made = make_random(is_large);
			answer(made, pick(0, 2) ? 1 : pick(is_large, 5));
		} else if (strcmp(kind, "hard") == 0 ? make_hard_shape(i, &made) :
						       make_application_shape(i, &made)) {
			answer(made, 1);
		}
	}
}

int main(int count, char **arguments)
{
	if (count != 4)
		return 2;
	/* One process, with no daemon and no network. */
	setenv("OMPI_MCA_ess_singleton_isolated", "1", 1);
	setenv("OMPI_MCA_pml", "ob1", 1);
	setenv("OMPI_MCA_btl", "self", 1);
	setenv("OMPI_MCA_osc", "^ucx", 1);
	setenv("OMPI_MCA_if", "^posix_ipv4,linux_ipv6", 1);
	MPI_Init(NULL, NULL);
	srand48(strtol(arguments[2], NULL, 10));
	answer_all(arguments[1], strtol(arguments[3], NULL, 10));
	MPI_Finalize();
	return fflush(stdout) != 0;
}
