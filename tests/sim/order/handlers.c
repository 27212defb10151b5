/* The calls that handlers/order.c makes. At any of them, the rest of the world may go on. */
#include <spinet/handler/abi.h>

#include "sim/order/group.h"

#define MOST_STALLED 2
#define MOST_NOTES   (ORDER_MEMBERS - 1)

/* It stands in for the frame. */
struct xdp_md {
	struct process *process;
	struct spin_arguments arguments;
	const uint8_t *segment;
	uint32_t segment_length;
	uint32_t note_count;
	struct {
		uint32_t rank;
		uint64_t tag;
	} notes[MOST_NOTES];
};

/* A member may give its view up at any time. Here an election then meets a handler at work. */
static uint64_t begin_stall(struct process *process)
{
	if (one_in(20) && process_is_awake(process)) {
		election_give_up(&process->member);
		return between(0, SILENCE / 4);
	}
	return one_in(50) ? between(0, 3 * SILENCE) : up_to(4 * group.delay);
}

static void begin_call(struct process *process)
{
	static uint32_t stalled;

	take_step();
	if (stalled == MOST_STALLED || !strikes(stall))
		return;
	stalled++;
	agenda_run(now + begin_stall(process));
	stalled--;
}

static uint8_t *reach(const struct xdp_md *run, uint32_t region, uint64_t offset, uint64_t length)
{
	begin_call(run->process);
	demand(region == ORDER_REGION && offset + length <= member_region_size(&group.settings),
	       "a handler reaches outside its region");
	return run->process->heap + offset;
}

int spin_call_read(struct xdp_md *frame, uint32_t region, uint64_t offset, uint32_t size)
{
	memcpy(frame->arguments.object_bytes, reach(frame, region, offset, size), size);
	return SPIN_SUCCESS;
}

int spin_call_write(struct xdp_md *frame, uint32_t region, uint64_t offset, uint32_t size)
{
	memcpy(reach(frame, region, offset, size), frame->arguments.object_bytes, size);
	return SPIN_SUCCESS;
}

int spin_call_copy_out(struct xdp_md *frame, uint32_t region, uint64_t offset, uint32_t from,
		       uint32_t length)
{
	demand(from + length <= frame->segment_length, "a handler reads past its segment");
	memcpy(reach(frame, region, offset, length), frame->segment + from, length);
	return SPIN_SUCCESS;
}

uint64_t spin_call_atomic(struct xdp_md *frame, uint32_t region, uint64_t offset)
{
	const struct spinet_atomic *atomic = &frame->arguments.atomic;
	uint64_t *word = (uint64_t *)reach(frame, region, offset, sizeof(*word));
	const uint64_t old = *word;

	demand(atomic->operation == SPINET_ATOMIC_ADD || atomic->operation == SPINET_ATOMIC_OR,
	       "a handler uses an atomic that is not played here");
	*word = atomic->operation == SPINET_ATOMIC_ADD ? old + atomic->value : old | atomic->value;
	return old;
}

int spin_call_count(struct xdp_md *frame, uint32_t counter, uint64_t amount)
{
	begin_call(frame->process);
	demand(counter == ORDER_COUNTER && amount, "a handler's count would wake nobody");
	process_wake(frame->process);
	return SPIN_SUCCESS;
}

/* A host's address is its rank. */
int spin_call_send(struct xdp_md *frame)
{
	demand(frame->note_count < MOST_NOTES, "a handler sends more than it has declared");
	frame->notes[frame->note_count].rank = frame->arguments.intent.to.host[15];
	frame->notes[frame->note_count++].tag = frame->arguments.intent.tag;
	return SPIN_SUCCESS;
}

int spin_call_violation(struct xdp_md *frame)
{
	broken("a handler of n%u loops too long", frame->process->rank);
}

static struct spin_context context_of(struct xdp_md *run, struct arrival *arrival)
{
	run->process = arrival->process;
	run->segment_length = run->note_count = 0;
	return (struct spin_context){ .frame = run,
				      .arguments = &run->arguments,
				      .header = &arrival->header,
				      .message_state = &arrival->state };
}

/* They leave when the handler has returned. */
static void send_notes(const struct xdp_md *run)
{
	for (uint32_t i = 0; i < run->note_count; i++)
		transport_send_note(run->process, run->notes[i].rank, run->notes[i].tag);
}

int run_header_handler(struct arrival *arrival)
{
	struct xdp_md run;
	const struct spin_context context = context_of(&run, arrival);
	const int verdict = spin_header_handler(&context, &arrival->header);

	send_notes(&run);
	return verdict;
}

void run_payload_handler(struct arrival *arrival, const uint8_t *segment, uint64_t offset,
			 uint32_t length)
{
	struct xdp_md run;
	const struct spin_context context = context_of(&run, arrival);

	run.segment = segment;
	run.segment_length = length;
	spin_payload_handler(&context,
			     &(struct spin_payload){ .offset = offset, .length = length });
	demand(!run.note_count, "the payload handler sends, and has declared nothing");
}

void run_completion_handler(struct arrival *arrival, uint32_t status)
{
	struct xdp_md run;
	const struct spin_context context = context_of(&run, arrival);

	spin_completion_handler(&context, &(struct spin_completion){ .status = status });
	send_notes(&run);
}
