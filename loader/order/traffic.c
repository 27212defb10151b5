/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The application's two ends of the normal path: sending batches, and taking accepted ones. */
#include "order/member.h"

#define HAS_BOTH (ORDER_HAS_NUMBER | ORDER_HAS_DATA)

/* Of a burst. The messages after them gather into one batch. */
#define SENT_AT_ONCE 2

/* Handlers change these words meanwhile. */
#define word_load(word)	       __atomic_load_n(&(word), __ATOMIC_SEQ_CST)
#define word_store(word, bits) __atomic_store_n(&(word), (bits), __ATOMIC_SEQ_CST)

static uint64_t tag_of(const struct view *view)
{
	return ORDER_OPEN | (view->origin + view->number) << ORDER_KEY_SHIFT;
}

static uint8_t *stage_at(const struct member *member, uint32_t rank, uint64_t position)
{
	return (uint8_t *)member->region + ORDER_STAGE_AT(&member->settings, rank) +
	       position % member->settings.window;
}

/* ---- Parcels ---- */

uint64_t parcel_size(const struct member_settings *settings)
{
	return sizeof(struct repeat) + settings->longest;
}

uint8_t *parcel_at(const struct member *member, uint32_t parcel)
{
	return member->parcel_bytes + parcel * parcel_size(&member->settings);
}

uint32_t parcel_take(struct member *member)
{
	uint32_t parcel = 0;

	while (member->parcels[parcel].sends)
		parcel++;
	member->parcels[parcel].ballot = member->own.ballot.number;
	return parcel;
}

void parcel_send(struct member *member, uint32_t parcel, uint32_t rank, uint64_t tag,
		 uint32_t length)
{
	member->peers[rank].in_flight++;
	member->parcels[parcel].sends++;
	if (!member->settings.send(member->settings.link, rank, tag, parcel_at(member, parcel),
				   length, parcel))
		member_sent(member, rank, parcel, false);
}

/* ---- The gate ---- */

void traffic_open(struct member *member)
{
	struct order_region *region = member->region;
	const struct view *view = &member->own.view;

	region->next_number = member->next_number = 0;
	region->roles = (struct order_roles){
		.self = member->settings.self,
		.sequencer = view->sequencer,
		.members = view->members & all_ranks(member),
		.holders = view->holders & all_ranks(member),
		.resilience = count_bits(view->holders) - 1,
		.window = member->settings.window,
		.longest = member->settings.longest,
	};
	memset(region->cursors, 0, sizeof(region->cursors));
	memset(region->numbers, 0, sizeof(region->numbers));
	member->sent = (struct amount){ 0 };
	each_bit(rank, all_ranks(member)) {
		memset(region->batches[rank], 0, sizeof(region->batches[rank]));
		member->peers[rank].taken = member->peers[rank].granted = member->sent;
		member->peers[rank].told = member->sent;
	}
	member->is_settled = false;
	__atomic_fetch_or(&region->gate, tag_of(view), __ATOMIC_SEQ_CST);
}

void traffic_shut(struct member *member)
{
	__atomic_fetch_and(&member->region->gate, ORDER_NOTE, __ATOMIC_SEQ_CST);
}

/* ---- Taking ---- */

/* Moves the batch with the next number to the history, if it is all there and has these flags. */
static bool take_next(struct member *member, uint64_t flags)
{
	uint64_t *number = &member->region->numbers[member->next_number % ORDER_SLOTS];
	const uint64_t entry = word_load(*number);
	const uint32_t sender = ORDER_SENDER_OF(entry);
	uint64_t *batch = &member->region->batches[sender][ORDER_BATCH_OF(entry)];
	struct amount *taken = &member->peers[sender].taken;

	if ((entry & flags) != flags || (word_load(*batch) & HAS_BOTH) != HAS_BOTH)
		return false;

	const uint64_t length = word_load(*batch) >> ORDER_COUNT_SHIFT;

	history_append(member, stage_at(member, sender, taken->bytes), length);
	word_store(*number, 0);
	word_store(*batch, 0);
	taken->batches++;
	taken->bytes += length;
	member->next_number++;
	return true;
}

static void take_accepted(struct member *member)
{
	while (take_next(member, ORDER_HAS_NUMBER | ORDER_IS_ACCEPTED))
		member->moved_at = member->now;
	history_agree(member);
}

/* Whatever this member has acknowledged may have been accepted, and delivered elsewhere. */
void traffic_settle(struct member *member)
{
	if (member->is_settled || word_load(member->region->gate))
		return;
	while (take_next(member, ORDER_HAS_NUMBER))
		;
	member->is_settled = true;
}

/* Credit is for the stage, the slots and the history at once. A slow reader holds it back. */
static void grant_credit(struct member *member)
{
	const struct amount whole = { ORDER_SLOTS / member->settings.terms.count,
				      member->settings.window };

	each_bit(rank, history_has_room(member) ? member->region->roles.members : 0) {
		struct peer *peer = &member->peers[rank];

		peer->granted.batches = peer->taken.batches + whole.batches;
		peer->granted.bytes = peer->taken.bytes + whole.bytes;
		if (peer->granted.batches - peer->told.batches >= whole.batches / 2 ||
		    peer->granted.bytes - peer->told.bytes >= whole.bytes / 2)
			member->owed |= others_of(member, RANK_BIT(rank));
	}
}

/* ---- Sending ---- */

/*
 * The bytes that the next batch may have. A peer that takes nothing stops the senders within a few
 * batches, so the sequencer's notes to a dead one tie up little.
 */
static uint64_t room_to_send(const struct member *member)
{
	const struct amount *sent = &member->sent;
	const struct peer *self = &member->peers[member->settings.self];
	uint64_t room = member->settings.longest;

	if (member->own.step != STEP_RUNNING ||
	    sent->batches - self->taken.batches >= MOST_IN_FLIGHT)
		return 0;
	each_bit(rank, member->region->roles.members) {
		const struct peer *peer = &member->peers[rank];
		const struct amount *credit = peer == self ? &self->granted : &peer->said.credit;

		if (said_by(member, rank)->view.number != member->own.view.number ||
		    peer->in_flight >= MOST_IN_FLIGHT || credit->batches <= sent->batches ||
		    credit->bytes <= sent->bytes)
			return 0;
		room = MIN(room, credit->bytes - sent->bytes);
	}
	return room;
}

/* Whole records. */
static uint32_t next_batch_length(const struct member *member)
{
	const uint64_t waiting = member->outbox_end - member->outbox_sent;
	const uint64_t room = waiting ? room_to_send(member) : 0;
	uint64_t length = waiting <= room ? waiting : 0;

	while (length < MIN(waiting, room)) {
		const uint64_t size =
			sizeof(struct record) +
			ring_record(&member->outbox, member->outbox_sent + length).length;

		if (length + size > room)
			break;
		length += size;
	}
	return (uint32_t)length;
}

/* Does for its own batch what the handlers do for another's, and returns its note. */
static uint64_t stage_own(struct member *member, const uint8_t *bytes, uint32_t length)
{
	struct order_region *region = member->region;
	const uint32_t self = member->settings.self;
	uint64_t entry = ORDER_MAKE_NOTE(0, self, member->sent.batches, 0);
	uint64_t *batch = &region->batches[self][ORDER_BATCH_OF(entry)];
	const uint64_t data = (uint64_t)length << ORDER_COUNT_SHIFT | ORDER_HAS_DATA;

	memcpy(stage_at(member, self, member->sent.bytes), bytes, length);
	if (self != region->roles.sequencer) {
		word_store(*batch, data);
		return ORDER_MAKE_NOTE(ORDER_DATA, 0, 0, 0) | entry;
	}
	entry |= __atomic_fetch_add(&region->next_number, 1, __ATOMIC_SEQ_CST) % ORDER_SLOTS;
	word_store(*batch, data | ORDER_HAS_NUMBER);
	word_store(region->numbers[ORDER_NUMBER_OF(entry)],
		   entry | ORDER_HAS_NUMBER | (region->roles.resilience ? 0 : ORDER_IS_ACCEPTED));
	return ORDER_MAKE_NOTE(ORDER_NUMBERED_DATA, 0, 0, 0) | entry;
}

static bool send_batch(struct member *member)
{
	const uint32_t length = next_batch_length(member);

	if (!length)
		return false;

	const uint32_t parcel = parcel_take(member);

	ring_get(&member->outbox, member->outbox_sent, parcel_at(member, parcel), length);

	const uint64_t note = stage_own(member, parcel_at(member, parcel), length);

	member->outbox_sent += length;
	member->sent.batches++;
	member->sent.bytes += length;
	each_bit(rank, others_of(member, member->own.view.members))
		parcel_send(member, parcel, rank, tag_of(&member->own.view) | note, length);
	return true;
}

bool member_send(struct member *member, const void *data, uint32_t length)
{
	const struct record record = { length, SPINET_ORDERED_MESSAGE, member->own.rank };

	if (member->outbox_end - member->outbox_head + sizeof(record) + length >
	    member->outbox.size)
		return false;
	member->outbox_end = ring_put_record(&member->outbox, member->outbox_end, &record, data);
	if (member->sent.batches - member->peers[member->own.rank].taken.batches < SENT_AT_ONCE)
		send_batch(member);
	return true;
}

void traffic_work(struct member *member)
{
	do {
		take_accepted(member);
		grant_credit(member);
	} while (send_batch(member));
}
