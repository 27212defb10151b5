/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checking stripes against their parity or copies. */
#include "base/options.h"
#include "raid/client.h"
#include "raid/code.h"

#define MOST_LISTED 100

struct findings {
	uint32_t checked;
	uint32_t differing;
	json_t *list;
};

struct scrub {
	struct sweep sweep;
	struct findings step; /* which count only once its lock is known to have held */
	struct findings all;
	uint8_t expected[CHUNK];
};

/* Those of the known positions that differ from what the first of them imply. */
static uint32_t find_differing(const struct spinet_raid *raid, struct scrub *scrub,
			       const struct window *window, uint32_t stripe, uint32_t known)
{
	uint32_t differing = 0;

	each_bit(position, known & ~code_sources(&raid->label.shape, known)) {
		window_compute(raid, window, stripe, known, position, WHOLE_CHUNK, scrub->expected);
		if (memcmp(scrub->expected, window_chunk(raid, window, stripe, position), CHUNK) !=
		    0)
			differing |= 1U << position;
	}
	return differing;
}

/* With two positions to spare, the one without which the others agree. Or none. */
static uint32_t find_culprit(const struct spinet_raid *raid, struct scrub *scrub,
			     const struct window *window, uint32_t stripe, uint32_t known)
{
	if (count_bits(known) < spin_raid_columns(&raid->label.shape) + 2)
		return 0;
	each_bit(position, known) {
		if (!find_differing(raid, scrub, window, stripe, known & ~(1U << position)))
			return 1U << position;
	}
	return 0;
}

static json_t *describe(const struct spinet_raid *raid, uint32_t stripe, uint32_t culprit)
{
	const struct spin_raid_label *label = &raid->label;
	const uint64_t width = (uint64_t)spin_raid_columns(&label->shape) * CHUNK;
	const struct address_text name =
		holder_name(&label->holders[culprit ? spin_raid_member(&label->shape, stripe,
								       first_bit(culprit)) :
						      0]);

	return json_pack("{sI sI so}", "offset", (json_int_t)width * stripe, "bytes",
			 (json_int_t)MIN(width, label->bytes - stripe * width), "host",
			 json_any_text(culprit ? name.text : NULL));
}

static void check_stripe(struct spinet_raid *raid, struct scrub *scrub, const struct window *window,
			 uint32_t stripe)
{
	const uint32_t valid = label_valid(&raid->label, stripe);
	const uint32_t differing = find_differing(raid, scrub, window, stripe, valid);
	const uint32_t culprit = differing ? find_culprit(raid, scrub, window, stripe, valid) : 0;
	const uint32_t wrong = culprit ? culprit : differing;

	scrub->step.checked += count_bits(valid) > spin_raid_columns(&raid->label.shape);
	if (!differing)
		return;
	if (scrub->all.differing + scrub->step.differing++ < MOST_LISTED)
		json_array_append_new(scrub->step.list, describe(raid, stripe, culprit));
	each_bit(position, scrub->sweep.options.repair ? wrong : 0) {
		window_compute(raid, window, stripe, valid & ~wrong, position, WHOLE_CHUNK,
			       window_chunk(raid, window, stripe, position));
		raid_store(raid, window, stripe, position);
	}
}

static int check_window(struct spinet_raid *raid, struct sweep *sweep, struct window *window)
{
	struct scrub *scrub = (struct scrub *)sweep;
	const uint32_t end = window->first + window->rows;

	scrub->step.checked = scrub->step.differing = 0;
	json_array_clear(scrub->step.list);
	for (uint32_t stripe = window->first; stripe < end; stripe++)
		window_want(raid, window, stripe, label_valid(&raid->label, stripe), WHOLE_CHUNK);

	const int error = window_fetch(raid, window);

	for (uint32_t stripe = window->first; stripe < end && !error; stripe++)
		check_stripe(raid, scrub, window, stripe);
	return error ? error : raid_finish(raid);
}

static void count_step(struct sweep *sweep)
{
	struct scrub *scrub = (struct scrub *)sweep;

	scrub->all.checked += scrub->step.checked;
	scrub->all.differing += scrub->step.differing;
	json_array_extend(scrub->all.list, scrub->step.list);
}

int spinet_raid_scrub(struct spinet_raid *raid, const struct spinet_raid_sweep_options *options,
		      char **report)
{
	AUTO_FREE struct scrub *scrub = calloc(1, sizeof(*scrub));
	AUTO_JSON json_t *step_list = json_array();
	AUTO_JSON json_t *list = json_array();

	if (!scrub || !step_list || !list)
		return spinet_fail(ENOMEM, "out of memory");
	scrub->sweep = (struct sweep){ .step = check_window, .confirm = count_step };
	scrub->step.list = step_list;
	scrub->all.list = list;
	raid_begin_call(raid);

	int error = options_copy(&scrub->sweep.options, options);

	if (!error)
		error = raid_sweep(raid, &scrub->sweep);
	if (error)
		return error;

	const json_int_t differing = scrub->all.differing;
	AUTO_JSON json_t *whole =
		json_pack("{ss sI sI sI sI sO}", "name", raid->name, "stripes",
			  (json_int_t)label_stripes(&raid->label), "checked",
			  (json_int_t)scrub->all.checked, "differing", differing, "repaired",
			  scrub->sweep.options.repair ? differing : 0, "differences", list);

	*report = json_dumps(whole, 0);
	return *report ? 0 : spinet_fail(ENOMEM, "out of memory");
}
