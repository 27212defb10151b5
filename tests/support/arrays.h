/* Arrays on the test bed. Sets of hosts have a bit for each. A test has one array at a time. */
#ifndef SPINET_TESTS_ARRAYS_H
#define SPINET_TESTS_ARRAYS_H

#include "../../handlers/raid/layout.h"
#include <spinet/raid.h>

#include "support/report.h"

#define ARRAY_NAME  "store"
#define CHUNK_BYTES ((uint64_t)SPIN_RAID_CHUNK)

/* The hosts from `first` to `last`. */
#define HOST_RANGE(first, last) ((2U << (last)) - (1U << (first)))

struct array {
	struct spin_raid_shape shape;
	uint32_t hosts[SPINET_RAID_MAX_MEMBERS]; /* of the members */
	uint64_t bytes;
	struct spinet_raid *raid; /* on n0, which is the witness */
	uint8_t *expected;	  /* shared with child processes */
};

/* Deletes the array before it, if there is one. It is closed by the teardown. */
struct array *array_create(enum spinet_raid_level level, uint64_t bytes, uint32_t hosts);

/* Another handle, which the caller closes. */
struct spinet_raid *array_open(uint32_t host, bool force);

/* A seeded number below `bound`. */
uint64_t random_below(uint64_t *seed, uint64_t bound);

/* Writes a pattern, and expects it from then on. */
void array_write(struct array *array, uint64_t offset, uint64_t length, uint64_t seed);

/* Writes of all lengths and alignments, each of which is read back with its surroundings. */
void array_write_randomly(struct array *array, uint32_t count, uint64_t seed);

void assert_array_reads(const struct array *array, struct spinet_raid *raid);
void assert_array_is_consistent(const struct array *array);
void assert_array_state(struct spinet_raid *raid, const char *path, const char *state);

/* Onto these hosts, or with none onto the failed members' own. Returns how many it filled. */
int array_rebuild(struct array *array, uint32_t spares);

/* Copies a chunk out of a member's memory, whatever state the array is in. */
void member_read(const struct array *array, uint32_t stripe, uint32_t position, uint8_t *chunk);

/* The host forgets its member, as in a reboot. */
void member_lose(uint32_t host);

/* Takes the host's port on the switch down, or up. */
void host_set_cut(uint32_t host, bool is_cut);

/*
 * Writers on three hosts share stripes but no byte. In each round members are lost and the writers
 * killed, at seeded moments; every acknowledged byte must read back, and again after a rebuild
 * under new writers. With `kills_nodes` a loss is the death of a whole node, which is loaded again.
 */
void array_torment(struct array *array, uint32_t rounds, uint64_t seed, bool kills_nodes);

#endif
