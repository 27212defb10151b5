/* Puts and gets. Each has a counter and a range of the target region to itself. */
#include "sim/application.h"

#define MOST_TRANSFERS	 32
#define LONGEST_TRANSFER (32U << 10)
#define TARGET_STRIDE	 (LONGEST_TRANSFER + 2 * MARGIN)

enum {
	SOURCE_REGION,
	TARGET_REGION,
};

struct transfer {
	struct party *own; /* whose handler or application ordered it */
	struct party *peer;
	uint32_t deaths; /* of both, until then */
	const uint8_t *bytes;
	uint8_t *target;
	uint32_t length;
	bool is_severed;
	bool has_arrived;
};

static struct transfer transfers[MOST_TRANSFERS];
static uint32_t transfer_count;
static uint32_t unfinished;
static const uint8_t *source; /* what every application's source region holds */

void transfers_begin(void)
{
	transfer_count = unfinished = 0;
	source = noise();
}

void transfers_open_regions(struct application *application)
{
	struct region *regions = application->queues->regions;

	if (!world.has_transfers)
		return;
	regions[SOURCE_REGION] = (struct region){
		.address = application_allocate(application, LONGEST_TRANSFER),
		.size = LONGEST_TRANSFER,
		.rights = RIGHT_READ | RIGHT_REMOTE_READ,
	};
	regions[TARGET_REGION] = (struct region){
		.address = application_allocate(application, MOST_TRANSFERS * TARGET_STRIDE),
		.size = MOST_TRANSFERS * TARGET_STRIDE,
		.rights = RIGHT_WRITE | RIGHT_REMOTE_WRITE,
	};
	memcpy(application->memory + regions[SOURCE_REGION].address, source, LONGEST_TRANSFER);
}

bool transfer_plan(struct party *own, struct party *peer, bool puts, struct spin_transfer *plan)
{
	if (!world.has_transfers || transfer_count == MOST_TRANSFERS || !own->application ||
	    !peer->application)
		return false;

	const struct application *target = (puts ? peer : own)->application;
	const uint32_t length = (uint32_t)up_to(LONGEST_TRANSFER);
	const uint64_t from = between(0, LONGEST_TRANSFER - length);
	const uint64_t to = transfer_count * TARGET_STRIDE + MARGIN;
	struct transfer *transfer = &transfers[transfer_count++];

	*transfer = (struct transfer){
		.own = own,
		.peer = peer,
		.deaths = own->deaths + peer->deaths,
		.bytes = source + from,
		.target = target->memory + target->queues->regions[TARGET_REGION].address + to,
		.length = length,
	};
	*plan = (struct spin_transfer){
		.offset = puts ? from : to,
		.remote_offset = puts ? to : from,
		.length = length,
		.region = puts ? SOURCE_REGION : TARGET_REGION,
		.remote_region = puts ? TARGET_REGION : SOURCE_REGION,
		.counter = transfer_count,
	};
	trace("%s %s %s: transfer %u, %u bytes", own->name, puts ? "puts to" : "gets from",
	      peer->name, transfer_count, length);
	memset(transfer->target - MARGIN, CANARY, length + 2 * MARGIN);
	unfinished++;
	return true;
}

void transfers_sever(const struct party *one, const struct party *other)
{
	accesses_sever(one, other);
	for (struct transfer *transfer = transfers; transfer < transfers + transfer_count;
	     transfer++)
		transfer->is_severed |= (transfer->own == one && transfer->peer == other) ||
					(transfer->own == other && transfer->peer == one);
}

static bool has_its_applications(const struct transfer *transfer)
{
	return transfer->own->deaths + transfer->peer->deaths == transfer->deaths;
}

static uint64_t count_of(uint32_t number)
{
	return transfers[number].own->application->queues->counters[number + 1];
}

void transfers_watch(const struct node *node)
{
	for (uint32_t i = 0; unfinished && i < transfer_count; i++) {
		struct transfer *transfer = &transfers[i];

		if (transfer->has_arrived || transfer->own->node != node ||
		    !has_its_applications(transfer) || !count_of(i))
			continue;
		demand(memcmp(transfer->target, transfer->bytes, transfer->length) == 0,
		       "transfer %u is counted before its bytes are there", i + 1);
		memset(transfer->target, CANARY, transfer->length);
		transfer->has_arrived = true;
		unfinished--;
	}
}

void transfers_check_ends(void)
{
	for (uint32_t i = 0; i < transfer_count; i++) {
		const struct transfer *transfer = &transfers[i];

		demand(is_canary(transfer->target - MARGIN, MARGIN) &&
			       is_canary(transfer->target + transfer->length, MARGIN),
		       "bytes beside transfer %u have been written", i + 1);
		if (!has_its_applications(transfer))
			continue;
		demand(transfer->has_arrived || transfer->is_severed || world.is_tight,
		       "transfer %u had no cause to fail, but never arrived", i + 1);
		demand(!transfer->has_arrived ||
			       (count_of(i) == 1 && is_canary(transfer->target, transfer->length)),
		       "transfer %u has been counted or written twice", i + 1);
	}
}
