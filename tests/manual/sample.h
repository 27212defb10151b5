/* What the manual's fragments of C take for granted. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <spinet/spinet.h>

#define PATIENCE_NS 30000000000

#define check(condition) ((condition) ? (void)0 : errx(1, "%s: %s", #condition, spinet_error()))

struct spinet_endpoint *endpoint;
spinet_peer peer;

/* Opens the default endpoint, and connects it unless `to` is NULL. */
static inline void begin(const char *to)
{
	SPINET_OPTIONS(spinet_endpoint_options, options, .name = "default");

	check(spinet_endpoint_open(&options, &endpoint) == 0);
	check(!to || spinet_connect(endpoint, to, &peer) == 0);
}

static inline struct spinet_event await(uint32_t kind)
{
	struct spinet_event event;

	do
		check(spinet_wait(endpoint, &event, 1, PATIENCE_NS) == 1 && !event.status);
	while (event.kind != kind);
	return event;
}

/* A fragment may ignore what a call returns, but none may have failed. */
static inline int conclude(void)
{
	if (*spinet_error())
		errx(1, "%s", spinet_error());
	return 0;
}
