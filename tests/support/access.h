/* Remote accesses over a couple, from its sender to a region of its receiver. */
#ifndef SPINET_TESTS_ACCESS_H
#define SPINET_TESTS_ACCESS_H

#include <spinet/remote.h>

#include "support/app.h"

#define REMOTE_RIGHTS (SPINET_REMOTE_READ | SPINET_REMOTE_WRITE)

/* Gives the operation that a call has begun. */
spinet_operation begun(spinet_operation operation);

/* Each begins an access to region 0. The options may be NULL. */
spinet_operation begin_put(const struct couple *couple, const void *data, uint64_t length,
			   uint64_t offset, const struct spinet_send_options *options);
spinet_operation begin_get(const struct couple *couple, void *buffer, uint64_t length,
			   uint64_t offset, const struct spinet_send_options *options);
spinet_operation begin_add(const struct couple *couple, uint64_t value, uint64_t offset,
			   const struct spinet_send_options *options);

/* Waits for an operation of the sender's to succeed. */
struct spinet_event await_access(const struct couple *couple, spinet_operation operation);

/* Flushes, and throws the events away. All must be there, and tell of success. */
void flush_all(struct app *app);

/* Opens region 0 as zeroed words, with both remote rights. */
uint64_t *app_words(struct app *app, uint64_t count);

/* Reads memory that the node writes. */
uint64_t word_at(const uint64_t *word);

#endif
