/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Reading and writing, a window at a time. A piece is the part of an access that lies in one chunk.
 *
 * Bytes whose member is gone are worked out from the rest of their stripe, which must hold still
 * for that. It has if its lanes were idle before, and are unchanged afterwards. A client that keeps
 * failing so locks the array.
 */
#include <inttypes.h>

#include "raid/client.h"
#include "raid/code.h"

#define WRITES_UNDERWAY	  8U /* a node has 24 rings for all that it forwards */
#define LANE_PATIENCE_NS  (250 * MILLISECOND_NS)
#define HOPEFUL_ATTEMPTS  4U
#define MOST_FAULTY_TRIES 4U

struct piece {
	uint32_t stripe;
	uint32_t column;
	struct extent extent;
	uint64_t at;	  /* in the caller's buffer */
	uint32_t source;  /* the position that its bytes are read from, or worked out for */
	bool is_wanted;	  /* they are to be read */
	bool is_indirect; /* and the stripe must hold still */
	bool is_done;
	uint32_t outcome;
	uint64_t lane; /* its primary's word, when they were read */
};

struct access {
	struct window window;
	struct piece pieces[STRIP_CHUNKS];
	uint32_t count;
	uint64_t length;
	uint32_t spoiled; /* attempts to find its stripes still */
};

#define each_piece(piece, access)                       \
	for (struct piece * (piece) = (access)->pieces; \
	     (piece) < (access)->pieces + (access)->count; (piece)++)

static uint32_t length_of(const struct piece *piece)
{
	return piece->extent.to - piece->extent.from;
}

static uint8_t *bytes_of(const struct spinet_raid *raid, const struct access *access,
			 const struct piece *piece)
{
	return window_chunk(raid, &access->window, piece->stripe, piece->source) +
	       piece->extent.from;
}

/* Takes as much of an access as one window holds. */
static void cut(const struct spinet_raid *raid, struct access *access, uint64_t offset,
		uint64_t length)
{
	const uint32_t columns = spin_raid_columns(&raid->label.shape);
	struct window *window = &access->window;

	window->first = (uint32_t)(offset / CHUNK / columns);
	access->count = access->spoiled = 0;
	for (access->length = 0; access->length < length;) {
		const uint64_t chunk = (offset + access->length) / CHUNK;
		const uint32_t from = (uint32_t)((offset + access->length) % CHUNK);
		const struct piece piece = {
			.stripe = (uint32_t)(chunk / columns),
			.column = (uint32_t)(chunk % columns),
			.extent = { from, (uint32_t)MIN(from + length - access->length, CHUNK) },
			.at = access->length,
		};

		if (piece.stripe - window->first == raid_rows(raid))
			break;
		window->rows = piece.stripe - window->first + 1;
		access->pieces[access->count++] = piece;
		access->length += length_of(&piece);
	}
}

/* ---- Lanes ---- */

struct primary {
	uint32_t position;
	uint32_t member;
	uint32_t slot;
};

static struct primary primary_of(const struct spinet_raid *raid, uint32_t stripe, uint32_t column)
{
	const struct spin_raid_shape *shape = &raid->label.shape;
	const uint32_t position = first_bit(spin_raid_lane(shape, stripe, column));

	return (struct primary){ position, spin_raid_member(shape, stripe, position),
				 spin_raid_slot(shape, stripe, column, position) };
}

/* As the last survey found it. */
static uint64_t lane_word(const struct spinet_raid *raid, uint32_t stripe, uint32_t column)
{
	const struct primary primary = primary_of(raid, stripe, column);

	return head_of(raid, primary.member)->lanes[primary.slot];
}

/* The words of all the lanes through the stripes that must hold still. Says whether one is busy. */
static bool note_lanes(const struct spinet_raid *raid, struct access *access, uint64_t *words)
{
	const uint32_t columns = spin_raid_columns(&raid->label.shape);
	uint64_t all = 0;

	memset(words, 0, STRIP_CHUNKS * sizeof(*words));
	each_piece(piece, access) {
		uint64_t *row = words + (size_t)(piece->stripe - access->window.first) * columns;

		for (uint32_t column = 0; column < columns && piece->is_indirect; column++) {
			row[column] = lane_word(raid, piece->stripe, column);
			all |= row[column];
		}
		piece->lane = row[piece->column];
	}
	return all & SPIN_RAID_BUSY;
}

/* ---- Reading ---- */

/* Of copies, the last has only what all the others have. */
static void plan_read(const struct spinet_raid *raid, struct window *window, struct piece *piece)
{
	const struct spin_raid_shape *shape = &raid->label.shape;
	const uint32_t valid = label_valid(&raid->label, piece->stripe);

	piece->source = shape->level == SPINET_RAID_MIRROR ? 31 - (uint32_t)__builtin_clz(valid) :
							     piece->column;
	piece->is_indirect |= !(valid >> piece->source & 1);
	window_want(raid, window, piece->stripe,
		    valid >> piece->source & 1 ? 1U << piece->source : code_sources(shape, valid),
		    piece->extent);
}

/*
 * A member that was cut off does not know it. But the label was still the newest if its epoch is
 * open at those that were read, and at so many that no quorum lies outside them.
 */
static int confirm_epoch(struct spinet_raid *raid, const struct window *window)
{
	const struct spin_raid_shape *shape = &raid->label.shape;
	const uint32_t voters = label_voters(&raid->label) & ALL_MEMBERS;
	uint32_t asked = 0;

	for (uint32_t member = 0; member < shape->members; member++) {
		for (uint32_t row = 0; row < window->rows; row++)
			asked |= (uint32_t)(window->wanted[member][row].to > 0) << member;
	}
	while (count_bits(voters & ~asked) >= spin_raid_columns(shape))
		asked |= 1U << first_bit(voters & ~asked);
	each_bit(member, asked)
		raid_get(raid, member, &raid->mailboxes[member].gate, sizeof(uint64_t), 0, NULL);

	const int error = raid_finish(raid);

	each_bit(member, error ? 0 : asked)
		raid->is_current &=
			gate_of(raid->mailboxes[member].gate) == open_gate(shape->epoch);
	return error || raid->is_current ? error : AGAIN;
}

static int fetch_hopefully(struct spinet_raid *raid, struct access *access)
{
	const uint64_t epoch = raid->label.shape.epoch;
	uint64_t before[STRIP_CHUNKS];
	uint64_t after[STRIP_CHUNKS];
	int error = raid_ready(raid);

	access->spoiled++;
	if (!error && (raid->label.shape.epoch != epoch || note_lanes(raid, access, before)))
		error = AGAIN;
	if (!error)
		error = window_fetch(raid, &access->window);
	if (!error)
		error = raid_ready(raid);
	if (!error && (raid->label.shape.epoch != epoch || note_lanes(raid, access, after) ||
		       memcmp(before, after, sizeof(before)) != 0))
		error = AGAIN;
	return error;
}

/* Decides, by the label, what becomes of a piece. */
typedef void planner(const struct spinet_raid *raid, struct piece *piece);

/* Says whether a stripe must hold still. */
static bool plan(const struct spinet_raid *raid, struct access *access, planner *plan_piece)
{
	bool is_indirect = false;

	memset(access->window.wanted, 0, sizeof(access->window.wanted));
	each_piece(piece, access) {
		piece->is_wanted = piece->is_indirect = false;
		piece->lane = 0;
		if (!piece->is_done)
			plan_piece(raid, piece);
		if (piece->is_wanted)
			plan_read(raid, &access->window, piece);
		is_indirect |= piece->is_indirect;
	}
	return is_indirect;
}

static int fetch_locked(struct spinet_raid *raid, struct access *access, planner *plan_piece)
{
	int error = raid_lock(raid);

	if (error)
		return error;
	plan(raid, access, plan_piece);
	error = window_fetch(raid, &access->window);
	return error ? error : raid_unlock(raid);
}

/* Afterwards bytes_of() has the present bytes of each piece that the planner wants. */
static int fetch(struct spinet_raid *raid, struct access *access, planner *plan_piece)
{
	bool wants_any = false;
	int error = raid->is_current ? 0 : raid_ready(raid);

	if (error)
		return error;
	if (plan(raid, access, plan_piece)) {
		error = access->spoiled < HOPEFUL_ATTEMPTS ? fetch_hopefully(raid, access) :
							     fetch_locked(raid, access, plan_piece);
	} else {
		each_piece(piece, access)
			wants_any |= piece->is_wanted;
		error = wants_any ? window_fetch(raid, &access->window) : 0;
		if (wants_any && !error)
			error = confirm_epoch(raid, &access->window);
	}
	each_piece(piece, access) {
		const uint32_t valid =
			piece->is_indirect ? label_valid(&raid->label, piece->stripe) : 0;

		if (!error && piece->is_indirect && !(valid >> piece->source & 1))
			window_compute(raid, &access->window, piece->stripe, valid, piece->source,
				       piece->extent,
				       bytes_of(raid, access, piece) - piece->extent.from);
	}
	return error;
}

static void want_all(const struct spinet_raid *raid, struct piece *piece)
{
	(void)raid;
	piece->is_wanted = true;
}

static int read_window(struct spinet_raid *raid, struct access *access, uint8_t *buffer)
{
	int error;

	while ((error = fetch(raid, access, want_all)) == AGAIN) {
		error = raid_back_off(raid);
		if (error)
			return error;
	}
	if (error)
		return error;
	each_piece(piece, access)
		memcpy(buffer + piece->at, bytes_of(raid, access, piece), length_of(piece));
	return 0;
}

/* ---- Writing ---- */

/* A primary that lacks the old bytes cannot make the delta, so the client does. */
static void want_for_delta(const struct spinet_raid *raid, struct piece *piece)
{
	const struct spin_raid_shape *shape = &raid->label.shape;
	const uint32_t position = primary_of(raid, piece->stripe, piece->column).position;

	piece->source = piece->column;
	piece->is_wanted = piece->is_indirect =
		!(label_valid(&raid->label, piece->stripe) >> position & 1) ||
		(shape->level != SPINET_RAID_MIRROR && position != piece->column);
}

static void send_piece(struct spinet_raid *raid, const struct access *access, struct piece *piece,
		       const uint8_t *data)
{
	const struct primary primary = primary_of(raid, piece->stripe, piece->column);
	const struct spin_raid_request request = {
		.operation = piece->is_indirect ? SPIN_RAID_DELTA : SPIN_RAID_WRITE,
		.gate = open_gate(raid->label.shape.epoch),
		.offset = (uint64_t)piece->stripe * CHUNK + piece->extent.from,
		.column = (uint16_t)piece->column,
		.expected = piece->lane,
	};
	uint8_t *bytes = bytes_of(raid, access, piece);

	if (piece->is_indirect)
		code_xor(bytes, data + piece->at, length_of(piece));
	else
		memcpy(bytes, data + piece->at, length_of(piece));
	raid_drain_to(raid, WRITES_UNDERWAY - 1);
	raid_send(raid, primary.member, &request,
		  ++raid->serial << SPIN_RAID_SERIAL_SHIFT | primary.slot << 1 | SPIN_RAID_BUSY,
		  bytes, length_of(piece), &piece->outcome);
}

/* A refused piece has changed nothing. Any other that failed keeps its lane until a session. */
static int send_pieces(struct spinet_raid *raid, struct access *access, const uint8_t *data)
{
	each_piece(piece, access) {
		piece->outcome = SPINET_REFUSED;
		if (!piece->is_done && !raid->cause)
			send_piece(raid, access, piece, data);
	}

	int error = raid_finish(raid);

	each_piece(piece, access) {
		if (piece->outcome != SPINET_OK && piece->outcome != SPINET_REFUSED)
			raid->doubted = raid->label.shape.epoch;
		if (piece->outcome == SPINET_OK)
			raid->progressed_ns = 0;
		piece->is_done |= piece->outcome == SPINET_OK;
		error = error || piece->is_done ? error : AGAIN;
	}
	return error;
}

/* A lane that one write keeps busy for long has lost its client. */
static int await_lanes(struct spinet_raid *raid, struct access *access)
{
	int error = raid_back_off(raid);

	if (!error)
		error = raid_ready(raid);
	each_piece(piece, access) {
		const uint64_t word =
			error || piece->is_done ? 0 : lane_word(raid, piece->stripe, piece->column);

		if (!(word & SPIN_RAID_BUSY))
			continue;
		if (!raid_is_stuck_on(raid, &raid->busy, word, LANE_PATIENCE_NS))
			return 0;
		raid->doubted = raid->label.shape.epoch;
		return raid_ready(raid);
	}
	return error;
}

/* A connection between members that has outlived one of them fails once, and is then made anew. */
static bool is_lasting(uint32_t cause)
{
	return cause && cause != SPINET_PEER_CLOSED && cause != SPINET_ABORTED &&
	       cause != SPINET_UNLOADED;
}

static int write_window(struct spinet_raid *raid, struct access *access, const uint8_t *data)
{
	uint32_t faults = 0;

	for (;;) {
		const uint32_t present = raid->label.shape.present;
		int error = fetch(raid, access, want_for_delta);

		raid->cause = SPINET_OK;
		if (!error)
			error = send_pieces(raid, access, data);
		if (error != AGAIN)
			return error;

		const uint32_t cause = raid->cause;

		error = await_lanes(raid, access);
		if (error)
			return error;
		/* Every member answers this client, and still the write does not get through. */
		faults += is_lasting(cause) && present == raid->label.shape.present;
		if (faults == MOST_FAULTY_TRIES)
			return spinet_fail(
				ECOMM, "the members of %s cannot pass a write to one another: %s",
				raid->name, spinet_status_text(cause));
	}
}

/* ---- The calls ---- */

static int access_range(struct spinet_raid *raid, uint64_t offset, const uint8_t *data,
			uint8_t *buffer, uint64_t length)
{
	struct access access;
	int error = 0;

	if (offset > raid->label.bytes || length > raid->label.bytes - offset)
		return spinet_fail(
			ERANGE, "%" PRIu64 " bytes at %" PRIu64 " end beyond the %" PRIu64 " of %s",
			length, offset, raid->label.bytes, raid->name);
	if (length && !data && !buffer)
		return spinet_fail(EINVAL, "the buffer is NULL");
	raid_begin_call(raid);
	for (uint64_t done = 0; done < length && !error; done += access.length) {
		cut(raid, &access, offset + done, length - done);
		error = data ? write_window(raid, &access, data + done) :
			       read_window(raid, &access, buffer + done);
		raid_progress(raid);
	}
	return error;
}

int spinet_raid_write(struct spinet_raid *raid, uint64_t offset, const void *data, uint64_t length)
{
	return access_range(raid, offset, data, NULL, length);
}

int spinet_raid_read(struct spinet_raid *raid, uint64_t offset, void *buffer, uint64_t length)
{
	return access_range(raid, offset, NULL, buffer, length);
}
