/*
 * Ping-pong with a host where no application runs: a handler sends each message back.
 *
 *	n1# spinet attach pong echo --endpoint pong
 *	n0$ pingpong n1/pong
 */
#include <spinet/spinet.h>
#include <stdio.h>
#include <time.h>

#define TRIPS	   1000
#define TIMEOUT_NS 5000000000

static int fail(const char *reason)
{
	fprintf(stderr, "pingpong: %s\n", reason);
	return 1;
}

static double now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* The send ends in DELIVERED and the receive in RECEIVED, in either order. */
static int await_both(struct spinet_endpoint *endpoint)
{
	for (int unfinished = 2; unfinished > 0;) {
		struct spinet_event event;
		const int count = spinet_wait(endpoint, &event, 1, TIMEOUT_NS);

		if (count < 0)
			return fail(spinet_error());
		if (count == 0)
			return fail("no answer in 5 s; is `echo` attached to that endpoint?");
		if (event.status != SPINET_OK)
			return fail(spinet_status_text(event.status));
		if (event.kind == SPINET_EVENT_DELIVERED || event.kind == SPINET_EVENT_RECEIVED)
			unfinished--;
	}
	return 0;
}

static int play(struct spinet_endpoint *endpoint, const char *address)
{
	/* Handlers reach only the endpoint's heap, so buffers come from there. */
	uint64_t *ping = spinet_alloc(endpoint, sizeof(*ping));
	uint64_t *pong = spinet_alloc(endpoint, sizeof(*pong));
	spinet_peer peer;
	double start_us;

	if (!ping || !pong || spinet_connect(endpoint, address, &peer) < 0)
		return fail(spinet_error());

	start_us = now_us();
	for (*ping = 1; *ping <= TRIPS; ++*ping) {
		if (spinet_receive(endpoint, pong, sizeof(*pong), NULL) < 0 ||
		    spinet_send(endpoint, peer, ping, sizeof(*ping), NULL) < 0)
			return fail(spinet_error());
		if (await_both(endpoint) != 0)
			return 1;
		if (*pong != *ping)
			return fail("the answer is not what was sent");
	}
	printf("%d round trips, %.1f us each\n", TRIPS, (now_us() - start_us) / TRIPS);
	return 0;
}

int main(int argc, char **argv)
{
	struct spinet_endpoint *endpoint;
	int status;

	if (argc != 2) {
		fprintf(stderr, "Usage: pingpong HOST/ENDPOINT\n");
		return 2;
	}
	if (spinet_endpoint_open(NULL, &endpoint) < 0)
		return fail(spinet_error());
	status = play(endpoint, argv[1]);
	spinet_endpoint_close(endpoint);
	return status;
}
