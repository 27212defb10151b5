/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Stripes in the client's heap. Each member has a strip, in which its chunks lie as they do there.
 */
#include "raid/client.h"
#include "raid/code.h"

uint32_t raid_rows(const struct spinet_raid *raid)
{
	return MIN(STRIP_CHUNKS / raid->label.shape.members, MOST_ROWS);
}

static uint8_t *strip_of(const struct spinet_raid *raid, uint32_t member)
{
	return raid->strips + (size_t)member * raid_rows(raid) * CHUNK;
}

uint8_t *window_chunk(const struct spinet_raid *raid, const struct window *window, uint32_t stripe,
		      uint32_t position)
{
	return strip_of(raid, spin_raid_member(&raid->label.shape, stripe, position)) +
	       (size_t)(stripe - window->first) * CHUNK;
}

void window_want(const struct spinet_raid *raid, struct window *window, uint32_t stripe,
		 uint32_t positions, struct extent extent)
{
	each_bit(position, positions) {
		const uint32_t member = spin_raid_member(&raid->label.shape, stripe, position);
		struct extent *wanted = &window->wanted[member][stripe - window->first];

		wanted->from = wanted->to ? MIN(wanted->from, extent.from) : extent.from;
		wanted->to = MAX(wanted->to, extent.to);
	}
}

/* Extents that meet are one get. */
static void fetch_strip(struct spinet_raid *raid, const struct window *window, uint32_t member)
{
	const struct extent *wanted = window->wanted[member];

	for (uint32_t row = 0; row < window->rows; row++) {
		const uint32_t from = row * CHUNK + wanted[row].from;

		while (wanted[row].to == CHUNK && row + 1 < window->rows && wanted[row + 1].to &&
		       !wanted[row + 1].from)
			row++;
		if (wanted[row].to)
			raid_get(raid, member, strip_of(raid, member) + from,
				 row * CHUNK + wanted[row].to - from,
				 SPIN_RAID_DATA_AT + (uint64_t)window->first * CHUNK + from, NULL);
	}
}

int window_fetch(struct spinet_raid *raid, const struct window *window)
{
	for (uint32_t member = 0; member < raid->label.shape.members; member++)
		fetch_strip(raid, window, member);
	return raid_finish(raid);
}

/* Works out an extent of a position's chunk, into the same extent of `chunk`. */
void window_compute(const struct spinet_raid *raid, const struct window *window, uint32_t stripe,
		    uint32_t known, uint32_t position, struct extent extent, uint8_t *chunk)
{
	const uint8_t *bytes[SPIN_RAID_MEMBERS];

	for (uint32_t i = 0; i < raid->label.shape.members; i++)
		bytes[i] = window_chunk(raid, window, stripe, i) + extent.from;
	code_compute(&raid->label.shape, bytes, known, position, chunk + extent.from,
		     extent.to - extent.from);
}
