/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Rebuilding. A spare takes part in every write from the moment that it joins, and what it folds
 * into stripes that it does not have yet is overwritten when their turn comes.
 */
#include "base/options.h"
#include "raid/client.h"
#include "raid/code.h"

struct recruits {
	struct spin_raid_holder holders[HOLDERS]; /* by the place that each takes */
	uint32_t places;
};

static uint32_t failed_members(const struct spin_raid_label *label)
{
	return label_holders(label) & ALL_MEMBERS & ~label->shape.present;
}

static uint32_t places_at(const struct spin_raid_holder *holders, uint32_t places,
			  const struct spin_raid_holder *host)
{
	uint32_t found = 0;

	each_bit(place, places)
		found |= (uint32_t)holder_is_at(&holders[place], host) << place;
	return found;
}

/* A failed member's host takes its own place, and the others the first that are left. */
static int place_spares(const struct spinet_raid *raid, const char *const *texts, size_t count,
			struct recruits *recruits)
{
	const struct spin_raid_label *label = &raid->label;
	struct spin_raid_holder spares[SPIN_RAID_MEMBERS];
	uint32_t vacant = failed_members(label);
	uint32_t homeless = 0;

	if (count > SPIN_RAID_MEMBERS)
		return spinet_fail(EINVAL, "an array has at most %u members", SPIN_RAID_MEMBERS);
	for (uint32_t i = 0; i < count; i++) {
		const int error = holder_parse_beside(texts[i], label->holders, &spares[i]);

		if (error)
			return error;
		if (places_at(spares, (1U << i) - 1, &spares[i]))
			return spinet_fail(EINVAL, "%s is named twice", texts[i]);
		if (places_at(label->holders, label->rebuilding, &spares[i]))
			continue;
		if (places_at(label->holders, label->shape.present & ALL_MEMBERS, &spares[i]))
			return spinet_fail(EEXIST, "%s is a working member of %s", texts[i],
					   raid->name);

		const uint32_t own = places_at(label->holders, vacant, &spares[i]);

		if (own)
			recruits->holders[first_bit(own)] = spares[i];
		vacant &= ~(own & -own);
		homeless |= (uint32_t)!own << i;
	}
	if (count_bits(homeless) > count_bits(vacant))
		return spinet_fail(EINVAL,
				   "%s has %u failed members, which is fewer than the spares",
				   raid->name, count_bits(failed_members(label)));
	each_bit(i, homeless) {
		recruits->holders[first_bit(vacant)] = spares[i];
		vacant &= vacant - 1;
	}
	recruits->places = failed_members(label) & ~vacant;
	return 0;
}

static int choose(const struct spinet_raid *raid, const char *const *spares, size_t count,
		  struct recruits *recruits)
{
	const struct spin_raid_label *label = &raid->label;
	int error = 0;

	memcpy(recruits->holders, label->holders, sizeof(recruits->holders));
	recruits->places = label->rebuilding ? 0 : failed_members(label);
	if (count)
		error = place_spares(raid, spares, count, recruits);

	const bool has_witness = label->shape.present >> WITNESS;
	struct spin_raid_holder *witness = &recruits->holders[WITNESS];

	if (!error && (!has_witness || raid->witness))
		error = holder_for_witness(
			raid->witness, &label->holders[first_bit(label->shape.present)], witness);
	if (!has_witness || !holder_is_at(witness, &label->holders[WITNESS]))
		recruits->places |= 1U << WITNESS;
	return error;
}

/* In a session, which it ends. */
static int admit(struct spinet_raid *raid, const struct recruits *recruits)
{
	struct spin_raid_label *draft = &raid->draft;
	bool is_taken = draft->shape.present & recruits->places;

	/* A witness leaves in a session of its own, or it and its successor could each make a
	 * quorum. */
	if ((draft->shape.present & recruits->places) >> WITNESS) {
		draft->shape.present &= ALL_MEMBERS;
		return raid_unlock(raid);
	}
	each_bit(place, recruits->places & ALL_MEMBERS)
		is_taken |= places_at(draft->holders, draft->shape.present & ALL_MEMBERS,
				      &recruits->holders[place]) != 0;
	if (is_taken) {
		raid_unlock(raid);
		return spinet_fail(EBUSY, "another client has begun to rebuild %s", raid->name);
	}
	each_bit(place, recruits->places)
		draft->holders[place] = recruits->holders[place];

	const int error = raid_enlist(raid, recruits->places);

	if (error)
		return error;
	draft->rebuilding |= recruits->places & ALL_MEMBERS;
	draft->rebuilt = recruits->places & ALL_MEMBERS ? 0 : draft->rebuilt;
	return raid_unlock(raid);
}

static bool has_joined(const struct spinet_raid *raid, const struct recruits *recruits)
{
	bool all = true;

	each_bit(place, recruits->places)
		all &= raid->label.shape.present >> place & 1 &&
		       holder_is_at(&raid->label.holders[place], &recruits->holders[place]);
	return all;
}

static int recruit(struct spinet_raid *raid, const struct recruits *recruits)
{
	uint32_t provided;
	int error = raid_provide(raid, recruits->holders, recruits->places, &provided);

	while (!error && !has_joined(raid, recruits)) {
		error = raid_lock(raid);
		/* An attempt that seemed to fail may have been taken up by another client. */
		if (!error)
			error = has_joined(raid, recruits) ? raid_unlock(raid) :
							     admit(raid, recruits);
		if (error == AGAIN)
			error = raid_back_off(raid);
	}
	return error ? raid_take_back(raid, recruits->holders, provided, DISMISS_UNUSED, error) : 0;
}

/* Another client may be rebuilding too, or may have added a spare. */
static bool resume(struct spinet_raid *raid, struct sweep *sweep)
{
	sweep->next = MIN(raid->label.rebuilt, label_stripes(&raid->label));
	return raid->label.rebuilding;
}

static int fill_window(struct spinet_raid *raid, struct sweep *sweep, struct window *window)
{
	const struct spin_raid_label *label = &raid->label;
	const uint32_t end = window->first + window->rows;

	(void)sweep;
	for (uint32_t stripe = window->first; stripe < end; stripe++)
		window_want(raid, window, stripe,
			    code_sources(&label->shape, label_valid(label, stripe)), WHOLE_CHUNK);

	const int error = window_fetch(raid, window);

	for (uint32_t stripe = window->first; stripe < end && !error; stripe++) {
		each_bit(member, label->rebuilding) {
			const uint32_t position = spin_raid_position(&label->shape, stripe, member);

			window_compute(raid, window, stripe, label_valid(label, stripe), position,
				       WHOLE_CHUNK, window_chunk(raid, window, stripe, position));
			raid_store(raid, window, stripe, position);
		}
	}
	raid->draft.rebuilt = end;
	if (end == label_stripes(label))
		raid->draft.rebuilding = 0;
	return error ? error : raid_finish(raid);
}

int spinet_raid_rebuild(struct spinet_raid *raid, const char *const *spares, size_t count,
			const struct spinet_raid_sweep_options *options)
{
	struct sweep sweep = { .begin = resume, .step = fill_window };
	struct recruits recruits = { 0 };
	int error = options_copy(&sweep.options, options);

	raid_begin_call(raid);
	if (!error)
		error = raid_ready(raid);
	if (!error)
		error = choose(raid, spares, count, &recruits);

	const struct spin_raid_label former = raid->label;
	uint32_t left;

	if (!error)
		error = recruit(raid, &recruits);

	const uint32_t filled = raid->label.rebuilding | (recruits.places & ALL_MEMBERS);

	if (!error && resume(raid, &sweep))
		error = raid_sweep(raid, &sweep);
	if (error)
		return error;
	/* Last, because a host that has died takes seconds to be given up. */
	raid_dismiss(raid, former.holders, recruits.places, DISMISS_UNUSED, &left);

	const uint32_t lost = filled & ~label_voters(&raid->label);

	if (lost)
		return spinet_fail(EHOSTDOWN, "%s failed while %s was rebuilt onto it",
				   holder_name(&raid->label.holders[first_bit(lost)]).text,
				   raid->name);
	return (int)count_bits(filled);
}
