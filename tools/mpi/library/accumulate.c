/*
 * Changing a window's elements, each in one step. MPI lets only accumulates of one basic type meet,
 * so the type and its alignment may choose how: with the node's atomics and accumulates, which are
 * atomic for one another, or else under the window's guard.
 */
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "mpi/library/window.h"

#define WORD sizeof(uint64_t)

bool walk_next(struct walk *walk)
{
	const struct buffer *elements = &walk->reach->elements;
	const bool is_whole =
		elements->type->is_dense && elements->type->extent == elements->type->size;
	size_t count = 0;
	const struct run *runs =
		buffer_length(elements) ? datatype_runs(elements->type, &count) : NULL;

	walk->done += walk->length;
	walk->length = 0;
	while (runs && walk->element < elements->count) {
		const uint64_t offset = walk->reach->offset + (uint64_t)runs[walk->index].offset +
					(uint64_t)(walk->element * elements->type->extent);

		if (walk->length && offset != walk->offset + walk->length)
			break;
		walk->offset = offset - walk->length;
		walk->length += is_whole ? buffer_length(elements) : runs[walk->index].length;
		walk->index = (walk->index + 1) % count;
		walk->element += is_whole ? elements->count : walk->index == 0;
	}
	return walk->length > 0;
}

static const uint8_t *at(const uint8_t *bytes, uint64_t offset)
{
	return bytes ? bytes + offset : NULL;
}

static struct change change_at(const struct change *change, uint64_t offset)
{
	return (struct change){ change->operation, at(change->operands, offset),
				at(change->expected, offset), (uint8_t *)at(change->old, offset) };
}

/* Applies the change to `length` packed bytes, here. */
static void apply(const struct change *change, struct datatype *basic, uint8_t *packed,
		  uint64_t length)
{
	if (change->old)
		memcpy(change->old, packed, length);
	if (!change->operands ||
	    (change->expected && memcmp(change->expected, packed, length) != 0))
		return;
	if (change->operation == MPI_REPLACE) {
		memcpy(packed, change->operands, length);
		return;
	}

	const MPI_Count count = (MPI_Count)length / basic->size;
	const uint64_t span = (uint64_t)(count * basic->extent);
	AUTO_FREE uint8_t *operands = host_take(span);
	AUTO_FREE uint8_t *values = host_take(span);

	buffer_unpack(&(struct buffer){ operands, count, basic }, change->operands, length);
	buffer_unpack(&(struct buffer){ values, count, basic }, packed, length);
	for (MPI_Count done = 0; done < count; done += INT_MAX)
		PMPI_Reduce_local(operands + done * basic->extent, values + done * basic->extent,
				  (int)MIN(count - done, INT_MAX), basic->handle,
				  change->operation);
	buffer_pack(&(struct buffer){ values, count, basic }, packed);
}

/* ---- Under the guard ---- */

static void change_guarded(struct errand *errand, const struct reach *reach,
			   const struct change *change, struct datatype *basic)
{
	const struct spinet_atomic seize = { SPINET_ATOMIC_COMPARE_SWAP, WORD, 1, 0, 0 };
	const struct spinet_atomic release = { SPINET_ATOMIC_SWAP, WORD, 0, 0, 0 };
	const uint64_t length = buffer_length(&reach->elements);
	AUTO_FREE uint8_t *packed = host_take(length);

	WAIT_UNTIL(access_word(errand->target, WINDOW_GUARD, &seize) == 0);
	for (struct walk walk = { .reach = reach }; walk_next(&walk);)
		access_read(errand, walk.offset, packed + walk.done, walk.length);
	access_flush(errand->target);
	apply(change, basic, packed, length);
	for (struct walk walk = { .reach = reach }; change->operands && walk_next(&walk);)
		access_write(errand, walk.offset, packed + walk.done, walk.length, NULL);
	access_flush(errand->target);
	access_word(errand->target, WINDOW_GUARD, &release);
}

/* ---- A word at a time ---- */

/* Swaps the word around the element until no other change has come between. */
static void change_by_retrying(struct target *target, uint64_t offset, const struct change *change,
			       struct datatype *basic)
{
	const uint64_t start = offset - offset % WORD;
	struct spinet_atomic swap = { SPINET_ATOMIC_COMPARE_SWAP, WORD, 0, 0, 0 };
	uint64_t found = access_word(target, start, &swap);

	do {
		swap.value = swap.expected = found;
		apply(change, basic, (uint8_t *)&swap.value + offset % WORD, (uint64_t)basic->size);
		if (swap.value != found)
			found = access_word(target, start, &swap);
	} while (found != swap.expected);
}

static uint64_t word_of(const uint8_t *bytes, uint32_t size)
{
	uint64_t word = 0;
	uint32_t half = 0;

	if (bytes)
		memcpy(size == sizeof(half) ? (void *)&half : &word, bytes, size);
	return word | half;
}

/* The enum spinet_atomic_operation that makes the change, or -1. */
static int atomic_for(const struct change *change, const struct datatype *basic)
{
	struct spinet_combination combination;

	if (basic->size < (MPI_Count)sizeof(uint32_t))
		return -1;
	if (change->expected)
		return SPINET_ATOMIC_COMPARE_SWAP;
	if (!change->operands)
		return SPINET_ATOMIC_OR;
	if (change->operation == MPI_REPLACE)
		return SPINET_ATOMIC_SWAP;
	if (!datatype_combination(basic->handle, change->operation, &combination) ||
	    combination.element > SPINET_INT64)
		return -1;
	return combination.operation == SPINET_SUM ? SPINET_ATOMIC_ADD :
	       combination.operation == SPINET_AND ? SPINET_ATOMIC_AND :
	       combination.operation == SPINET_OR  ? SPINET_ATOMIC_OR :
	       combination.operation == SPINET_XOR ? SPINET_ATOMIC_XOR :
						     -1;
}

static void change_words(struct errand *errand, const struct walk *run, const struct change *change,
			 struct datatype *basic)
{
	const uint32_t size = (uint32_t)basic->size;
	const int operation = atomic_for(change, basic);

	for (uint64_t done = 0; done < run->length; done += size) {
		const struct change one = change_at(change, run->done + done);

		if (operation < 0)
			change_by_retrying(errand->target, run->offset + done, &one, basic);
		else
			access_atomic(errand, run->offset + done,
				      &(struct spinet_atomic){ (uint32_t)operation, size,
							       word_of(one.operands, size),
							       word_of(one.expected, size), 0 },
				      one.old);
	}
}

/* MPI keeps a rank's accumulates on one place in their order, and the node does not. */
static void keep_order(struct target *target, uint64_t start, uint64_t end)
{
	transport_lock();

	const bool is_idle = target->accesses == 0;
	const bool overlaps = start < target->changed_end && target->changed_start < end;

	target->changed_start =
		is_idle && !job.has_threads ? start : MIN(start, target->changed_start);
	target->changed_end = is_idle && !job.has_threads ? end : MAX(end, target->changed_end);
	transport_unlock();
	if (overlaps)
		access_flush(target);
}

static void change_run(struct errand *errand, const struct walk *run, const struct change *change,
		       struct datatype *basic)
{
	struct spinet_combination combination;

	keep_order(errand->target, run->offset, run->offset + run->length);
	if (!change->old && datatype_combination(basic->handle, change->operation, &combination))
		access_write(errand, run->offset, change->operands + run->done, run->length,
			     &combination);
	else
		change_words(errand, run, change, basic);
}

void accumulate(struct errand *errand, const struct reach *reach, const struct change *change)
{
	struct datatype *basic = datatype_hold(datatype_basic(reach->elements.type->handle));
	const uint64_t size = (uint64_t)basic->size;

	if (!basic->is_dense || basic->extent != basic->size || WORD % size != 0) {
		change_guarded(errand, reach, change, basic);
		return datatype_drop(basic);
	}
	for (struct walk run = { .reach = reach }; walk_next(&run);) {
		const struct reach part = { run.offset,
					    { NULL, (MPI_Count)(run.length / size), basic } };
		const struct change rest = change_at(change, run.done);

		if (run.offset % size == 0)
			change_run(errand, &run, change, basic);
		else
			change_guarded(errand, &part, &rest, basic);
	}
	datatype_drop(basic);
}
