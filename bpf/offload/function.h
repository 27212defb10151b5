/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Runs a function's handlers on one datagram, as handle_datagram() and flow_end() do on the host.
 * The loader has defined what the function declares:
 *
 *	SPIN_NIC_HANDLERS		a bit for each phase that has a handler,
 *	SPIN_NIC_SENDERS		and for each that may send
 *	SPIN_NIC_MESSAGE_STATE		its size,
 *	SPIN_NIC_ATTACHMENT_STATE	and this one's
 */
#ifndef SPINET_BPF_OFFLOAD_FUNCTION_H
#define SPINET_BPF_OFFLOAD_FUNCTION_H

#include "api.h"

#define SPIN_NIC_HAS(phase) ((SPIN_NIC_HANDLERS >> (phase)) & 1)

/* The function's source defines those that it has. */
#pragma clang diagnostic ignored "-Wundefined-internal"
#pragma clang diagnostic ignored "-Wundefined-inline"
SPIN_HEADER_HANDLER(ctx, header);
SPIN_PAYLOAD_HANDLER(ctx, payload);
SPIN_COMPLETION_HANDLER(ctx, completion);

/* How struct xdp_md begins, and bpf_map_lookup_elem(): a function sees no system header. */
struct spin_nic_frame {
	uint32_t start;
	uint32_t end;
};
typedef void *spin_nic_look_up(void *map, const void *key);
#define SPIN_NIC_LOOK_UP 1

extern char spin_nic_map;

SPIN_INLINE void spin_nic_begin(struct spin_nic_run *run, const uint32_t phase)
{
	run->phase = phase;
	run->may_send = (SPIN_NIC_SENDERS >> phase) & 1;
}

/* Says whether the datagram is kept. */
SPIN_INLINE bool spin_nic_process(const struct spin_context *context, struct spin_nic_run *run)
{
	const struct spin_payload payload = { .length = run->length };
	int verdict = SPIN_SUCCESS;

	spin_nic_begin(run, SPIN_NIC_PAYLOAD);
	if (SPIN_NIC_HAS(SPIN_NIC_PAYLOAD) && run->length && run->status == SPINET_OK)
		verdict = spin_payload_handler_on_nic(context, &payload);
	if (verdict > SPIN_DROP && verdict != SPIN_CONSUME)
		spin_nic_violation(run);
	if (verdict == SPIN_CONSUME && run->fate == SPIN_NIC_PASSED)
		run->fate = SPIN_NIC_CONSUMED;
	if (verdict < 0 && run->status == SPINET_OK)
		run->status = SPINET_HANDLER_FAILED;

	const struct spin_completion completion = { verdict == SPIN_DROP ? run->length : 0,
						    run->status, false };

	spin_nic_begin(run, SPIN_NIC_COMPLETION);
	if (SPIN_NIC_HAS(SPIN_NIC_COMPLETION) &&
	    spin_completion_handler_on_nic(context, &completion) != SPIN_SUCCESS)
		return false;
	return verdict != SPIN_DROP;
}

SPIN_INLINE uint32_t spin_nic_handle(const struct spin_context *context, struct spin_nic_run *run)
{
	int verdict = SPIN_PROCESS_DATA;

	spin_nic_begin(run, SPIN_NIC_HEADER);
	if (SPIN_NIC_HAS(SPIN_NIC_HEADER))
		verdict = spin_header_handler_on_nic(context, context->header);

	const bool goes_on =
		verdict == SPIN_PROCESS_DATA || verdict == SPIN_CONSUME || verdict == SPIN_PENDING;

	if (!(goes_on ? spin_nic_process(context, run) : verdict == SPIN_DEPOSIT) ||
	    run->status != SPINET_OK)
		return SPIN_NIC_DROPPED;
	run->datagram->change = run->change;
	return run->fate == SPIN_NIC_PASSED && verdict == SPIN_CONSUME ? SPIN_NIC_CONSUMED :
									 run->fate;
}

/* NOLINTBEGIN(performance-no-int-to-ptr) */
int spin_nic_function(const struct spin_nic_frame *frame, struct spin_nic_datagram *datagram)
{
	uint64_t message_state[SPIN_NIC_MESSAGE_STATE / 8 + 1] = { 0 };
	struct spin_arguments arguments = {};
	const uint32_t key = 0;
	struct spin_nic_run run = {
		.datagram = datagram,
		.arguments = &arguments,
		.payload = (uint8_t *)(uintptr_t)frame->start + (datagram->payload_at & 0xff),
		.frame_end = (const uint8_t *)(uintptr_t)frame->end,
		.length = datagram->length & (SPIN_MAX_SEGMENT - 1),
	};
	struct spin_header header = { .length = run.length,
				      .source.port = __builtin_bswap16(datagram->source_port) };
	struct spin_context context = { .frame = (struct xdp_md *)&run,
					.arguments = &arguments,
					.header = &header,
					.message_state = message_state };

	const uint64_t *any_word = (const uint64_t *)(uintptr_t)frame->start;

	if ((const uint8_t *)(any_word + 1) > run.frame_end)
		return SPIN_NIC_NO_ROOM;
	run.unknown = *any_word;
	__builtin_memcpy(header.source.host, datagram->source, sizeof(header.source.host));
	if (SPIN_NIC_ATTACHMENT_STATE) {
		context.attachment_state =
			((spin_nic_look_up *)SPIN_NIC_LOOK_UP)(&spin_nic_map, &key);
		if (!context.attachment_state)
			return SPIN_NIC_NO_ROOM;
	}
	return (int)spin_nic_handle(&context, &run);
}
/* NOLINTEND(performance-no-int-to-ptr) */

#endif
