/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a survey has found, in words. */
#include "raid/client.h"

const char *raid_state_of(const struct spinet_raid *raid, uint32_t holder)
{
	if (!(raid->label.shape.present >> holder & 1))
		return "failed";
	if (!(raid->reached >> holder & 1))
		return raid->contacts[holder].silence ? "silent" : "lost";
	return raid->label.rebuilding >> holder & 1 ? "rebuilding" : "active";
}

static json_t *describe_holder(const struct spinet_raid *raid, uint32_t holder)
{
	const struct spin_raid_holder *who = &raid->label.holders[holder];

	return json_pack("{so ss ss}", "host", json_any_text(holder_name(who).text), "address",
			 holder_host(who).text, "state", raid_state_of(raid, holder));
}

static const char *state_of_array(const struct spinet_raid *raid, uint32_t working)
{
	const int quorum = raid_check_quorum(raid);

	if (quorum)
		return quorum == -EIO ? "failed" : "unsure";
	if (raid->label.rebuilding & raid->reached)
		return "rebuilding";
	return working < raid->label.shape.members ? "degraded" : "healthy";
}

/* The members whose host's loss the level bears, but the quorum does not. */
static json_t *list_indispensable(const struct spinet_raid *raid)
{
	const struct spin_raid_label *label = &raid->label;
	const bool has_quorum = label_check_quorum(label, raid->reached) == 0;
	json_t *hosts = json_array();

	each_bit(member, has_quorum ? raid->reached & ALL_MEMBERS : 0) {
		const struct spin_raid_holder *who = &label->holders[member];
		const uint32_t gone =
			1U << member | (uint32_t)holder_is_at(who, &label->holders[WITNESS])
					       << WITNESS;

		if (label_check_quorum(label, raid->reached & ~gone) == -ENOLINK)
			json_array_append_new(hosts, json_any_text(holder_name(who).text));
	}
	return hosts;
}

int spinet_raid_status(struct spinet_raid *raid, char **report)
{
	const struct spin_raid_label *label = &raid->label;
	int error;

	raid_begin_call(raid);
	while ((error = raid_survey(raid)) == AGAIN && !(error = raid_back_off(raid)))
		;
	raid->is_current = false;
	if (error)
		return error;

	const uint32_t columns = spin_raid_columns(&label->shape);
	const uint32_t working = count_bits(raid->reached & label_voters(label) & ALL_MEMBERS);
	const uint64_t rebuilt = MIN((uint64_t)label->rebuilt * columns * CHUNK, label->bytes);
	const char level[] = { (char)('0' + label->shape.level), '\0' };
	json_t *members = json_array();

	for (uint32_t i = 0; i < label->shape.members; i++)
		json_array_append_new(members, describe_holder(raid, i));

	AUTO_JSON json_t *whole = json_pack(
		"{ss ss sI sI ss sI so so so so}", "name", raid->name, "level",
		label->shape.level == SPINET_RAID_MIRROR ? "mirror" : level, "bytes",
		(json_int_t)label->bytes, "chunk_bytes", (json_int_t)CHUNK, "state",
		state_of_array(raid, working), "redundancy",
		(json_int_t)(MAX(working, columns) - columns), "rebuilt_bytes",
		label->rebuilding & raid->reached ? json_integer((json_int_t)rebuilt) : json_null(),
		"members", members, "witness", describe_holder(raid, WITNESS), "unsure_without",
		list_indispensable(raid));

	*report = json_dumps(whole, 0);
	return *report ? 0 : spinet_fail(ENOMEM, "out of memory");
}
