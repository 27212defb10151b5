/* An endpoint on a lab's host, with one buffer. */
#ifndef SPINET_BENCH_APPLICATION_H
#define SPINET_BENCH_APPLICATION_H

#include <spinet/spinet.h>

#include "bench/labs.h"

enum waiting {
	WAIT_POLLING,
	WAIT_SLEEPING,
};

struct application {
	struct spinet_endpoint *endpoint;
	uint32_t host;
	uint8_t *buffer;
	uint32_t unclaimed[SPINET_EVENT_ARRIVED + 1]; /* events that were read, by kind */
};

/* The buffer begins as zeros. Close the application even if this fails. */
int application_open(struct application *application, const struct lab *lab, uint32_t host,
		     uint64_t size);
int application_open_as(struct application *application, const char *name, const struct lab *lab,
			uint32_t host, uint64_t size);
void application_close(struct application *application);

/* Connects to the default endpoint of a host, or to that of another application. */
int application_connect(struct application *application, uint32_t host, spinet_peer *peer);
int application_connect_to(struct application *application, const struct application *other,
			   spinet_peer *peer);

/* Takes the result of a library call, and reports it if it is a failure. */
int application_check(const struct application *application, int64_t result, const char *action);

/* Waits for one event of this kind. Any event that tells of a failure is one. */
int application_await(struct application *application, enum spinet_event_kind kind,
		      enum waiting waiting);

#endif
