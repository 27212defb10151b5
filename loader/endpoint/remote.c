/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Puts, gets and atomics. */
#include <inttypes.h>

#include <internal/wire.h>
#include <spinet/remote.h>

#include "base/options.h"
#include "endpoint/endpoint.h"

_Static_assert(sizeof(struct spinet_atomic) <= COPIED_HEADER_DATA, "it need not be in the heap");

/* Copies the caller's options. The offset takes the tag's place. */
static int read_options(struct spinet_send_options *how, const struct spinet_send_options *options,
			uint32_t region, uint64_t offset)
{
	int error = options_copy(how, options);

	if (!error)
		error = check_region(region);
	if (error)
		return error;
	if (how->tag)
		return spinet_fail(EINVAL, "a remote access has no tag");
	how->tag = offset;
	return 0;
}

spinet_operation spinet_put(struct spinet_endpoint *endpoint, spinet_peer peer, const void *data,
			    uint64_t length, uint32_t region, uint64_t offset,
			    const struct spinet_send_options *options)
{
	struct spinet_send_options how;
	struct command command;
	int error = read_options(&how, options, region, offset);

	if (!error)
		error = send_prepare(endpoint, data, length, &how, &command);
	if (error)
		return error;
	command.send.operation = WIRE_PUT;
	command.send.region = (uint16_t)region;
	return send_post(endpoint, peer, &command, &how);
}

/* A message with no payload, whose operands are its header data. */
struct request {
	enum wire_operation operation;
	const void *operands;
	uint32_t operands_size;
	void *answer;
	uint64_t answer_size;
};

static spinet_operation ask(struct spinet_endpoint *endpoint, spinet_peer peer,
			    const struct request *request, uint32_t region, uint64_t offset,
			    const struct spinet_send_options *options)
{
	struct spinet_send_options how;
	struct command command;
	int error = read_options(&how, options, region, offset);

	if (!error && (how.ring || how.function || how.header_data_length || how.filler))
		error = spinet_fail(
			EINVAL,
			"a get or an atomic takes no ring, function, header data or filler");
	how.header_data = request->operands;
	how.header_data_length = request->operands_size;
	if (!error)
		error = send_prepare(endpoint, NULL, 0, &how, &command);
	if (!error)
		error = heap_address(endpoint, "the buffer for the answer", request->answer,
				     request->answer_size, &command.send.source.address);
	if (error)
		return error;
	command.send.operation = (uint8_t)request->operation;
	command.send.region = (uint16_t)region;
	command.send.size = request->answer_size;
	return send_post(endpoint, peer, &command, &how);
}

spinet_operation spinet_get(struct spinet_endpoint *endpoint, spinet_peer peer, void *buffer,
			    uint64_t length, uint32_t region, uint64_t offset,
			    const struct spinet_send_options *options)
{
	const struct request get = { WIRE_GET, &length, sizeof(length), buffer, length };

	return ask(endpoint, peer, &get, region, offset, options);
}

spinet_operation spinet_atomic(struct spinet_endpoint *endpoint, spinet_peer peer,
			       const struct spinet_atomic *atomic, void *result, uint32_t region,
			       uint64_t offset, const struct spinet_send_options *options)
{
	const struct request request = { WIRE_ATOMIC, atomic, sizeof(*atomic), result,
					 result ? atomic->bytes : 0 };

	if (atomic->bytes != 4 && atomic->bytes != 8)
		return spinet_fail(EINVAL, "an atomic is on 4 or 8 bytes, not %u", atomic->bytes);
	if (atomic->operation > SPINET_ATOMIC_MASKED_SWAP)
		return spinet_fail(EINVAL, "there is no atomic operation %u", atomic->operation);
	return ask(endpoint, peer, &request, region, offset, options);
}

spinet_operation spinet_fetch_add(struct spinet_endpoint *endpoint, spinet_peer peer,
				  uint64_t value, uint32_t region, uint64_t offset,
				  const struct spinet_send_options *options)
{
	const struct spinet_atomic add = { .operation = SPINET_ATOMIC_ADD,
					   .bytes = 8,
					   .value = value };

	return spinet_atomic(endpoint, peer, &add, NULL, region, offset, options);
}
