#include "bench/workloads/workload.h"

#include <sys/param.h>

#include "bench/content.h"
#include "bench/machine.h"

/* The messages of a connection that are under way at once. */
#define BATCH 250

static uint64_t buffer_size(const struct workload *workload)
{
	return MIN(workload->messages, BATCH) * workload->length;
}

struct side {
	const struct workload *workload;
	const struct lab *lab;
	uint32_t host;
	struct application *applications;
	uint32_t count;
};

static int open_side(void *argument)
{
	const struct side *side = argument;
	char name[16];

	for (uint32_t i = 0; i < side->count; i++) {
		snprintf(name, sizeof(name), "e%u", i);
		if (application_open_as(&side->applications[i], name, side->lab, side->host,
					buffer_size(side->workload)) < 0)
			return -1;
	}
	return 0;
}

/* Both sides at once, since a node spends most of that time waiting for the kernel. */
int workload_open(struct workload *workload, const struct lab *lab)
{
	struct side sources = { workload, lab, 0, workload->sources, workload->senders };
	struct side sinks = { workload, lab, 1, workload->sinks, workload->receivers };
	struct task helper = { .work = open_side, .argument = &sinks, .placement = ANY_CORE };
	int error;

	if (task_start(&helper) < 0)
		return -1;
	error = open_side(&sources);
	if (task_join(&helper) < 0 || error)
		return -1;
	for (uint32_t i = 0; i < workload->senders; i++)
		content_fill(workload->sources[i].buffer, buffer_size(workload));
	return 0;
}

void workload_close(struct workload *workload)
{
	for (size_t i = 0; i < WORKLOAD_MOST_ENDPOINTS; i++) {
		application_close(&workload->sources[i]);
		application_close(&workload->sinks[i]);
	}
}

static int move_batch(struct application *from, struct application *to, spinet_peer peer,
		      uint64_t length, uint64_t count)
{
	for (uint64_t at = 0; at < count * length; at += length)
		if (application_check(to,
				      spinet_receive(to->endpoint, to->buffer + at, length, NULL),
				      "post a receive") < 0 ||
		    application_check(
			    from,
			    spinet_send(from->endpoint, peer, from->buffer + at, length, NULL),
			    "send") < 0)
			return -1;
	for (uint64_t i = 0; i < count; i++)
		if (application_await(to, SPINET_EVENT_RECEIVED, WAIT_SLEEPING) < 0 ||
		    application_await(from, SPINET_EVENT_DELIVERED, WAIT_SLEEPING) < 0)
			return -1;
	return content_check_and_clear(to->buffer, from->buffer, count * length);
}

static int use_connection(const struct workload *workload, struct application *from,
			  struct application *to)
{
	spinet_peer peer;

	if (application_connect_to(from, to, &peer) < 0)
		return -1;
	for (uint64_t done = 0; done < workload->messages; done += BATCH)
		if (move_batch(from, to, peer, workload->length,
			       MIN(workload->messages - done, BATCH)) < 0)
			return -1;
	return 0;
}

int workload_run(struct workload *workload)
{
	for (uint32_t from = 0; from < workload->senders; from++)
		for (uint32_t to = 0; to < workload->receivers; to++)
			if (use_connection(workload, &workload->sources[from],
					   &workload->sinks[to]) < 0)
				return -1;
	return 0;
}
