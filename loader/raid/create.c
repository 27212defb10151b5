/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Making and deleting arrays. */
#include <inttypes.h>
#include <sodium.h>

#include "raid/client.h"

#define MOST_SHARE (SPINET_MAX_HEAP - (4ULL << 20)) /* of a member, beside its journal */

/* It is random, so that no request to a deleted array passes a gate of its successor. */
#define FIRST_EPOCH_BITS 44

static int describe(struct spin_raid_label *label, enum spinet_raid_level level, uint64_t bytes,
		    const char *const *members, size_t count)
{
	const uint32_t fewest = level == SPINET_RAID_MIRROR ? 2 : (uint32_t)level - 2;

	if (level != SPINET_RAID_MIRROR && level != SPINET_RAID_5 && level != SPINET_RAID_6)
		return spinet_fail(EINVAL, "there is no level %d; choose 5, 6 or mirror", level);
	if (count < fewest || count > SPIN_RAID_MEMBERS)
		return spinet_fail(EINVAL, "this level takes %u to %u members, not %zu", fewest,
				   SPIN_RAID_MEMBERS, count);
	label->shape = (struct spin_raid_shape){ .version = SPIN_RAID_VERSION,
						 .level = (uint8_t)level,
						 .members = (uint8_t)count };
	label->bytes = bytes;

	const uint64_t most = MOST_SHARE * spin_raid_columns(&label->shape);

	if (!bytes || bytes > most)
		return spinet_fail(EINVAL,
				   "an array of these members has 1 to %" PRIu64
				   " bytes, not %" PRIu64,
				   most, bytes);
	for (size_t i = 0; i < count; i++) {
		const int error =
			holder_parse_beside(members[i], label->holders, &label->holders[i]);

		for (size_t earlier = 0; earlier < i && !error; earlier++) {
			if (holder_is_at(&label->holders[earlier], &label->holders[i]))
				return spinet_fail(
					EINVAL, "%s and %s are one host, and would fail together",
					members[earlier], members[i]);
		}
		if (error)
			return error;
	}
	return 0;
}

/* Zeros are their own parity. */
static int format(struct spinet_raid *raid, uint32_t holders)
{
	int error;

	do {
		raid->draft = raid->label;
		raid->draft.sure = holders;
		raid->ballot = ++raid->highest_epoch;
		error = raid_enlist(raid, holders);
		if (!error)
			error = raid_unlock(raid);
	} while (error == AGAIN && !(error = raid_back_off(raid)));
	return error;
}

static int establish(struct spinet_raid *raid)
{
	const uint32_t holders = label_holders(&raid->label);
	uint32_t provided;
	int error = raid_provide(raid, raid->label.holders, holders, &provided);

	if (!error)
		error = format(raid, holders);
	return error ? raid_take_back(raid, raid->label.holders, provided, DISMISS_ANY, error) : 0;
}

int spinet_raid_create(const char *name, enum spinet_raid_level level, uint64_t bytes,
		       const char *const *members, size_t count,
		       const struct spinet_raid_options *options)
{
	AUTO(spinet_raid_close) struct spinet_raid *raid = NULL;
	struct spin_raid_label label = { 0 };
	int error = describe(&label, level, bytes, members, count);

	if (!error)
		error = raid_new(name, options, &raid);
	if (!error)
		error = holder_for_witness(raid->witness, label.holders, &label.holders[WITNESS]);
	if (error)
		return error;
	error = raid_find(raid, options, false);
	if (error != -ENOENT)
		return error ? error : spinet_fail(EEXIST, "there is an array %s already", name);
	randombytes_buf(&label.id, sizeof(label.id));
	label.id |= 1;
	raid_adopt(raid, &label);
	raid->highest_epoch = label.id >> (64 - FIRST_EPOCH_BITS);
	return establish(raid);
}

int spinet_raid_delete(const char *name, const struct spinet_raid_options *options)
{
	AUTO(spinet_raid_close) struct spinet_raid *raid = NULL;
	char list[HOLDERS * (sizeof(struct address_text) + 2)];
	int error = raid_new(name, options, &raid);
	int used = 0;

	if (!error)
		error = raid_find(raid, options, true);
	if (error || !raid->label.id)
		return error;

	/* It may have been replaced since, and so be in no later label. */
	const struct spin_raid_label found = raid->label;

	while ((error = raid_survey(raid)) == AGAIN && !(error = raid_back_off(raid)))
		;
	if (error)
		return error;

	uint32_t left;

	raid_dismiss(raid, found.holders, 1U << found.shape.self, DISMISS_ANY, &left);
	error = raid_dismiss(raid, raid->label.holders, label_holders(&found), DISMISS_ANY, &left);
	each_bit(holder, left)
		used += snprintf(list + used, sizeof(list) - (size_t)used, "%s%s", used ? ", " : "",
				 holder_name(&raid->label.holders[holder]).text);
	if (error)
		return spinet_fail(error, "%s is still on %s: %s", name, list, spinet_error());
	if (left)
		spinet_fail(EHOSTDOWN, "%s may still be on %s, which did not answer", name, list);
	return (int)count_bits(left);
}
