/* What a node promises to a message, and no more. Bytes are read from the sender as they travel. */
#include <inttypes.h>

#include "sim/order/group.h"

#define MOST_LETTERS  16384
#define MOST_SEGMENTS 64
#define RETRY	      (20 * MS)
#define GIVES_UP      (3000 * MS)

struct letter {
	struct letter *next;
	struct process *from;
	uint32_t to;
	uint32_t parcel;
	bool is_note; /* a handler's, whose end nobody hears of */
	bool is_deposited;
	bool has_failed;
	const uint8_t *bytes;
	uint64_t due;
	uint64_t sent_at;
	uint32_t epoch;
	uint64_t unsent;  /* a bit for each segment */
	uint32_t pending; /* segments that are not done */
	struct arrival arrival;
	uint8_t *receive;
};

static struct connection {
	struct letter *head;
	struct letter *tail;
	uint32_t epoch; /* all that was under way fails when it changes */
} connections[ORDER_MEMBERS][ORDER_MEMBERS];

static struct letter letters[MOST_LETTERS];
static struct letter *free_letters;
static uint32_t letters_used;

void transport_reset(void)
{
	for (uint32_t i = 0; i < letters_used; i++)
		free(letters[i].receive);
	letters_used = 0;
	free_letters = NULL;
	memset(connections, 0, sizeof(connections));
}

static struct connection *connection_of(const struct letter *letter)
{
	return &connections[letter->from->rank][letter->to];
}

static uint64_t some_delay(void)
{
	return strikes(long_delay) ? up_to(2 * SILENCE) : between(group.delay / 4, group.delay);
}

/* Says whether a packet must try again later. The letter may have failed instead. */
static bool is_held_up(struct letter *letter, bool has_receiver)
{
	struct connection *connection = connection_of(letter);
	const bool is_cut = now < group.cut_until[letter->from->rank][letter->to] || !has_receiver;

	if (letter->epoch == connection->epoch &&
	    ((is_cut && now - letter->sent_at > GIVES_UP) || strikes(broken_connection)))
		connection->epoch++;
	letter->has_failed |=
		letter->epoch != connection->epoch || (!letter->from->is_alive && one_in(2));
	return is_cut && !letter->has_failed;
}

static void report(void *subject)
{
	struct letter *letter = subject;
	struct process *from = letter->from;

	if (from->is_alive && !letter->is_note) {
		if (!process_is_awake(from) || now < group.cut_until[letter->to][from->rank]) {
			after(RETRY, report, letter);
			return;
		}
		member_sent(&from->member, letter->to, letter->parcel, !letter->has_failed);
		if (from->member.owed || from->member.own.step != STEP_RUNNING ||
		    from->member.outbox_sent != from->member.outbox_end)
			process_wake(from);
	}
	free(take_pointer(&letter->receive));
	letter->next = free_letters;
	free_letters = letter;
}

static void hand_over(struct letter *letter)
{
	struct process *to = letter->arrival.process;

	if (letter->arrival.header.tag == TAG_BULLETIN)
		demand(!member_hear(&to->member, (const struct bulletin *)letter->receive),
		       "a member of the list is taken for a stranger");
	else
		member_take_repeat(&to->member, letter->receive, letter->arrival.header.length);
	member_tend(&to->member, now);
	process_wake(to);
}

static void complete(void *subject)
{
	struct letter *letter = subject;
	struct process *to = letter->arrival.process;

	letter->has_failed |= !to->is_alive;
	if (letter->is_deposited && !letter->has_failed && !process_is_awake(to)) {
		at(to->paused_until, complete, letter);
		return;
	}
	if (letter->is_deposited && !letter->has_failed)
		hand_over(letter);
	else if (!letter->is_deposited && to->is_alive)
		run_completion_handler(&letter->arrival,
				       letter->has_failed ? SPINET_ABORTED : SPINET_OK);
	/* Its sender may never learn that it has arrived. */
	is_held_up(letter, true);
	after(some_delay(), report, letter);
}

static uint32_t any_of(uint64_t set)
{
	for (uint64_t skips = between(1, (uint64_t)__builtin_popcountll(set)); --skips;)
		set &= set - 1;
	return (uint32_t)__builtin_ctzll(set);
}

static uint32_t segment_size(const struct letter *letter)
{
	return letter->is_deposited ? (uint32_t)letter->arrival.header.length : group.segment;
}

static void carry_segment(void *subject)
{
	struct letter *letter = subject;

	if (is_held_up(letter, true)) {
		after(RETRY, carry_segment, letter);
		return;
	}

	const uint32_t index = any_of(letter->unsent);
	const uint64_t offset = (uint64_t)index * segment_size(letter);
	const uint32_t length =
		(uint32_t)MIN(letter->arrival.header.length - offset, segment_size(letter));
	uint8_t copy[length];

	letter->unsent &= ~(1ULL << index);
	letter->has_failed |= !letter->arrival.process->is_alive;
	memcpy(letter->is_deposited ? letter->receive : copy, letter->bytes + offset, length);
	if (!letter->has_failed && !letter->is_deposited)
		run_payload_handler(&letter->arrival, copy, offset, length);
	if (--letter->pending == 0)
		complete(letter);
}

static void open_letter(struct letter *letter)
{
	const uint64_t length = letter->arrival.header.length;

	letter->arrival.process = group.at_rank[letter->to];
	if (letter->arrival.header.tag & ORDER_OPEN)
		trace("n%u gets note %06" PRIx64 " of n%u", letter->to,
		      (uint64_t)(letter->arrival.header.tag & ORDER_NOTE), letter->from->rank);
	letter->is_deposited = run_header_handler(&letter->arrival) == SPIN_DEPOSIT;
	letter->receive = letter->is_deposited ? malloc(length) : NULL;
	letter->pending = length ? (uint32_t)howmany(length, segment_size(letter)) : 0;
	demand(letter->pending < MOST_SEGMENTS, "a message has too many segments");
	letter->unsent = (1ULL << letter->pending) - 1;
	for (uint32_t i = 0; i < letter->pending; i++)
		after(one_in(2) ? 0 : some_delay(), carry_segment, letter);
	if (!letter->pending)
		after(0, complete, letter);
}

static void open_next(void *subject)
{
	struct connection *connection = subject;
	struct letter *letter = connection->head;
	const struct process *to = group.at_rank[letter->to];

	if (is_held_up(letter, to && to->is_alive)) {
		after(RETRY, open_next, connection);
		return;
	}
	if (letter->has_failed)
		after(0, report, letter);
	else
		open_letter(letter);
	connection->head = letter->next;
	if (connection->head)
		at(connection->head->due, open_next, connection);
}

static void post(struct letter draft)
{
	struct connection *connection = connection_of(&draft);
	struct letter *letter = free_letters;

	take_step();
	demand(letter || letters_used < MOST_LETTERS, "messages pile up without bound");
	demand(draft.to != draft.from->rank && draft.to < group.settings.terms.count,
	       "n%u sends to n%u", draft.from->rank, draft.to);
	if (!draft.from->is_alive)
		return;
	letter = letter ? letter : &letters[letters_used++];
	free_letters = free_letters ? letter->next : NULL;
	*letter = draft;
	letter->sent_at = now;
	letter->due = now + some_delay();
	letter->epoch = connection->epoch;
	digest_add(letter->arrival.header.tag + letter->due);
	if (connection->head) {
		connection->tail->next = letter;
	} else {
		connection->head = letter;
		at(letter->due, open_next, connection);
	}
	connection->tail = letter;
}

bool transport_send(void *process, uint32_t rank, uint64_t tag, const void *bytes, uint32_t length,
		    uint32_t parcel)
{
	if (strikes(broken_connection))
		return false;
	post((struct letter){ .from = process,
			      .to = rank,
			      .parcel = parcel,
			      .bytes = bytes,
			      .arrival.header = { .length = length, .tag = tag } });
	return true;
}

void transport_send_note(struct process *process, uint32_t rank, uint64_t tag)
{
	post((struct letter){
		.from = process, .to = rank, .is_note = true, .arrival.header.tag = tag });
}
