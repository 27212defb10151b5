#include "sim/letter.h"

#include "sim/pipeline.h"

#define MOST_LETTERS 2048

/* Handlers send no more of their own accord from here on. The directory still does. */
#define MANY_LETTERS 200

#define SEVERED                                                                             \
	(EXCUSE(SPINET_PEER_SILENT) | EXCUSE(SPINET_PEER_CLOSED) | EXCUSE(SPINET_ABORTED) | \
	 EXCUSE(SPINET_MISSED))

/* The event that would have told which receive it met has gone with the application. */
#define UNSEEN_RECEIVE (EXCUSE(SPINET_ABORTED) | EXCUSE(SPINET_TOO_LONG) | EXCUSE(SPINET_TOO_SHORT))

static struct letter letters[MOST_LETTERS];
static uint32_t letter_count;

void letters_begin(void)
{
	letter_count = 0;
}

bool letters_are_scarce(void)
{
	return letter_count >= MANY_LETTERS;
}

struct letter *letter_next(const struct letter *letter)
{
	const uint32_t next = letter ? letter->number + 1 : 0;

	return next < letter_count ? &letters[next] : NULL;
}

struct letter *letter_make(enum origin origin, struct party *from, struct party *to,
			   uint32_t length)
{
	struct letter *letter = &letters[letter_count];

	demand(letter_count < MOST_LETTERS, "the simulator has run out of letters");
	*letter = (struct letter){
		.number = letter_count++,
		.origin = origin,
		.from = from,
		.to = to,
		.root = letter,
		.length = length,
	};
	letter->tag = between(1, TAG_CLASSES) << 40 | letter->number;
	letter->bytes = letter->output = noise();
	return letter;
}

struct letter *letter_derive(struct letter *parent, enum origin origin, struct party *to,
			     bool is_twin)
{
	struct letter *letter =
		letter_make(origin, origin == FROM_BRANCH ? NULL : parent->to, to, parent->length);

	letter->parent = parent;
	letter->depth = parent->depth + 1;
	letter->bytes = letter->output = parent->output;
	letter->root = parent->root;
	letter->next_relative = letter->root->next_relative;
	letter->root->next_relative = letter;
	if (is_twin) {
		letter->tag = parent->tag;
		letter->twin = parent->twin;
		parent->twin = letter;
	}
	trace("m%u is m%u going on to %s", letter->number, parent->number, to->name);
	return letter;
}

struct letter *letter_find(uint64_t tag, const struct party *from, const struct party *to)
{
	struct letter *letter =
		(tag & TAG_NUMBER) < letter_count ? &letters[tag & TAG_NUMBER] : NULL;

	while (letter && (letter->tag != tag || letter->from != from || letter->to != to))
		letter = letter->twin;
	return letter;
}

bool letter_may_have_length(const struct letter *letter, uint64_t length)
{
	return length == letter->length ||
	       (length == SPIN_UNKNOWN_LENGTH && !letter->length && letter->origin == FROM_FORWARD);
}

/* ---- Causes ---- */

void letters_sever(const struct party *one, const struct party *other)
{
	EACH_LETTER(letter) {
		const struct party *from = letter->from;

		letter->is_severed |= (letter->to == one && (!from || from == other)) ||
				      (letter->to == other && (!from || from == one));
	}
	transfers_sever(one, other);
	pipeline.is_disturbed = true;
}

void letters_bereave(const struct party *party)
{
	EACH_LETTER(letter) {
		if (letter->from == party && letter->origin == FROM_APPLICATION)
			letter->is_orphaned |= !letter->delivered.has_come;
		if (letter->to == party && !letter->received.has_come)
			letter->excuses |= UNSEEN_RECEIVE;
		if (letter->to == party && letter->has_transfers)
			letter->excuses |= EXCUSE(SPINET_VIOLATION);
		letter->may_lack_event |= letter->to == party;
	}
}

void letters_forget(const struct node *node)
{
	EACH_LETTER(letter) {
		letter->is_forgotten |= letter->to->node == node && letter->is_opened;
		letter->is_severed |=
			letter->to->node == node || !letter->from || letter->from->node == node;
	}
}

/* What may go wrong with the transfer itself. It reaches every letter of a family. */
static uint32_t shared_excuses(const struct letter *letter)
{
	const uint32_t spreads = EXCUSE(SPINET_ABORTED) | EXCUSE(SPINET_MISSED);
	uint32_t excuses = letter->is_severed ? SEVERED : 0;

	if (letter->is_cancelled)
		excuses |= spreads | EXCUSE(SPINET_CANCELLED);
	if (letter->is_orphaned)
		excuses |= spreads;
	if (world.is_tight)
		excuses |= spreads | EXCUSE(SPINET_NO_RESOURCES);
	return excuses;
}

/* One host's own failure stops its forwards, but not the branches of a broadcast below it. */
static uint32_t excuses_of(const struct letter *letter)
{
	uint32_t excuses = letter->excuses;

	for (const struct letter *below = letter; below->parent; below = below->parent) {
		if (below->origin == FROM_FORWARD && below->parent->excuses)
			excuses |= EXCUSE(SPINET_ABORTED);
	}
	for (const struct letter *other = letter->root; other; other = other->next_relative) {
		excuses |= shared_excuses(other);
		/* It stops once all that its directory entry names have failed. */
		if (letter->to->target_count && other->excuses)
			excuses |= EXCUSE(SPINET_MISSED);
	}
	return excuses;
}

static uint32_t excuses_for_sender(const struct letter *letter)
{
	uint32_t excuses = excuses_of(letter);

	for (const struct letter *other = letter->next_relative; other;
	     other = other->next_relative)
		excuses |= other->excuses ? EXCUSE(SPINET_MISSED) : 0;
	return excuses;
}

/* ---- Promises ---- */

static bool has_handler(const struct letter *letter, enum handler_kind kind)
{
	return letter->is_active && (letter->traits.handlers >> kind & 1);
}

/* Why it cannot be said to have arrived, or NULL. */
static const char *shortfall(const struct letter *letter)
{
	if (!letter->is_opened)
		return "its header handler has not run";
	if (letter->is_doomed)
		return "a handler has refused or failed it";
	if (has_handler(letter, HANDLER_PAYLOAD) && letter->handled != letter->length)
		return "its payload handler has not seen every byte";
	if (has_handler(letter, HANDLER_COMPLETION) && !letter->completion.has_come)
		return "its completion handler has not run";
	if (letter->completion.status || letter->received.status)
		return "it failed at its receiver";
	if (letter->wants_receive && !letter->received.has_come && !letter->may_lack_event)
		return "no receive has had it";
	return NULL;
}

/* The host of a broadcast that a letter counts for. */
static uint32_t host_of(const struct letter *letter)
{
	while (letter->origin == FROM_FORWARD)
		letter = letter->parent;
	return letter->host;
}

void letter_check_delivery(struct letter *letter, const struct event *event)
{
	const uint64_t missed = event->status ? event->value : 0;

	demand(!event->status || missed, "m%u has failed, but no host has missed it",
	       letter->number);
	letter->delivered = (struct ending){ true, event->status };
	for (const struct letter *other = letter; other; other = other->next_relative) {
		demand(missed >> host_of(other) & 1 || other->is_void || !shortfall(other),
		       "m%u is called delivered to %s, as m%u, but %s", letter->number,
		       other->to->name, other->number, shortfall(other));
	}
}

static void check_cause(const struct letter *letter, const char *where, struct ending ending,
			uint32_t excuses)
{
	demand(!ending.status || (ending.status < 32 && (excuses & EXCUSE(ending.status))),
	       "m%u failed %s with status %u, which had no cause", letter->number, where,
	       ending.status);
}

static void check_end(const struct letter *letter)
{
	const uint32_t excuses = excuses_of(letter);
	const uint8_t status = letter->delivered.status;

	check_cause(letter, "in its completion", letter->completion, excuses);
	check_cause(letter, "in its receive", letter->received, excuses);
	check_cause(letter, "at its sender", letter->delivered, excuses_for_sender(letter));
	demand(excuses || letter->is_void || !shortfall(letter), "m%u had no cause to fail, but %s",
	       letter->number, shortfall(letter));
	demand(!status || status == SPINET_MISSED || letter->is_severed || shortfall(letter) ||
		       letter->may_lack_event || letter->has_forwards ||
		       (!letter->wants_receive && !has_handler(letter, HANDLER_COMPLETION)),
	       "m%u arrived, but its sender was told status %u", letter->number, status);
	demand(letter->completion.has_come || letter->is_forgotten ||
		       !has_handler(letter, HANDLER_COMPLETION),
	       "the completion handler of m%u never ran", letter->number);
	demand(!letter->events_due || letter->may_lack_event, "%u events of m%u never came",
	       letter->events_due, letter->number);
}

void letters_check_ends(void)
{
	EACH_LETTER(letter)
		check_end(letter);
}
