/* A pipeline's stages. Their function checks what it is given, and emits or stores other bytes. */
#include <linux/bpf.h>

#include <spinet/handler.h>

#include "sim/pipeline.h"

struct pipeline pipeline;

static struct function_traits draw_traits(void)
{
	struct function_traits traits = {
		.state_size = { [STATE_MESSAGE] = sizeof(uint64_t) },
		.unit = (uint16_t)(one_in(4) ? ONE_OF(8, 100, 1000) : 1),
		.handlers = (1U << HANDLER_KINDS) - 1,
		.access = SPIN_ACCESS_CHANGE,
		.parameters_size = sizeof(uint64_t),
	};

	if (one_in(3))
		return traits;
	traits.emits = traits.in_order = true;
	traits.emits_per_byte = (uint8_t)ONE_OF(0, 1, 1, 2, SPIN_MAX_EMITTED_PER_BYTE);
	traits.emits_extra = (uint16_t)ONE_OF(0, 32, SPIN_MAX_EMITTED_EXTRA);
	traits.emits_extra += !traits.emits_extra && !traits.emits_per_byte;
	return traits;
}

void pipeline_draw(void)
{
	const uint32_t first = (uint32_t)between(0, world.node_count - 1);

	pipeline = (struct pipeline){
		.place_count = (uint32_t)between(1, world.node_count) + 1,
		.action = (uint16_t)ONE_OF(DIRECTORY_STORE, DIRECTORY_FORWARD, DIRECTORY_REPLY),
		.sink = &world.nodes[between(0, world.node_count - 1)].parties[0],
	};
	for (uint32_t i = 0; i < pipeline.place_count; i++)
		pipeline.places[i] = (struct place){
			.party = i ? &world.nodes[(first + i) % world.node_count].parties[1] : NULL,
			.has_function = !i || !one_in(4),
			.traits = draw_traits(),
		};
	if (pipeline.action == DIRECTORY_STORE)
		pipeline.sink = pipeline.places[pipeline.place_count - 1].party;
}

/* ---- The function. Its call parameter is its place, which its state keeps. ---- */

struct visit {
	struct parcel *parcel;
	uint32_t place;
	struct passage *passage;
	struct supply supply;
	const struct function_traits *traits;
};

static struct visit visit_at_hand(const struct spin_context *ctx)
{
	struct parcel *parcel = parcel_tagged(spin_header(ctx)->tag);
	const uint32_t place = (uint32_t)(*(const uint64_t *)ctx->message_state);

	demand(place < pipeline.place_count, "p%u comes with wrong parameters", parcel->number);

	const struct supply supply = parcel_supply(parcel, place);
	const uint64_t length = spin_header(ctx)->length;

	demand(length == SPIN_UNKNOWN_LENGTH || length == parcel->length || length == supply.length,
	       "place %u is told a wrong length of p%u", place, parcel->number);
	if (strikes(slow_handler))
		kernel_stall();
	return (struct visit){ parcel, place, &parcel->passages[place],
			       parcel_supply(parcel, place), &pipeline.places[place].traits };
}

static int maybe_fail(const struct spin_context *ctx, const struct visit *visit, uint32_t odds)
{
	if (visit->parcel->doomed_at < MOST_PLACES || !one_in(world.failures * odds))
		return SPIN_SUCCESS;
	trace("place %u fails p%u", visit->place, visit->parcel->number);
	visit->parcel->doomed_at = visit->place;
	return spin_fail(ctx, SPINET_BAD_DATA);
}

static int header_handler(const struct spin_context *ctx, const void *argument SPIN_UNUSED)
{
	demand(spin_call_has_parameters(ctx->frame) == 1 && !spin_header(ctx)->data_length,
	       "a stage's function has no parameters, or is shown the runtime's header data");
	memcpy(ctx->message_state, ctx->header_data + SPIN_CALL_PARAMETERS_AT, sizeof(uint64_t));

	const struct visit visit = visit_at_hand(ctx);

	demand(!visit.passage->is_opened, "p%u comes to place %u twice", visit.parcel->number,
	       visit.place);
	visit.passage->is_opened = true;
	return maybe_fail(ctx, &visit, 4);
}

/* In pieces, from each of the three sources. `in_payload` bytes of the segment are at hand. */
static void emit(const struct spin_context *ctx, const struct visit *visit, uint32_t in_payload)
{
	struct passage *passage = visit->passage;
	const uint64_t most =
		(uint64_t)visit->traits->emits_per_byte * in_payload + visit->traits->emits_extra;
	const uint64_t wanted = passage->appetite < 2 ? passage->appetite * most : up_to(most);
	const uint64_t end = MIN(passage->made + wanted, NOISE_SPAN);

	while (passage->made < end) {
		const uint32_t source =
			(uint32_t)ONE_OF(SPIN_FROM_WORK, SPIN_FROM_PAYLOAD, SPIN_FROM_OBJECT);
		uint8_t *const places[] = { ctx->work, ctx->payload, ctx->arguments->object_bytes };
		const uint32_t rooms[] = { SPIN_WORK_SIZE, in_payload, SPIN_MAX_OBJECT };
		const uint32_t length = (uint32_t)MIN(end - passage->made, rooms[source]);

		if (!length)
			continue;
		memcpy(places[source], passage->output + passage->made, length);
		passage->made += length;
		spin_call_emit(ctx->frame, source, 0, length);
	}
}

static int payload_handler(const struct spin_context *ctx, const void *argument)
{
	const struct spin_payload *payload = argument;
	const struct visit visit = visit_at_hand(ctx);
	const uint64_t end = payload->offset + payload->length;
	const uint32_t number = visit.parcel->number;

	demand(end <= visit.supply.length &&
		       memcmp(ctx->payload, visit.supply.bytes + payload->offset,
			      payload->length) == 0,
	       "place %u has wrong bytes of p%u at %lu", visit.place, number, payload->offset);
	demand(end == spin_header(ctx)->length ?
		       visit.supply.is_whole :
		       end < visit.supply.length || !visit.supply.is_whole,
	       "place %u is misled about the last segment of p%u", visit.place, number);
	demand(end == spin_header(ctx)->length || payload->length % visit.traits->unit == 0,
	       "p%u is cut across the unit of place %u", number, visit.place);
	demand(!visit.traits->in_order || payload->offset == visit.passage->seen,
	       "place %u has the segments of p%u out of order", visit.place, number);
	visit.passage->seen += payload->length;
	if (visit.traits->emits) {
		emit(ctx, &visit, payload->length);
	} else {
		memcpy(ctx->payload, visit.passage->output + payload->offset, payload->length);
		spin_deposit(ctx, payload->offset, 0, payload->length);
	}
	return maybe_fail(ctx, &visit, (uint32_t)(end / 256 + 4));
}

static int completion_handler(const struct spin_context *ctx, const void *argument)
{
	const struct spin_completion *completion = argument;
	const struct visit visit = visit_at_hand(ctx);

	trace("place %u completes p%u: status %u", visit.place, visit.parcel->number,
	      completion->status);
	if (completion->status)
		return SPIN_SUCCESS;
	demand(visit.supply.is_whole && visit.passage->seen == visit.supply.length &&
		       spin_header(ctx)->length == visit.supply.length,
	       "a part of p%u passes for the whole at place %u", visit.parcel->number, visit.place);
	if (visit.traits->emits)
		emit(ctx, &visit, 0);

	const int verdict = maybe_fail(ctx, &visit, 2);

	visit.passage->has_succeeded = verdict == SPIN_SUCCESS;
	return verdict;
}

/* ---- A node's part ---- */

static void load_function(struct node *node, const char *name, const struct place *place)
{
	const struct process_function function = {
		place->traits, { header_handler, payload_handler, completion_handler }
	};

	function_list(node, name, &function);
}

static void set_stage(uint32_t number)
{
	const struct place *place = &pipeline.places[number];
	const bool is_last = number + 1 == pipeline.place_count;
	struct node *node = place->party->node;
	struct directory_entry entry = { .action = is_last ? pipeline.action : DIRECTORY_FORWARD };

	if (entry.action == DIRECTORY_FORWARD)
		entry.targets[entry.count++] = address_of(is_last ? pipeline.sink : place[1].party);
	if (place->has_function) {
		load_function(node, "stage", place);
		entry.function = name_id("stage");
		entry.call.parameters_size = sizeof(uint64_t);
		entry.parameters[0] = number;
	}
	table_put(runtime_map(node->runtime, MAP_DIRECTORY), &number, &entry, BPF_ANY);
	node->state->endpoints[place->party->endpoint].stage = (uint16_t)(number + 1);
}

void pipeline_boot(struct node *node)
{
	load_function(node, "sending", &pipeline.places[0]);
	for (uint32_t i = 1; i < pipeline.place_count; i++) {
		if (pipeline.places[i].party->node == node)
			set_stage(i);
	}
}

static void end_change(void *subject)
{
	const struct node *node = subject;

	if (node->runtime)
		node->state->directory_edition = (node->state->directory_edition | 1) + 1;
}

void pipeline_change(void *subject)
{
	struct node *node = subject;

	if (!node->runtime)
		return;
	trace("n%u changes its directory", node->number);
	node->state->directory_edition |= 1;
	after(up_to(10 * MS), end_change, node);
}
