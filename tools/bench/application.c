#include "bench/application.h"

#include "bench/machine.h"

#define HEAP_SLACK  MIB /* for datatypes and a broadcast's lists */
#define PATIENCE_NS (BENCH_PATIENCE_S * SECOND_NS)

int application_check(const struct application *application, int64_t result, const char *action)
{
	if (result < 0)
		return bench_fail("n%u: cannot %s: %s", application->host, action, spinet_error());
	return 0;
}

int application_open_as(struct application *application, const char *name, const struct lab *lab,
			uint32_t host, uint64_t size)
{
	SPINET_OPTIONS(spinet_endpoint_options, options, .name = name,
		       .heap_size = size + HEAP_SLACK);
	IN_HOST const int previous = lab_enter(lab, host);

	*application = (struct application){ .host = host };
	if (previous < 0)
		return previous;
	if (spinet_endpoint_open(&options, &application->endpoint) < 0)
		return application_check(application, -1, "open an endpoint");
	application->buffer = spinet_alloc(application->endpoint, size);
	if (!application->buffer)
		return application_check(application, -1, "allocate a buffer");
	memset(application->buffer, 0, size);
	return 0;
}

int application_open(struct application *application, const struct lab *lab, uint32_t host,
		     uint64_t size)
{
	return application_open_as(application, "default", lab, host, size);
}

void application_close(struct application *application)
{
	if (application->endpoint)
		spinet_endpoint_close(take_pointer(&application->endpoint));
}

int application_connect(struct application *application, uint32_t host, spinet_peer *peer)
{
	const struct lab_address address = lab_host_address(host);

	return application_check(application,
				 spinet_connect(application->endpoint, address.ipv4_text, peer),
				 "connect");
}

int application_connect_to(struct application *application, const struct application *other,
			   spinet_peer *peer)
{
	char address[INET_ADDRSTRLEN + SPINET_MAX_NAME + 1];

	snprintf(address, sizeof(address), "%s/%s", lab_host_address(other->host).ipv4_text,
		 spinet_endpoint_name(other->endpoint));
	return application_check(application, spinet_connect(application->endpoint, address, peer),
				 "connect");
}

static int read_events(struct application *application, enum waiting waiting)
{
	struct spinet_event events[64];
	const int count =
		waiting == WAIT_POLLING ?
			spinet_poll(application->endpoint, events, ARRAY_SIZE(events)) :
			spinet_wait(application->endpoint, events, ARRAY_SIZE(events), PATIENCE_NS);

	for (int i = 0; i < count; i++) {
		if (events[i].status != SPINET_OK)
			return bench_fail("n%u: a message failed: %s", application->host,
					  spinet_status_text(events[i].status));
		if (events[i].kind < ARRAY_SIZE(application->unclaimed))
			application->unclaimed[events[i].kind]++;
	}
	return count == -EINTR ? 0 : application_check(application, count, "read events");
}

int application_await(struct application *application, enum spinet_event_kind kind,
		      enum waiting waiting)
{
	const uint64_t deadline = now_ns() + PATIENCE_NS;

	while (application->unclaimed[kind] == 0) {
		if (read_events(application, waiting) < 0)
			return -1;
		if (application->unclaimed[kind] == 0 && now_ns() > deadline)
			return bench_fail("n%u: a %s did not end in %d s", application->host,
					  kind == SPINET_EVENT_RECEIVED ? "receive" : "send",
					  BENCH_PATIENCE_S);
	}
	application->unclaimed[kind]--;
	return 0;
}
