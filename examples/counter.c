/*
 * A replicated counter that hands out tickets. Every member applies the same requests in the same
 * order, so no ticket is given twice, whoever crashes. Each takes COUNT tickets, one at a time, and
 * prints them. It stays until the others have theirs, as they need a majority.
 *
 *	n0$ counter n0,n1,n2 3		and the same on n1 and n2
 */
#include <ctype.h>
#include <inttypes.h>
#include <spinet/spinet.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

struct request {
	uint64_t process; /* a member that restarts also receives its predecessor's requests */
	uint64_t is_done;
};

/* All of it follows from the sequence, so it is the same on every member. */
struct replica {
	uint64_t counter;
	uint64_t members;
	uint64_t done;
};

static void apply(struct replica *replica, const struct spinet_ordered_event *event)
{
	const struct request *request = event->data;

	if (event->kind == SPINET_ORDERED_CHANGE) {
		replica->members = event->members;
		replica->done &= ~event->joined;
	} else if (request->is_done) {
		replica->done |= 1ULL << event->rank;
	} else {
		replica->counter++;
	}
}

/* Returns when the replica has applied it, and all that came before it. */
static int submit(struct spinet_ordered *order, struct replica *replica, struct request request)
{
	struct spinet_ordered_event event;

	if (spinet_ordered_send(order, &request, sizeof(request)) < 0)
		return -1;
	do {
		if (spinet_ordered_receive(order, &event, SPINET_FOREVER) < 0)
			return -1;
		apply(replica, &event);
	} while (event.kind != SPINET_ORDERED_MESSAGE ||
		 ((const struct request *)event.data)->process != request.process);
	return 0;
}

static int take_tickets(struct spinet_ordered *order, uint64_t process, uint64_t count)
{
	struct replica replica = { 0 };
	struct spinet_ordered_event event;

	for (uint64_t taken = 0; taken < count; taken++) {
		if (submit(order, &replica, (struct request){ process, false }) < 0)
			return -1;
		printf("ticket %" PRIu64 "\n", replica.counter);
	}
	if (submit(order, &replica, (struct request){ process, true }) < 0)
		return -1;
	while (replica.members & ~replica.done) {
		if (spinet_ordered_receive(order, &event, SPINET_FOREVER) < 0)
			return -1;
		apply(&replica, &event);
	}
	printf("the counter is %" PRIu64 "\n", replica.counter);
	return 0;
}

int main(int count, char **arguments)
{
	struct spinet_hosts *hosts = NULL;
	struct spinet_ordered *order = NULL;
	char *end = NULL;
	const uint64_t tickets = count == 3 ? strtoull(arguments[2], &end, 10) : 0;
	uint64_t process = 0;
	int status = 0;

	if (!end || !isdigit((unsigned char)*arguments[2]) || *end) {
		fputs("counter: expected HOST,HOST,... COUNT\n", stderr);
		return 2;
	}
	if (getrandom(&process, sizeof(process), 0) < 0) {
		perror("counter");
		return 1;
	}
	if (spinet_hosts_parse(arguments[1], "counter", &hosts) < 0 ||
	    spinet_ordered_open(hosts, NULL, &order) < 0 ||
	    take_tickets(order, process, tickets) < 0) {
		fprintf(stderr, "counter: %s\n", spinet_error());
		status = 1;
	}
	spinet_ordered_close(order);
	spinet_hosts_free(hosts);
	return status;
}
