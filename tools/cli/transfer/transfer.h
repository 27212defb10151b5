/* What `send`, `recv` and `call` share: one endpoint with one buffer, for one operation. */
#ifndef SPINET_CLI_TRANSFER_TRANSFER_H
#define SPINET_CLI_TRANSFER_TRANSFER_H

#include <spinet/datatype.h>

#include "cli/json.h"
#include "cli/transfer/input.h"
#include "cli/transfer/output.h"
#include "cli/transfer/progress.h"

/* A stream is read or written this much at a time, so that the file and the wire work at once. */
#define TRANSFER_CHUNK (1U << 20)

#define TRANSFER_PEER_NAME 128

struct transfer {
	struct spinet_endpoint *endpoint;
	uint8_t *buffer;
	uint64_t size;
	uint64_t position; /* in the file, of transfer_fill() or transfer_drain() */
	struct spinet_committed_type *committed; /* or NULL */
	spinet_operation operation;		 /* 0 before it begins, and after its last event */
	double began;
	double ended;
	bool cancelled; /* because the deadline passed */
	struct progress progress;
};

/* Each prints its own error, and returns the exit status. */

/* `name` is NULL for an anonymous endpoint. */
int transfer_open(struct transfer *transfer, const char *name, uint64_t size);

/* The same, with room in the heap for `spare` bytes more. */
int transfer_open_with_spare(struct transfer *transfer, const char *name, uint64_t size,
			     uint64_t spare);

/* As transfer_open(), and commits the type. */
int transfer_open_typed(struct transfer *transfer, const char *name, uint64_t size,
			const struct spinet_datatype *type);

/* Takes the result of the call that began the operation. */
int transfer_begin(struct transfer *transfer, spinet_operation operation);

/* Waits for any event. At the deadline it cancels the operation, whose last event then follows. */
int transfer_wait(struct transfer *transfer, struct spinet_event *event);

/* Tells of a success. `peer` is taken. */
int transfer_report(const struct transfer *transfer, const struct spinet_event *last, json_t *peer,
		    bool json);

/* Why an operation ended with this status. */
const char *transfer_reason(const struct transfer *transfer, uint32_t status);

/* Reads the file into a stream's ring, as far as there is room once `left` bytes have left. */
int transfer_fill(struct transfer *transfer, const struct input *input, uint64_t left);

/* Writes the buffer's bytes up to `end`, and frees their room if the message is still coming. */
int transfer_drain(struct transfer *transfer, const struct output *output, uint64_t end);

/* Cancels an unfinished operation, and closes the endpoint. */
void cleanup_transfer(struct transfer *transfer);

#endif
