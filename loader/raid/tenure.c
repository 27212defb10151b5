/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A holder's stay in an array: its host gives memory, it joins, and the memory is freed again. */
#include <pthread.h>

#include <spinet/hold.h>

#include "raid/client.h"

struct provision {
	const struct spinet_raid *raid;
	const struct spin_raid_holder *holder;
	bool is_witness;
	bool has_thread;
	pthread_t thread;
	int error;
	char reason[256];
};

static void *provide(void *argument)
{
	struct provision *provision = argument;
	const struct spinet_raid *raid = provision->raid;
	const uint64_t share = SPIN_RAID_DATA_AT + (uint64_t)label_stripes(&raid->label) * CHUNK;
	SPINET_OPTIONS(spinet_hold_options, options, .function = "raid",
		       .rights = SPINET_READ | SPINET_WRITE | SPINET_REMOTE_READ);

	provision->error = spinet_hold(
		holder_address(raid, provision->holder, provision->is_witness).text,
		provision->is_witness ? sizeof(struct spin_raid_head) : share, &options);
	snprintf(provision->reason, sizeof(provision->reason), "%s", spinet_error());
	return NULL;
}

/*
 * Has the hosts in these places hold memory, and says which do. What one has under the array's name
 * stays as it is. A GiB takes a second or two, so they are all asked at once.
 */
int raid_provide(const struct spinet_raid *raid, const struct spin_raid_holder *holders,
		 uint32_t places, uint32_t *provided)
{
	struct provision provisions[HOLDERS];

	each_bit(place, places) {
		struct provision *one = &provisions[place];

		*one = (struct provision){ raid, &holders[place], .is_witness = place == WITNESS };
		one->has_thread = pthread_create(&one->thread, NULL, provide, one) == 0;
		if (!one->has_thread)
			provide(one);
	}
	*provided = 0;
	each_bit(place, places) {
		if (provisions[place].has_thread)
			pthread_join(provisions[place].thread, NULL);
		*provided |= (uint32_t)!provisions[place].error << place;
	}
	if (*provided == places)
		return 0;

	const struct provision *failed = &provisions[first_bit(places & ~*provided)];

	return spinet_fail(
		failed->error, "%s cannot be %s of %s: %s%s", holder_name(failed->holder).text,
		failed->is_witness ? "the witness" : "a member", raid->name, failed->reason,
		failed->error == -EACCES ? "; run `spinet grant hold THIS-HOST` there" : "");
}

/*
 * In a session: makes these holders of the draft present. Their memory must be new, or have been
 * this array's.
 */
int raid_enlist(struct spinet_raid *raid, uint32_t holders)
{
	struct spin_raid_label *draft = &raid->draft;
	uint32_t answered;

	each_bit(holder, holders) {
		draft->holders[holder].joined = (uint32_t)raid->ballot;
		raid->contacts[holder] = (struct contact){ .who = draft->holders[holder] };
	}

	const int error = raid_read_heads(raid, holders, &answered);

	each_bit(holder, error ? 0 : holders) {
		const struct spin_raid_head *head = head_of(raid, holder);
		const struct address_text name = holder_name(&draft->holders[holder]);

		if (!(answered >> holder & 1))
			return spinet_fail(EHOSTDOWN, "%s failed as it joined %s", name.text,
					   raid->name);
		if (head->label.id && head->label.id != draft->id)
			return spinet_fail(EEXIST, "%s has another array named %s", name.text,
					   raid->name);
		raid->highest_epoch = MAX(raid->highest_epoch, head->gate >> SPIN_RAID_EPOCH_SHIFT);
		if (gate_of(head->gate) >= open_gate(raid->ballot))
			return AGAIN;
	}
	draft->shape.present |= holders;
	return error ? error : raid_freeze(raid, holders);
}

/* It goes by the holder's own label, because a host may have several addresses. */
static bool may_free(const struct spinet_raid *raid, const struct spin_raid_label *label,
		     enum dismissal whom)
{
	if (!label->id || label->id != raid->label.id)
		return !label->id;
	return whom == DISMISS_ANY ||
	       (label->shape.epoch <= raid->label.shape.epoch && !raid_counts_on(raid, label));
}

static int dismiss(struct spinet_raid *raid, uint32_t place, enum dismissal whom)
{
	uint32_t answered = 0;
	int error;

	while ((error = raid_read_heads(raid, 1U << place, &answered)) == AGAIN &&
	       !(error = raid_back_off(raid)))
		;
	if (error || !answered || !may_free(raid, &head_of(raid, place)->label, whom))
		return error;
	error = spinet_unhold(
		holder_address(raid, &raid->contacts[place].who, place == WITNESS).text);
	return error == -ENOENT ? 0 : error;
}

/*
 * Frees the memory of the hosts in these places, unless it is another array's. Returns the first
 * refusal, and sets `left` to those that may still have it.
 */
int raid_dismiss(struct spinet_raid *raid, const struct spin_raid_holder *holders, uint32_t places,
		 enum dismissal whom, uint32_t *left)
{
	AUTO_FREE char *reason = NULL;
	int refusal = 0;

	raid->is_current = false;
	raid_progress(raid);
	each_bit(place, places)
		raid_meet(raid, place, &holders[place]);
	raid_connect(raid, places); /* so that the silent ones are waited for together */
	*left = 0;
	each_bit(place, places) {
		const int error = dismiss(raid, place, whom);

		if (error && !refusal) {
			refusal = error;
			reason = strdup(spinet_error());
		}
		*left |= (uint32_t)(error || raid->contacts[place].silence) << place;
	}
	return refusal ? spinet_fail(refusal, "%s", reason ? reason : "out of memory") : 0;
}

/* After a failure, which it returns with its text: gives back what raid_provide() has got. */
int raid_take_back(struct spinet_raid *raid, const struct spin_raid_holder *holders,
		   uint32_t provided, enum dismissal whom, int error)
{
	AUTO_FREE char *reason = strdup(spinet_error());
	uint32_t left;

	raid_dismiss(raid, holders, provided, whom, &left);
	return spinet_fail(error, "%s", reason ? reason : "out of memory");
}
