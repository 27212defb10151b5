/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The functions that the NICs run, and their state. */
#include <bpf/bpf.h>
#include <fcntl.h>
#include <string.h>

#include "base/bytes.h"
#include "function/state.h"
#include "service/service.h"

uint32_t offload_attached(const struct service *service)
{
	uint32_t functions = 0;

	for (uint32_t i = 1; i < OFFLOAD_RECORDS; i++) {
		if (service->attachments[service->offload.functions[i].attachment].offloaded == i)
			functions |= 1U << i;
	}
	return functions;
}

int offload_is_asked(const struct service *service, const json_t *request)
{
	const char *engine = json_text_of(request, "engine");
	const bool is_on = service->offload.is_on;

	if (!engine || (is_on && strcmp(engine, "native") == 0))
		return false;
	if (strcmp(engine, engine_name(service)) != 0)
		return spinet_fail(
			EINVAL, "the node runs the %s engine, not %s; load it again to change that",
			engine_name(service), engine);
	if (is_on && !json_number_of(request, "udp"))
		return spinet_fail(EINVAL,
				   "a NIC takes only flows; give --udp, or --engine native");
	if (is_on && json_object_get(request, "forward"))
		return spinet_fail(
			EINVAL,
			"a NIC cannot send where the directory says; for --forward, give --engine native");
	if (is_on && json_number_of(request, "budget_ns"))
		return spinet_fail(EINVAL,
				   "a NIC has no clock; for --budget, give --engine native");
	if (is_on && json_is_true(json_object_get(request, "application")))
		return spinet_fail(ENOTSUP,
				   "a NIC cannot reach an application; use the engine native");
	return is_on;
}

static void release(struct service *service, struct offloaded_function *function)
{
	for (uint32_t link = 1; link < NODE_LINKS; link++)
		unpin(service, &function->states[link]);
	unpin(service, &function->code);
}

int offload_follow(struct service *service)
{
	const uint32_t attached = offload_attached(service);
	const int error = offload_install(service, attached);

	for (uint32_t i = 1; i < OFFLOAD_RECORDS; i++) {
		if (attached >> i & 1 || !service->offload.functions[i].code)
			continue;
		/* A NIC that still has it must not take its successor for it. */
		for (uint32_t link = 1; link < NODE_LINKS; link++)
			service->offload.nics[link].is_current &=
				!(service->offload.nics[link].functions >> i & 1);
		release(service, &service->offload.functions[i]);
	}
	return error;
}

/* The caller compiled it, and is trusted no further than with any function. */
static int keep_code(int file, struct offloaded_function *record)
{
	size_t size = 0;
	AUTO_FREE void *bytes = file < 0 ? NULL : bytes_of_file(file, &size);
	const struct offload_code code = { bytes, size / sizeof(struct bpf_insn) };
	struct offload_review review;

	if (!bytes || offload_review(&code, &review) || review.count ||
	    record->state_size > OFFLOAD_STATE)
		return spinet_fail(EINVAL, "the request has no function that a NIC can run");
	record->wide_counters = review.wide_counters;

	const int copy = file_of_bytes(bytes, size);

	return copy < 0 ? spinet_fail(copy, "cannot keep the function: %s", strerror(-copy)) : copy;
}

static int inherit_state(struct service *service, struct offloaded_function *record,
			 const struct spinet_function *function)
{
	const struct attachment *attachment = &service->attachments[record->attachment];
	const struct offloaded_function *old = &service->offload.functions[attachment->offloaded];
	AUTO(spinet_function_close) struct spinet_function *previous = NULL;

	if (!attachment->offloaded || attachment_function(attachment, &previous) ||
	    !(state_kept_scopes(previous, true, function, true) >> STATE_ATTACHMENT & 1))
		return 0;
	record->wide_counters |= old->wide_counters;
	for (uint32_t link = 1; link < NODE_LINKS; link++) {
		const int map =
			old->states[link] ? fcntl(old->states[link], F_DUPFD_CLOEXEC, 3) : 0;

		if (map < 0)
			return spinet_fail_errno("cannot keep a function's state");
		record->states[link] = map ? pin(service, map) : 0;
	}
	return 0;
}

static int check_fit(const struct service *service, uint32_t others, const struct rule *rule,
		     const struct function_traits *traits)
{
	const bool sends = traits->sends[HANDLER_HEADER] || traits->sends[HANDLER_PAYLOAD] ||
			   traits->sends[HANDLER_COMPLETION];

	if (__builtin_popcount(others) == OFFLOAD_FUNCTIONS)
		return spinet_fail(ENOSPC, "the NICs have their limit of %d functions",
				   OFFLOAD_FUNCTIONS);
	if (rule->udp_port == service->settings.port &&
	    (sends || traits->access == SPIN_ACCESS_CHANGE))
		return spinet_fail(
			EINVAL,
			"UDP port %u is the node's own; a function there may count and drop, but neither send nor change the payload",
			rule->udp_port);
	return 0;
}

int offload_add(struct service *service, uint32_t attachment, const struct rule *rule,
		const struct spinet_function *function, int code)
{
	const struct function_traits *traits = function_traits(function);
	const uint32_t attached = offload_attached(service);
	const uint32_t others = attached & ~(1U << service->attachments[attachment].offloaded);
	const int number = __builtin_ctz(~(attached | 1));
	struct offloaded_function *record = &service->offload.functions[number];
	int error = check_fit(service, others, rule, traits);

	if (error)
		return error;
	*record = (struct offloaded_function){ .attachment = attachment,
					       .state_size = traits->state_size[STATE_ATTACHMENT],
					       .from = rule->from,
					       .udp_port = rule->udp_port,
					       .has_from = rule->has_from };

	const int kept = keep_code(code, record);

	if (kept < 0)
		return kept;
	record->code = pin(service, kept);
	error = inherit_state(service, record, function);
	if (!error)
		error = offload_install(service, others | 1U << number);
	if (!error)
		return number;

	/* Going back may fail too, and must not hide why it was needed. */
	AUTO_FREE char *why = strdup(spinet_error());

	if (offload_follow(service) && why)
		spinet_fail(error, "%s", why);
	return error;
}

int offload_visit_state(const struct service *service, uint32_t function, table_visitor *visit,
			void *context)
{
	const struct offloaded_function *record = &service->offload.functions[function];
	const uint32_t key = 0;
	union words {
		uint64_t wide[OFFLOAD_STATE / 8];
		uint32_t narrow[OFFLOAD_STATE / 4];
	} total = { 0 };

	for (uint32_t link = 1; link < NODE_LINKS; link++) {
		union words part = { 0 };

		if (record->states[link] && bpf_map_lookup_elem(record->states[link], &key, &part))
			return spinet_fail_errno("%s: cannot read the state from the NIC",
						 service->interfaces[link].name);
		for (uint32_t i = 0; i < ARRAY_SIZE(total.wide); i++) {
			if (record->wide_counters >> 2 * i & 1) {
				total.wide[i] += part.wide[i];
				continue;
			}
			total.narrow[2 * i] += part.narrow[2 * i];
			total.narrow[2 * i + 1] += part.narrow[2 * i + 1];
		}
	}
	visit(&key, &total, context);
	return 0;
}
