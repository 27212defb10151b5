/* An application on a host of the test bed: an endpoint, and the events not yet asked for. */
#ifndef SPINET_TESTS_APP_H
#define SPINET_TESTS_APP_H

#include "support/bed.h"

#define APP_HEAP (64 * MIB)

/* What buffers hold before anything arrives. */
#define UNTOUCHED 0xee

#define PATIENCE_NS ((int64_t)PATIENCE_MS * 1000000)
#define QUIET_NS    ((int64_t)QUIET_MS * 1000000)

#define SEND_OPTIONS(...) \
	(&(const struct spinet_send_options){ sizeof(struct spinet_send_options), __VA_ARGS__ })
#define RECEIVE_OPTIONS(...)                                                            \
	(&(const struct spinet_receive_options){ sizeof(struct spinet_receive_options), \
						 __VA_ARGS__ })

struct app {
	struct spinet_endpoint *endpoint;
	uint32_t host;
	struct spinet_event *backlog;
	size_t backlog_count;
};

/* Two applications, and the connection from the first to the second. */
struct couple {
	struct app *sender;
	struct app *receiver;
	spinet_peer peer;
};

/* A receive and its buffer. */
struct posted {
	spinet_operation operation;
	uint8_t *bytes;
};

/* A send whose ring holds the whole message, so that it stands still wherever the test likes. */
struct held {
	struct couple couple;
	spinet_operation send;
	struct posted posted;
};

#define HELD_LENGTH (4 * MIB)
#define HELD_TAG    77

/* The teardown closes it, if the test does not. */
struct app *app_open(uint32_t host, const char *name);
void app_close(struct app *app);

/* "ADDRESS/ENDPOINT". It holds until the test ends. */
const char *address_of(uint32_t host, const char *endpoint);

spinet_peer app_connect(struct app *app, uint32_t host, const char *endpoint);
struct couple couple_between(struct app *sender, struct app *receiver);

/* From "source" on n0 to "sink" on n1. */
struct couple couple_open(void);

uint8_t *app_buffer(struct app *app, uint64_t size);
uint8_t *app_pattern(struct app *app, uint64_t length, uint64_t seed);
void *app_copy(struct app *app, const void *bytes, uint64_t length);

/* Opens a new buffer as a region for any peer. */
uint8_t *app_region(struct app *app, uint32_t region, uint64_t size, uint32_t rights);

/* The tag seeds the pattern that is sent. */
spinet_operation send_with(const struct couple *couple, uint64_t length,
			   const struct spinet_send_options *options);
spinet_operation send_tagged(const struct couple *couple, uint64_t length, uint64_t tag);

/* With header data, and the tag 0. */
#define send_request(couple, length, request)                                                   \
	send_with(couple, length,                                                               \
		  SEND_OPTIONS(.header_data =                                                   \
				       app_copy((couple)->sender, request, sizeof(*(request))), \
			       .header_data_length = sizeof(*(request))))

struct posted post_with(struct app *app, uint64_t size,
			const struct spinet_receive_options *options);
struct posted post_tagged(struct app *app, uint64_t size, uint64_t tag);

/* Waits for the oldest event of this kind and operation; a handler's event has the operation 0. */
struct spinet_event await_event(struct app *app, uint32_t kind, spinet_operation operation);

/* Each waits for the operation's last event, which must have this status. */
struct spinet_event await_delivered(struct app *app, spinet_operation operation, uint32_t status);
struct spinet_event await_received(struct app *app, struct posted posted, uint32_t status);

/* Waits for a whole message from send_tagged(). */
struct spinet_event await_message(struct app *app, struct posted posted, uint64_t length,
				  uint64_t tag);

/* Watches for a while that no event of this kind is there or comes. */
void assert_no_event(struct app *app, uint32_t kind);

/* Posts a receive, sends, and checks both ends. */
void assert_message_travels(const struct couple *couple, uint64_t length, uint64_t tag);

/* Returns when about half of the message has arrived, and the rest waits for release_held(). */
struct held hold_message(const struct couple *couple);
void release_held(const struct held *held);

/* Both ends of it fail, each with its status. */
void await_held_failure(const struct held *held, uint32_t sender, uint32_t receiver);

#endif
