/* An array's memory beside ISA-L's parity. A program that includes this links with -lisal. */
#ifndef SPINET_TESTS_PARITY_H
#define SPINET_TESTS_PARITY_H

#include <isa-l/raid.h>
#include <string.h>

#include "support/arrays.h"

/* Fills in the positions after the columns. The chunks are aligned to 32 bytes. */
static inline void isal_encode(const struct spin_raid_shape *shape, void **chunks, int length)
{
	if (shape->level == SPINET_RAID_5)
		assert_int_equal(xor_gen(shape->members, length, chunks), 0);
	if (shape->level == SPINET_RAID_6)
		assert_int_equal(pq_gen(shape->members, length, chunks), 0);
	for (uint32_t i = 1; i < shape->members && shape->level == SPINET_RAID_MIRROR; i++)
		memcpy(chunks[i], chunks[0], (size_t)length);
}

/* Every chunk of every member. The array must be whole stripes. */
static inline void assert_members_equal_isal(const struct array *array)
{
	static uint8_t wanted[SPINET_RAID_MAX_MEMBERS][CHUNK_BYTES] __attribute__((aligned(32)));
	static uint8_t found[CHUNK_BYTES];
	const uint64_t width = spin_raid_columns(&array->shape) * CHUNK_BYTES;
	void *chunks[SPINET_RAID_MAX_MEMBERS];

	for (uint32_t i = 0; i < SPINET_RAID_MAX_MEMBERS; i++)
		chunks[i] = wanted[i];
	for (uint32_t stripe = 0; stripe < array->bytes / width; stripe++) {
		memcpy(wanted, array->expected + stripe * width, width);
		isal_encode(&array->shape, chunks, CHUNK_BYTES);
		for (uint32_t position = 0; position < array->shape.members; position++) {
			member_read(array, stripe, position, found);
			if (memcmp(found, wanted[position], CHUNK_BYTES) != 0)
				fail_msg("position %u of stripe %u differs", position, stripe);
		}
	}
}

#endif
