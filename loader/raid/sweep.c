/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Going over a whole array in short sessions, between which other clients have their turn. */
#include "raid/client.h"

#define STEP_NS (20 * MILLISECOND_NS) /* the aim */

/* In a session: writes a chunk of the window to its member. */
void raid_store(struct spinet_raid *raid, const struct window *window, uint32_t stripe,
		uint32_t position)
{
	const struct spin_raid_request request = { .operation = SPIN_RAID_STORE,
						   .gate = frozen_gate(raid->ballot),
						   .offset = (uint64_t)stripe * CHUNK };

	raid_send(raid, spin_raid_member(&raid->label.shape, stripe, position), &request, 0,
		  window_chunk(raid, window, stripe, position), CHUNK, NULL);
}

static bool goes_on(const struct spinet_raid *raid, const struct sweep *sweep)
{
	const struct spinet_raid_sweep_options *options = &sweep->options;
	const uint64_t done = (uint64_t)sweep->next * spin_raid_columns(&raid->label.shape) * CHUNK;

	return !options->progress ||
	       options->progress(options->context, MIN(done, raid->label.bytes), raid->label.bytes);
}

/* In a session, which it ends. */
static int take_step(struct spinet_raid *raid, struct sweep *sweep, uint32_t rows)
{
	const uint32_t stripes = label_stripes(&raid->label);
	const bool has_work = !sweep->begin || sweep->begin(raid, sweep);
	struct window window = { .first = has_work ? sweep->next : stripes };

	window.rows = MIN(rows, stripes - window.first);

	int error = window.rows ? sweep->step(raid, sweep, &window) : 0;

	if (!error)
		error = raid_unlock(raid);
	if (error)
		return error;
	if (sweep->confirm)
		sweep->confirm(sweep);
	sweep->next = window.first + window.rows;
	raid_progress(raid);
	return 0;
}

int raid_sweep(struct spinet_raid *raid, struct sweep *sweep)
{
	uint32_t rows = raid_rows(raid);

	while (sweep->next < label_stripes(&raid->label)) {
		if (!goes_on(raid, sweep))
			return spinet_fail(ECANCELED, "it was cancelled");

		int error = raid_lock(raid);
		const uint64_t locked_ns = now_ns();

		if (!error)
			error = take_step(raid, sweep, rows);

		const uint64_t took_ns = now_ns() - locked_ns;

		if (error == AGAIN || took_ns > 4 * STEP_NS)
			rows = MAX(rows / 2, 1);
		else if (took_ns < STEP_NS)
			rows = MIN(rows * 2, raid_rows(raid));
		if (error == AGAIN)
			error = raid_back_off(raid);
		if (error)
			return error;
		pause_ns(MIN(took_ns, 4 * STEP_NS) / 3);
	}
	goes_on(raid, sweep);
	return 0;
}
