/*
 * A job's host side: has handlers/keysearch.c try a range of DES keys, 64 at a time, and prints the
 * number of each that fits. It spreads the search over SECONDS, and sleeps in between.
 *
 *	$ spinet stage-in search handlers/keysearch.c --set plain=0x0123456789abcdef \
 *		--set cipher=0x85e813540f0ab405
 *	$ keysearch search 0x12695bc9b7b000 4096 1
 */
#include <inttypes.h>
#include <spinet/spinet.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define KEYS_A_MESSAGE 64

static int fail(const char *reason)
{
	fprintf(stderr, "keysearch: %s\n", reason);
	return 1;
}

/* The function's events come before the message's last one. */
static int try_keys(struct spinet_endpoint *endpoint, spinet_peer self, const char *function,
		    uint64_t first)
{
	SPINET_OPTIONS(spinet_send_options, options, .function = function, .tag = first);
	struct spinet_event event = { 0 };

	if (spinet_send(endpoint, self, NULL, 0, &options) < 0)
		return fail(spinet_error());
	while (event.kind != SPINET_EVENT_DELIVERED) {
		if (spinet_wait(endpoint, &event, 1, SPINET_FOREVER) < 0)
			return fail(spinet_error());
		if (event.status != SPINET_OK)
			return fail(spinet_status_text(event.status));
		if (event.kind == SPINET_EVENT_HANDLER)
			printf("%" PRIx64 "\n", event.value);
	}
	return 0;
}

static void sleep_until(const struct timespec *start, double seconds)
{
	const long long ns = start->tv_nsec + (long long)(seconds * 1e9);
	const struct timespec time = { start->tv_sec + ns / 1000000000, ns % 1000000000 };

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

static int search(struct spinet_endpoint *endpoint, const char *function, uint64_t first,
		  uint64_t count, double seconds)
{
	SPINET_OPTIONS(spinet_receive_options, all, .ignore = SPINET_ANY_TAG, .discard = true,
		       .persistent = true, .quiet = true);
	char address[64];
	struct timespec start;
	spinet_peer self;

	clock_gettime(CLOCK_MONOTONIC, &start);
	snprintf(address, sizeof(address), "127.0.0.1/%s", spinet_endpoint_name(endpoint));
	if (spinet_connect(endpoint, address, &self) < 0 ||
	    spinet_receive(endpoint, NULL, 0, &all) < 0)
		return fail(spinet_error());
	for (uint64_t done = 0; done < count; done += KEYS_A_MESSAGE) {
		if (try_keys(endpoint, self, function, first + done))
			return 1;
		sleep_until(&start, seconds * (double)(done + KEYS_A_MESSAGE) / (double)count);
	}
	return 0;
}

int main(int count, char **words)
{
	SPINET_OPTIONS(spinet_endpoint_options, options, .heap_size = 1);
	struct spinet_endpoint *endpoint;

	if (count != 5)
		return fail("usage: keysearch FUNCTION FIRST COUNT SECONDS") + 1;
	if (spinet_endpoint_open(&options, &endpoint) < 0)
		return fail(spinet_error());

	const int status = search(endpoint, words[1], strtoull(words[2], NULL, 0),
				  strtoull(words[3], NULL, 0), strtod(words[4], NULL));

	spinet_endpoint_close(endpoint);
	return status;
}
