/*
 * The functions. Their handlers check what they are shown against the ledger, and then do something
 * at random, through the API alone. The library has the shipped ones, with the same checks.
 */
#include <linux/bpf.h>

#include <spinet/handler.h>

#include "sim/application.h"

#define DEEPEST_LETTER 3

/* handlers/, compiled with other names. */
process_handler rendezvous_header, broadcast_header, unpack_payload;
extern const struct spin_most broadcast_sends;

/* ---- Checks ---- */

static struct association *association_at_hand(void)
{
	return association_of(world.step.node, machine_connection()->handle);
}

static void check_header(const struct spin_context *ctx, const struct letter *letter)
{
	const struct spin_header *header = spin_header(ctx);

	demand(header->tag == letter->tag && letter_may_have_length(letter, header->length) &&
		       party_at(&header->source) == letter->from,
	       "a handler of m%u is shown another's header", letter->number);
	demand(!world.step.locks, "a handler of m%u runs under a lock", letter->number);
}

static void check_order(struct association *association, const struct letter *letter)
{
	demand(!association->is_in_header, "two header handlers of a connection run at once");
	/* What a killed application had begun may still come after its successor's messages. */
	if (letter->origin != FROM_APPLICATION || letter->is_orphaned)
		return;
	demand(machine_connection()->peer_handle == letter->connection,
	       "m%u arrives on another connection than its own", letter->number);
	demand(letter->number >= association->last_order, "m%u is opened after m%u", letter->number,
	       association->last_order);
	association->last_order = letter->number;
}

static struct letter *begin_header(const struct spin_context *ctx)
{
	const struct spin_header *header = spin_header(ctx);
	struct association *association = association_at_hand();
	struct letter *letter = letter_find(header->tag, association->peer, association->own);

	demand(letter && !letter->is_void, "%s is shown a message that nobody sent",
	       association->own->name);
	demand(!letter->is_opened, "the header handler of m%u runs twice", letter->number);
	demand(letter->is_relayed == letter->is_broadcast, "m%u has not met the function it named",
	       letter->number);
	demand(header->data_length == letter->data_length &&
		       (!letter->data_length ||
			memcmp(ctx->header_data, letter->data, letter->data_length) == 0),
	       "m%u has wrong header data", letter->number);
	check_header(ctx, letter);
	check_order(association, letter);
	letter->is_opened = association->is_in_header = true;
	letter->may_lack_event |= !letter->to->application;
	letter->running++;
	if (strikes(slow_handler))
		kernel_stall();
	return letter;
}

static int end_header(struct letter *letter, int verdict)
{
	trace("%s runs the header handler of m%u: verdict %d", letter->to->name, letter->number,
	      verdict);
	association_at_hand()->is_in_header = false;
	letter->running--;
	if (letter->wants_receive)
		receive_provide_soon(letter);
	return verdict;
}

/* A message's state holds its letter, and a function's its slot. */
static struct letter *letter_at_hand(const struct spin_context *ctx)
{
	struct letter *letter = *(struct letter **)ctx->message_state;

	demand(letter && letter->is_active, "a handler runs for a message that did not ask for it");
	demand(letter->function == *(const uint32_t *)ctx->attachment_state,
	       "m%u has not kept its function", letter->number);
	demand(!letter->completion.has_come, "a handler of m%u runs after its completion",
	       letter->number);
	check_header(ctx, letter);
	return letter;
}

static void check_cut(struct letter *letter, const struct spin_payload *payload)
{
	const uint64_t end = payload->offset + payload->length;

	demand(payload->length && end <= letter->length, "m%u has a segment beyond its end",
	       letter->number);
	if (end == letter->length)
		return;
	if (!letter->segment_size)
		letter->segment_size = payload->length;
	demand(payload->length == letter->segment_size && payload->offset % payload->length == 0,
	       "m%u is cut in two ways", letter->number);
	demand(payload->length % letter->traits.unit == 0, "m%u is cut at %u, across a unit of %u",
	       letter->number, payload->length, letter->traits.unit);
}

static void check_segment(const struct spin_context *ctx, struct letter *letter,
			  const struct spin_payload *payload)
{
	const uint64_t bit = payload->offset / WIRE_MIN_SEGMENT;

	check_cut(letter, payload);
	demand(!(letter->seen[bit / 64] >> bit % 64 & 1),
	       "the payload handler of m%u runs twice for offset %lu", letter->number,
	       payload->offset);
	demand(!letter->traits.in_order || (payload->offset == letter->handled && !letter->running),
	       "the segments of m%u are out of order", letter->number);
	demand(!letter->traits.access ||
		       memcmp(ctx->payload, letter->bytes + payload->offset, payload->length) == 0,
	       "m%u has wrong bytes at offset %lu", letter->number, payload->offset);
	demand(!letter->received.has_come, "a payload handler of m%u runs after its RECEIVED",
	       letter->number);
	letter->seen[bit / 64] |= 1ULL << bit % 64;
	letter->handled += payload->length;
}

/* ---- What handlers do ---- */

static struct party *choose_peer(const struct letter *letter)
{
	return one_in(2) ? letter->from :
			   &world.nodes[between(0, world.node_count - 1)].parties[between(0, 1)];
}

static struct letter *send_object(const struct spin_context *ctx, const struct letter *cause,
				  struct party *peer, const struct spin_address *to)
{
	struct letter *letter =
		letter_make(FROM_HANDLER, cause->to, peer, (uint32_t)between(0, SPIN_MAX_OBJECT));

	trace("%s sends m%u to %s from a handler", cause->to->name, letter->number, peer->name);
	letter->depth = cause->depth + 1;
	letter->is_severed = cause->is_severed;
	memcpy(ctx->arguments->object_bytes, letter->bytes, letter->length);
	spin_send_object(ctx, to, letter->tag, letter->length);
	return letter;
}

/* Makes at most one send. Returns its letter, if it has one. */
static struct letter *send_something(const struct spin_context *ctx, struct letter *letter,
				     enum handler_kind kind, bool may_transfer)
{
	if (!letter->traits.sends[kind] || letter->depth >= DEEPEST_LETTER || letters_are_scarce())
		return NULL;

	struct party *peer = choose_peer(letter);
	const struct spin_address address = address_of(peer);
	const struct spin_address *to = peer == letter->from ? SPIN_SENDER : &address;
	const bool puts = one_in(2);
	struct spin_transfer transfer;

	if (kind == HANDLER_HEADER && one_in(2)) {
		struct letter *forward = letter_derive(letter, FROM_FORWARD, peer, false);

		letter->has_forwards = true;
		spin_forward(ctx, to, forward->tag);
		return forward;
	}
	if (!may_transfer || letter->is_severed ||
	    !transfer_plan(letter->to, peer, puts, &transfer))
		return send_object(ctx, letter, peer, to);
	(puts ? spin_put : spin_get)(ctx, to, &transfer);
	/* If the application dies before the intent is carried out, its region has gone. */
	letter->has_transfers = true;
	return NULL;
}

/* Sends, posts and fails, by chance and as far as the function has declared. */
static int act(const struct spin_context *ctx, struct letter *letter, enum handler_kind kind,
	       uint32_t odds)
{
	const bool violates = one_in(world.failures * odds);
	struct letter *sent =
		one_in(2 * odds) ? send_something(ctx, letter, kind, !violates) : NULL;

	if (letter->traits.events[kind] && one_in(odds > 1 ? 4 : 1)) {
		spin_post_event(ctx, letter->tag, letter->number);
		letter->events_due += !violates;
		letter->may_lack_event |= !letter->to->application;
	}
	if (violates) {
		letter->excuses |= EXCUSE(SPINET_VIOLATION);
		letter->is_doomed = true;
		if (sent)
			sent->is_void = true;
		demand(spin_count(ctx, 0, 1) == SPIN_VIOLATION, "a wrong call is not refused");
	} else if (one_in(world.failures * odds)) {
		letter->excuses |= EXCUSE(SPINET_HANDLER_FAILED);
		letter->is_doomed = true;
		return SPIN_FAIL;
	}
	return SPIN_SUCCESS;
}

static int choose_verdict(const struct spin_context *ctx, struct letter *letter, int verdict)
{
	const bool is_directed = letter->to->target_count;

	if (verdict == SPIN_DROP) {
		letter->excuses |= EXCUSE(SPINET_REFUSED);
		letter->is_doomed = true;
	}
	if (verdict == SPIN_CONSUME)
		return verdict;
	letter->wants_receive = !is_directed && verdict != SPIN_DROP;
	if (one_in(2) || spin_match(ctx, letter->tag) || verdict == SPIN_PENDING ||
	    verdict == SPIN_DROP)
		return verdict;
	letter->excuses |= EXCUSE(SPINET_NO_RECEIVE);
	letter->is_doomed = true;
	return verdict;
}

static int draw_verdict(void)
{
	if (world.has_wild_party)
		return SPIN_PENDING;
	return one_in(30) ? SPIN_DROP :
			    (int)ONE_OF(SPIN_PROCESS_DATA, SPIN_PENDING, SPIN_PENDING, SPIN_PENDING,
					SPIN_DEPOSIT, SPIN_CONSUME);
}

static int header_handler(const struct spin_context *ctx, const void *argument SPIN_UNUSED)
{
	struct letter *letter = begin_header(ctx);
	struct letter **state = ctx->message_state;
	int verdict = draw_verdict();

	demand(!*state, "the state of m%u does not begin as zeros", letter->number);
	*state = letter;
	letter->function = *(const uint32_t *)ctx->attachment_state;
	letter->traits = world.step.node->state->slots[letter->function].traits;
	letter->is_active = verdict != SPIN_DROP && verdict != SPIN_DEPOSIT;
	if (letter->is_active && letter->traits.access == SPIN_ACCESS_CHANGE)
		letter->output = noise();
	verdict = choose_verdict(ctx, letter, verdict);
	if (act(ctx, letter, HANDLER_HEADER, 1) == SPIN_FAIL) {
		verdict = SPIN_FAIL;
		letter->is_active = false;
	}
	for (uint32_t i = 0; i < letter->to->target_count && verdict != SPIN_CONSUME; i++) {
		letter_derive(letter, FROM_FORWARD, letter->to->targets[i], true);
		letter->has_forwards = true;
	}
	letter->is_consumed = verdict == SPIN_CONSUME;
	return end_header(letter, verdict);
}

static int payload_handler(const struct spin_context *ctx, const void *argument)
{
	const struct spin_payload *payload = argument;
	struct letter *letter = letter_at_hand(ctx);
	const uint32_t odds = letter->length / 1024 + 2;

	check_segment(ctx, letter, payload);
	letter->running++;
	if (strikes(slow_handler))
		kernel_stall();
	if (letter->traits.access == SPIN_ACCESS_CHANGE)
		memcpy(ctx->payload, letter->output + payload->offset, payload->length);

	const bool drops = !letter->has_forwards && !letter->hole_length && one_in(8 * odds);

	if (drops) {
		letter->hole_offset = (uint32_t)payload->offset;
		letter->hole_length = payload->length;
	}
	/* A deposit fails if the heap has gone, and then the sends that follow are refused. */
	const bool is_sound =
		drops || letter->is_consumed ||
		spin_deposit(ctx, payload->offset, 0, payload->length) == SPIN_SUCCESS;
	const int verdict = is_sound ? act(ctx, letter, HANDLER_PAYLOAD, odds) : SPIN_SUCCESS;

	letter->running--;
	if (drops && verdict)
		letter->hole_length = 0;
	return drops && !verdict ? SPIN_DROP : verdict;
}

static int completion_handler(const struct spin_context *ctx, const void *argument)
{
	const struct spin_completion *completion = argument;
	struct letter *letter = letter_at_hand(ctx);
	const bool sees_payload = letter->traits.handlers >> HANDLER_PAYLOAD & 1;

	trace("%s runs the completion handler of m%u: status %u", letter->to->name, letter->number,
	      completion->status);
	demand(!letter->running, "m%u completes while another of its handlers runs",
	       letter->number);
	demand(completion->status || !letter->is_doomed, "m%u completes as if nothing had failed",
	       letter->number);
	demand(completion->status || ((!sees_payload || letter->handled == letter->length) &&
				      completion->dropped == letter->hole_length),
	       "m%u completes with %u of %u bytes handled, and %lu dropped", letter->number,
	       letter->handled, letter->length, completion->dropped);
	letter->completion = (struct ending){ true, (uint8_t)completion->status };
	letter->running++;
	if (strikes(slow_handler))
		kernel_stall();

	const int verdict = act(ctx, letter, HANDLER_COMPLETION, 1);

	letter->running--;
	return verdict;
}

static int watched_rendezvous(const struct spin_context *ctx, const void *argument)
{
	if (association_at_hand()->own->is_wild || world.has_pipeline)
		return rendezvous_header(ctx, argument);

	struct letter *letter = begin_header(ctx);

	letter->wants_receive = true;
	return end_header(letter, rendezvous_header(ctx, argument));
}

static int watched_broadcast(const struct spin_context *ctx, const void *argument)
{
	const struct association *association = association_at_hand();
	const uint64_t tag = spin_header(ctx)->tag;
	struct letter *letter = letter_find(tag, association->peer, association->own);

	/* Its hosts would be anything, and the simulator has no route to them. */
	if (association->own->is_wild)
		return SPIN_DEPOSIT;
	if (!letter)
		letter = letter_find(tag, NULL, association->own);
	demand(letter && letter->is_broadcast && !letter->is_relayed,
	       "%s gets a broadcast that is not for it, or gets it twice", association->own->name);
	letter->from = association->peer;
	letter->is_relayed = true;
	return broadcast_header(ctx, argument);
}

/* A receive's function with a header handler. It deposits. */
static int greeter_header(const struct spin_context *ctx, const void *argument SPIN_UNUSED)
{
	const struct association *association = association_at_hand();
	struct letter *letter =
		letter_find(spin_header(ctx)->tag, association->peer, association->own);

	if (association->own->is_wild)
		return SPIN_DEPOSIT;
	demand(letter && letter->is_opened && !letter->is_greeted && !letter->handled &&
		       !letter->completion.has_come,
	       "a receive's header handler runs twice, or out of order");
	if (strikes(slow_handler))
		kernel_stall();
	demand(!letter->handled, "a segment of m%u passes a header handler", letter->number);
	letter->is_greeted = true;
	return (int)ONE_OF(SPIN_DEPOSIT, SPIN_PROCESS_DATA);
}

/* ---- Loading ---- */

static uint16_t load(struct node *node, const struct process_function *function, struct slot view)
{
	const uint32_t slot = ++node->service.slot_count;

	demand(slot < MOST_SLOTS && runtime_load_function(node->runtime, slot, function,
							  (struct inheritance){ 0 }) == 0,
	       "the simulator cannot load a function");
	view.traits = function->traits;
	node->state->slots[slot] = view;
	node->service.slots[slot] = IN_USE;
	return (uint16_t)slot;
}

void function_list(struct node *node, const char *name, const struct process_function *function)
{
	node_list_function(node->state, name, 0, load(node, function, (struct slot){ 0 }));
}

static void list_shipped(struct node *node, const char *name, enum handler_kind kind,
			 process_handler *handler, uint32_t sends)
{
	struct process_function function = { .traits = { .unit = 1,
							 .handlers = (uint8_t)(1U << kind),
							 .sends = { (uint8_t)sends } } };

	function.handlers[kind] = handler;
	function_list(node, name, &function);
}

void shipped_list(struct node *node)
{
	list_shipped(node, "rendezvous", HANDLER_HEADER, watched_rendezvous, 0);
	node->state->default_slot = node->service.slot_count;
	list_shipped(node, "broadcast", HANDLER_HEADER, watched_broadcast, broadcast_sends.header);
	list_shipped(node, "unpack", HANDLER_PAYLOAD, unpack_payload, 0);
	list_shipped(node, "greeter", HANDLER_HEADER, greeter_header, 0);
}

static struct function_traits draw_traits(void)
{
	struct function_traits traits = {
		.state_size = { [STATE_MESSAGE] = sizeof(struct letter *),
				[STATE_ATTACHMENT] = sizeof(uint32_t) },
		.unit = (uint16_t)(one_in(4) ? ONE_OF(8, 24, 100, 600, 1000, 1024) : 1),
		.handlers = 1U << HANDLER_HEADER,
		.in_order = one_in(6),
	};

	if (!one_in(6)) {
		traits.handlers |= 1U << HANDLER_PAYLOAD;
		traits.access = (uint8_t)ONE_OF(SPIN_ACCESS_NONE, SPIN_ACCESS_READ,
						SPIN_ACCESS_READ, SPIN_ACCESS_CHANGE);
	}
	if (!one_in(6))
		traits.handlers |= 1U << HANDLER_COMPLETION;
	for (uint32_t kind = 0; kind < HANDLER_KINDS && !world.has_wild_party; kind++) {
		traits.sends[kind] = (traits.handlers >> kind & 1) && one_in(kind ? 4 : 2);
		traits.events[kind] = (traits.handlers >> kind & 1) && one_in(5);
	}
	return traits;
}

/* A party's entry of the directory, and its attachment, have the number of its endpoint. */
static void set_entry(const struct party *party)
{
	const uint32_t number = party->endpoint;
	struct directory_entry entry = {
		.action = party->recycles ? DIRECTORY_RECYCLE : DIRECTORY_FORWARD,
		.count = (uint16_t)party->target_count,
		.attachment = party->recycles ? party->targets[0]->endpoint : 0,
	};

	for (uint32_t i = 0; i < party->target_count; i++)
		entry.targets[i] = address_of(party->targets[i]);
	table_put(runtime_map(party->node->runtime, MAP_DIRECTORY), &number, &entry, BPF_ANY);
}

static uint16_t load_for(const struct party *party, const struct process_function *function)
{
	const struct slot view = { .directed = party->target_count > 0,
				   .entry = party->endpoint,
				   .attachment = party->endpoint };
	const uint32_t slot = load(party->node, function, view);
	struct table *state = runtime_state(party->node->runtime, slot, STATE_ATTACHMENT);

	trace("%s attaches slot %u: handlers %u, unit %u%s", party->name, slot,
	      function->traits.handlers, function->traits.unit,
	      function->traits.in_order ? ", in order" : "");
	if (state)
		*(uint32_t *)table_find(state, &(uint32_t){ 0 }) = slot;
	if (view.directed)
		set_entry(party);
	return (uint16_t)slot;
}

void function_attach(struct party *party, const struct process_function *function)
{
	struct node *node = party->node;

	if (party->slot) {
		node->service.slots[party->slot] = UNPUBLISHED;
		service_reclaim_soon(node);
	}
	party->slot = function ? load_for(party, function) : 0;
	node->state->attachments[party->endpoint] =
		party->slot ? party->slot : node->state->default_slot;
	for (uint32_t i = 1; i < MOST_CONNECTIONS; i++) {
		if (node->service.associations[i].own == party)
			node->state->connections[i].slot = party->slot;
	}
}

void function_attach_any(struct party *party)
{
	const struct process_function function = {
		draw_traits(), { header_handler, payload_handler, completion_handler }
	};
	const bool has_none =
		party->is_wild || world.has_pipeline || (!party->target_count && one_in(5));

	function_attach(party, has_none ? NULL : &function);
}
