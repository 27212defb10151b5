/*
 * Appends text to a log in another host's memory. Any number may do so at once, and the log's
 * owner does nothing. The region begins with two words: the bytes claimed, and the bytes written.
 *
 *	n1$ spinet expose log --size 1M &
 *	n0$ append n1/log 'some text'
 */
#include <inttypes.h>
#include <spinet/spinet.h>
#include <stdio.h>
#include <string.h>

enum {
	REGION = 0,
	CLAIMED_AT = 0,
	WRITTEN_AT = 8,
	TEXT_AT = 16,
	PUTS_DONE = 1, /* a counter */
};

static int fail(const char *reason)
{
	fprintf(stderr, "append: %s\n", reason);
	return 1;
}

/* Waits for an operation to end, or for the first failure of any. */
static int await(struct spinet_endpoint *endpoint, spinet_operation operation,
		 struct spinet_event *event)
{
	do {
		if (operation < 0 || spinet_wait(endpoint, event, 1, SPINET_FOREVER) < 0)
			return fail(spinet_error());
		if (event->status != SPINET_OK)
			return fail(spinet_status_text(event->status));
	} while (event->operation != operation);
	return 0;
}

static int append(struct spinet_endpoint *endpoint, spinet_peer log, const char *text, size_t size)
{
	SPINET_OPTIONS(spinet_send_options, counted, .counter = PUTS_DONE);
	SPINET_OPTIONS(spinet_send_options, afterwards, .trigger = PUTS_DONE, .threshold = 1);
	struct spinet_event event;

	if (await(endpoint, spinet_fetch_add(endpoint, log, size, REGION, CLAIMED_AT, NULL),
		  &event))
		return 1;

	const uint64_t offset = TEXT_AT + event.value;

	/* The node starts the second when the first has succeeded. */
	if (spinet_put(endpoint, log, text, size, REGION, offset, &counted) < 0)
		return fail(spinet_error());
	if (await(endpoint, spinet_fetch_add(endpoint, log, size, REGION, WRITTEN_AT, &afterwards),
		  &event))
		return 1;
	printf("%zu bytes at offset %" PRIu64 "\n", size, offset);
	return 0;
}

static int connect_and_append(struct spinet_endpoint *endpoint, const char *address,
			      const char *text)
{
	const size_t size = strlen(text);
	char *copy = spinet_alloc(endpoint, size + 1);
	spinet_peer log;

	if (!copy || spinet_connect(endpoint, address, &log) < 0)
		return fail(spinet_error());
	return append(endpoint, log, memcpy(copy, text, size + 1), size);
}

int main(int count, char **arguments)
{
	struct spinet_endpoint *endpoint;
	int status;

	if (count != 3)
		return fail("expected HOST/NAME TEXT");
	if (spinet_endpoint_open(NULL, &endpoint) < 0)
		return fail(spinet_error());
	status = connect_and_append(endpoint, arguments[1], arguments[2]);
	spinet_endpoint_close(endpoint);
	return status;
}
