/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Labels: reading them from the holders, finding the newest, and who may decide on the next. */
#include <sodium.h>

#include "raid/client.h"

/* A label may be read while it is written. */
uint32_t label_checksum(const struct spin_raid_label *label)
{
	static const uint8_t key[crypto_shorthash_siphash24_KEYBYTES];
	uint64_t hash;

	crypto_shorthash_siphash24((uint8_t *)&hash, (const uint8_t *)label,
				   offsetof(struct spin_raid_label, checksum), key);
	return (uint32_t)hash;
}

bool label_is_sound(const struct spin_raid_label *label)
{
	const struct spin_raid_shape *shape = &label->shape;

	return label->checksum == label_checksum(label) && spin_raid_is_sound(shape) &&
	       shape->self < HOLDERS && !(shape->present & ~label_holders(label)) &&
	       !(label->rebuilding & ~(shape->present & ALL_MEMBERS)) &&
	       count_bits(label_voters(label) & ALL_MEMBERS) >= spin_raid_columns(shape) &&
	       label->bytes && label->bytes / spin_raid_columns(shape) <= SPINET_MAX_HEAP;
}

uint32_t label_stripes(const struct spin_raid_label *label)
{
	return (uint32_t)howmany(label->bytes, (uint64_t)spin_raid_columns(&label->shape) * CHUNK);
}

uint32_t label_holders(const struct spin_raid_label *label)
{
	return ((1U << label->shape.members) - 1) | 1U << WITNESS;
}

uint32_t label_voters(const struct spin_raid_label *label)
{
	return label->shape.present & ~label->rebuilding;
}

uint32_t label_valid(const struct spin_raid_label *label, uint32_t stripe)
{
	const uint32_t members =
		stripe < label->rebuilt ? label->shape.present : label_voters(label);
	uint32_t positions = 0;

	each_bit(member, members & ALL_MEMBERS)
		positions |= 1U << spin_raid_position(&label->shape, stripe, member);
	return positions;
}

void raid_meet(struct spinet_raid *raid, uint32_t place, const struct spin_raid_holder *who)
{
	if (memcmp(&raid->contacts[place].who, who, sizeof(*who)) != 0)
		raid->contacts[place] = (struct contact){ .who = *who };
}

/* Makes a label the client's, and forgets the holders that it has replaced. */
void raid_adopt(struct spinet_raid *raid, const struct spin_raid_label *label)
{
	raid->label = *label;
	raid->highest_epoch = MAX(raid->highest_epoch, label->shape.epoch);
	for (uint32_t i = 0; i < HOLDERS; i++)
		raid_meet(raid, i, &raid->label.holders[i]);
}

/* A label that is wrong in the same way twice, with no handler at work, is damaged instead. */
static bool is_torn(struct spinet_raid *raid, uint32_t holder)
{
	const struct spin_raid_head *head = head_of(raid, holder);
	const uint32_t mismatch = head->label.checksum ^ label_checksum(&head->label);
	const uint32_t before = raid->mismatches[holder];

	raid->mismatches[holder] = mismatch;
	return head->label.id && mismatch && (mismatch != before || head->gate & SPIN_RAID_INSIDE);
}

/* Each of the holders has then answered, is silent, or has no such memory. */
int raid_read_heads(struct spinet_raid *raid, uint32_t holders, uint32_t *answered)
{
	uint32_t outcomes[HOLDERS];
	int error = raid_connect(raid, holders);

	*answered = 0;
	if (error)
		return error;
	each_bit(holder, holders)
		raid_get(raid, holder, &raid->mailboxes[holder].front.head,
			 sizeof(struct spin_raid_head), 0, &outcomes[holder]);
	error = raid_finish(raid);
	if (error && error != AGAIN)
		return error;
	each_bit(holder, holders) {
		const uint32_t outcome = outcomes[holder];

		if (outcome == SPINET_OK && is_torn(raid, holder))
			return AGAIN;
		if (outcome == SPINET_OK)
			*answered |= 1U << holder;
		else if (!raid->contacts[holder].silence && outcome != SPINET_NO_REGION &&
			 outcome != SPINET_OUT_OF_BOUNDS && outcome != SPINET_NO_RIGHT)
			return AGAIN;
	}
	return 0;
}

/* Any peer can install a label, and an access under way relies on the array's shape. */
static bool is_of_array(const struct spinet_raid *raid, const struct spin_raid_label *label)
{
	const struct spin_raid_label *known = &raid->label;

	return label->id == known->id && label->bytes == known->bytes &&
	       label->shape.level == known->shape.level &&
	       label->shape.members == known->shape.members && label_is_sound(label);
}

/* Whether the holder whose own label this is, is present by the client's. */
bool raid_counts_on(const struct spinet_raid *raid, const struct spin_raid_label *own)
{
	const uint32_t self = own->shape.self;

	return is_of_array(raid, own) && raid->label.shape.present >> self & 1 &&
	       own->holders[self].joined == raid->label.holders[self].joined;
}

static bool adopt_newer(struct spinet_raid *raid, uint32_t answered)
{
	const struct spin_raid_label *newest = &raid->label;

	each_bit(holder, answered) {
		const struct spin_raid_label *label = &head_of(raid, holder)->label;

		if (is_of_array(raid, label) && label->shape.epoch > newest->shape.epoch)
			newest = label;
	}

	const bool has_others =
		newest->shape.present & ~raid->label.shape.present ||
		memcmp(newest->holders, raid->label.holders, sizeof(newest->holders)) != 0;

	raid_adopt(raid, newest);
	return has_others;
}

/* Brings the label up to date, and sets `reached`. It changes nothing at the holders. */
int raid_survey(struct spinet_raid *raid)
{
	struct spin_raid_label *label = &raid->label;
	uint32_t answered;

	raid_adopt(raid, label);
	do {
		const int error = raid_read_heads(raid, label->shape.present, &answered);

		if (error)
			return error;
	} while (adopt_newer(raid, answered));

	raid->reached = 0;
	each_bit(holder, answered & label->shape.present) {
		const struct spin_raid_head *head = head_of(raid, holder);

		if (head->label.shape.self != holder || !raid_counts_on(raid, &head->label))
			continue;
		raid->reached |= 1U << holder;
		raid->highest_epoch = MAX(raid->highest_epoch, head->gate >> SPIN_RAID_EPOCH_SHIFT);
		if (head->opened == label->shape.epoch)
			label->sure = label->possible = label_voters(label);
	}
	return 0;
}

static int fail_for_absent(const struct spinet_raid *raid, int error, const char *consequence)
{
	const struct spin_raid_label *label = &raid->label;
	const uint32_t all = label_holders(label) & (error == -EIO ? ALL_MEMBERS : UINT32_MAX);
	char list[HOLDERS * (sizeof(struct address_text) + 32)];
	int used = 0;

	list[0] = '\0';
	each_bit(holder, all & ~(raid->reached & label_voters(label)))
		used += snprintf(list + used, sizeof(list) - (size_t)used, "%s%s%s is %s",
				 used ? ", " : "", holder == WITNESS ? "the witness " : "",
				 holder_name(&label->holders[holder]).text,
				 raid_state_of(raid, holder));
	return spinet_fail(error, "%s %s: %s", raid->name, consequence, list);
}

/*
 * Any two sets that pass this share a holder, so the later learns what the earlier has decided.
 * Each has as many members as a stripe has columns. Where two of those could be apart, it must also
 * have the witness, or leave too few outside.
 */
int label_check_quorum(const struct spin_raid_label *label, uint32_t reached)
{
	const uint32_t needed = spin_raid_columns(&label->shape);
	const uint32_t votes = reached & label->sure;

	if (count_bits(reached & label_voters(label) & ALL_MEMBERS) < needed)
		return -EIO;
	if (count_bits(votes & ALL_MEMBERS) >= needed &&
	    (votes >> WITNESS || count_bits(label->possible & ALL_MEMBERS & ~votes) < needed))
		return 0;
	return -ENOLINK;
}

int raid_check_quorum(const struct spinet_raid *raid)
{
	const int error = label_check_quorum(&raid->label, raid->reached);

	if (error == -EIO)
		return fail_for_absent(raid, error, "has lost more members than its level bears");
	if (!error || raid->force)
		return 0;
	return fail_for_absent(raid, error,
			       "may have been written without the members that answer");
}
