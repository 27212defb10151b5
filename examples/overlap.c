/*
 * Receives a message while it counts primes. Whichever side starts first, the bytes move with no
 * help from this program: between primes it only reads its event queue, which is plain memory.
 *
 *	n0$ spinet send n1 FILE &
 *	n1$ overlap >COPY
 */
#include <inttypes.h>
#include <spinet/spinet.h>
#include <stdio.h>

#define LONGEST (32 << 20)

static int fail(const char *reason)
{
	fprintf(stderr, "overlap: %s\n", reason);
	return 1;
}

static bool is_prime(uint64_t number)
{
	for (uint64_t divisor = 2; divisor * divisor <= number; divisor++)
		if (number % divisor == 0)
			return false;
	return true;
}

static int receive_and_compute(struct spinet_endpoint *endpoint)
{
	SPINET_OPTIONS(spinet_receive_options, options, .ignore = SPINET_ANY_TAG);
	void *buffer = spinet_alloc(endpoint, LONGEST);
	struct spinet_event event = { 0 };
	uint64_t primes = 0;

	if (!buffer || spinet_receive(endpoint, buffer, LONGEST, &options) < 0)
		return fail(spinet_error());

	for (uint64_t number = 2; event.kind != SPINET_EVENT_RECEIVED; number++) {
		primes += is_prime(number);
		if (spinet_poll(endpoint, &event, 1) < 0)
			return fail(spinet_error());
	}

	if (event.status != SPINET_OK)
		return fail(spinet_status_text(event.status));
	if (fwrite(buffer, 1, event.length, stdout) != event.length || fflush(stdout) != 0)
		return fail("cannot write the message to standard output");
	fprintf(stderr, "received %" PRIu64 " bytes; primes found meanwhile: %" PRIu64 "\n",
		event.length, primes);
	return 0;
}

int main(void)
{
	SPINET_OPTIONS(spinet_endpoint_options, options, .name = "default", .heap_size = LONGEST);
	struct spinet_endpoint *endpoint;
	int status;

	if (spinet_endpoint_open(&options, &endpoint) < 0)
		return fail(spinet_error());
	status = receive_and_compute(endpoint);
	spinet_endpoint_close(endpoint);
	return status;
}
