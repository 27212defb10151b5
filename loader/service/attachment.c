/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Attachments: named rules that bind a function to traffic. */
#include <fcntl.h>
#include <malloc.h>
#include <string.h>
#include <sys/param.h>

#include "base/bytes.h"
#include "function/state.h"
#include "service/service.h"

/* Segments are multiples of this, unless an attachment wants another unit. */
#define RECEIVE_UNIT 64

uint32_t attachment_named(const struct service *service, const char *name)
{
	for (uint32_t i = 1; i < NODE_ATTACHMENTS && name; i++) {
		if (strcmp(service->attachments[i].name, name) == 0)
			return i;
	}
	return 0;
}

int attachment_function(const struct attachment *attachment, struct spinet_function **function)
{
	return function_in_file(attachment->name, attachment->object, function);
}

json_t *attachment_describe(const struct attachment *attachment)
{
	size_t size = 0;
	AUTO_FREE char *text = bytes_of_file(attachment->description, &size);

	return text ? json_loadb(text, size, JSON_ALLOW_NUL, NULL) : NULL;
}

static void close_files(const struct attachment *attachment)
{
	const int files[] = { attachment->object, attachment->code, attachment->description };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		if (files[i] > 0)
			close(files[i]);
	}
}

/* The pins move with no system call among them, at which a kill would take effect. */
static void store(struct service *service, struct attachment *place, const struct attachment *next)
{
	const struct attachment old = *place;

	pin(service, next->object);
	pin(service, next->code);
	pin(service, next->description);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	*place = *next;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	disown(service, old.object);
	disown(service, old.code);
	disown(service, old.description);
	close_files(&old);
}

/* Puts `next`, which may be empty, in an attachment's place. A failure is a NIC's to follow. */
int attachment_replace(struct service *service, uint32_t number, const struct attachment *next)
{
	const struct attachment old = service->attachments[number];

	if (!old.name[0])
		service->state->meters[number] = (struct meter){ 0 };
	service->changing[0] = next->rule;
	service->changing[1] = old.rule;
	store(service, &service->attachments[number], next);
	rule_apply(service, &next->rule);
	rule_apply(service, &old.rule);
	if (next->slot)
		publish(service->state->attachments[number], next->slot);
	publish(service->state->attachment_names[number], next->rule.name_id);
	directory_follow_attachments(service);
	publish(service->state->attachments[number], next->slot);
	slot_release(service, old.slot);
	return old.offloaded ? offload_follow(service) : 0;
}

void attachments_end_with(struct service *service, uint32_t heap)
{
	for (uint32_t i = 1; i < NODE_ATTACHMENTS; i++) {
		if (service->attachments[i].heap == heap)
			attachment_replace(service, i, &(struct attachment){ 0 });
	}
}

/* Nothing may still name the slot of an attachment that was going when the service was killed. */
void attachments_resume(struct service *service)
{
	for (uint32_t i = 1; i < NODE_ATTACHMENTS; i++) {
		publish(service->state->attachments[i], service->attachments[i].slot);
		publish(service->state->attachment_names[i], service->attachments[i].rule.name_id);
	}
	rule_apply(service, &service->changing[0]);
	rule_apply(service, &service->changing[1]);
	offload_follow(service);
}

static int check_alone(const struct service *service, uint32_t number, const struct rule *rule)
{
	for (uint32_t i = 1; i < NODE_ATTACHMENTS; i++) {
		const struct attachment *other = &service->attachments[i];

		if (i != number && other->name[0] && memcmp(&other->rule, rule, sizeof(*rule)) == 0)
			return spinet_fail(
				EEXIST,
				"attachment %s already takes that traffic; detach it, or swap it by using its name",
				other->name);
	}
	return 0;
}

/* Gives a file of what `status` shows of it. */
static int describe(const json_t *request, const struct spinet_function *function)
{
	static const char *const keys[] = { "name", "function", "endpoint", "udp",	"receives",
					    "from", "forward",	"engine",   "budget_ns" };
	AUTO_JSON json_t *description = json_object();

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		json_object_set(description, keys[i], json_object_get(request, keys[i]));
	json_object_set_new(description, "parameters", function_parameters(function));

	AUTO_FREE char *text = json_dumps(description, JSON_COMPACT);

	return text ? file_of_bytes(text, strlen(text)) : -ENOMEM;
}

/* Its object and its description, for attachment_replace() to take. A failure leaves neither. */
int attachment_make_files(struct attachment *attachment, const json_t *request,
			  const struct spinet_function *function)
{
	size_t size = 0;
	const void *bytes = function_object(function, &size);
	AUTO_CLOSE int object = file_of_bytes(bytes, size);
	const int description = object < 0 ? object : describe(request, function);

	if (description < 0)
		return spinet_fail(description, "cannot keep the function: %s",
				   strerror(-description));
	attachment->object = take_fd(&object);
	attachment->description = description;
	return 0;
}

/* Gives `known`, the number of the attachment that is to be replaced, or else a free one. */
int attachment_choose(const struct service *service, uint32_t known, const struct rule *rule)
{
	const uint32_t number = known ? known : attachment_named(service, "");

	if (!number)
		return spinet_fail(ENOSPC, "the node has its limit of %d attachments",
				   NODE_ATTACHMENTS - 1);

	const int error = check_alone(service, number, rule);

	return error ? error : (int)number;
}

static int choose_attachment(const struct service *service, const json_t *request,
			     struct rule *rule)
{
	const char *name = json_text_of(request, "name");
	int error = name_check("an attachment", name);

	if (!error)
		error = directory_check_entry(json_number_of(request, "forward"));
	if (!error)
		error = rule_read(service, request, rule);
	return error ? error : attachment_choose(service, attachment_named(service, name), rule);
}

static struct inheritance inheritance_from(const struct attachment *previous,
					   const struct function_order *order)
{
	AUTO(spinet_function_close) struct spinet_function *function = NULL;

	if (!previous->slot || attachment_function(previous, &function))
		return (struct inheritance){ 0 };
	return (struct inheritance){ previous->slot,
				     state_kept_scopes(function, previous->rule.udp_port,
						       order->function, order->traits.on_flow) };
}

/* A snapshot's state, with room for the map's rounding. The caller frees it. */
static int read_state(const json_t *request, uint32_t wanted, void **state)
{
	const json_t *text = json_object_get(request, "state");
	size_t size = 0;
	AUTO_FREE void *bytes = text ? bytes_of_json(text, &size) : NULL;

	if (!text)
		return 0;
	if (!bytes || !size || size != wanted)
		return spinet_fail(EINVAL, "the saved state is damaged, or another function's");
	*state = calloc(1, size + sizeof(uint64_t));
	if (!*state)
		return spinet_fail(ENOMEM, "out of memory");
	memcpy(*state, bytes, size);
	return 0;
}

/* Returns the slot. */
static int load(struct service *service, uint32_t number, const json_t *request,
		const struct spinet_function *function, const struct attachment *next)
{
	const struct rule *rule = &next->rule;
	const uint32_t endpoint = service->state->heaps[next->heap].endpoint;
	const json_t *forward = json_object_get(request, "forward");
	const int64_t budget = json_number_of(request, "budget_ns");
	struct function_order order = {
		.function = function,
		.shared_object = next->code ? next->code : -1,
		.traits = *function_traits(function),
	};

	if (rule->name_id && RECEIVE_UNIT % order.traits.unit)
		return spinet_fail(
			EINVAL,
			"a message is cut before its receive is known, so this function's unit must divide %d; it is %u",
			RECEIVE_UNIT, order.traits.unit);
	if (budget < 0 || budget > (int64_t)SECOND_NS)
		return spinet_fail(EINVAL, "a budget is for one packet, and at most 1s");

	AUTO_FREE void *state = NULL;
	int error = read_state(request, order.traits.state_size[STATE_ATTACHMENT], &state);

	if (error)
		return error;
	order.traits.on_flow = rule->udp_port != 0;
	order.traits.budget_ns = (uint32_t)budget;
	order.from = inheritance_from(&service->attachments[number], &order);
	/* A second restore must not turn back what has run since the first. */
	order.state = (order.from.scopes >> STATE_ATTACHMENT) & 1 ? NULL : state;
	error = rule->udp_port ? service->engine->take_port(service, rule->udp_port, true) : 0;

	const int slot =
		error ? error :
			slot_fill(service, &order, json_text_of(request, "name"),
				  (struct slot){ .directed = forward != NULL,
						 .entry = (uint16_t)json_integer_value(forward),
						 .attachment = number,
						 .endpoint = endpoint });

	if (slot < 0 && !error)
		rule_apply(service, rule); /* gives the port back */
	return slot;
}

int handle_attach(struct service *service, struct client *client, const struct letter *request,
		  struct letter *reply)
{
	AUTO(spinet_function_close) struct spinet_function *function = NULL;
	const bool is_tied = json_is_true(json_object_get(request->body, "application"));
	struct attachment next = { .heap = is_tied ? client->heap : 0 };
	const int number = choose_attachment(service, request->body, &next.rule);
	const int error = number < 0 ? number : function_of_request(request, &function);

	(void)reply;
	if (error)
		return error;
	if (next.rule.udp_port == service->settings.port && client->privilege < OWNER)
		return spinet_fail(EPERM, "a function on the node's own port sees the keys of all "
					  "connections, so attaching it needs root");

	const int code = request->fd_count > 1 ? request->fds[1] : -1;

	next.code = code < 0 || next.rule.is_offloaded ? 0 : fcntl(code, F_DUPFD_CLOEXEC, 0);
	if (next.code < 0)
		return spinet_fail_errno("cannot keep the function");

	int place = attachment_make_files(&next, request->body, function);

	if (!place)
		place = next.rule.is_offloaded ?
				offload_add(service, (uint32_t)number, &next.rule, function, code) :
				load(service, (uint32_t)number, request->body, function, &next);
	if (place < 0) {
		close_files(&next);
		return place;
	}
	snprintf(next.name, sizeof(next.name), "%s", json_text_of(request->body, "name"));
	*(next.rule.is_offloaded ? &next.offloaded : &next.slot) = (uint32_t)place;

	const int left_over = attachment_replace(service, (uint32_t)number, &next);

	malloc_trim(0);
	return left_over;
}

int attachment_requested(const struct service *service, const json_t *request)
{
	const char *name = json_text_of(request, "name");
	const uint32_t number = name && *name ? attachment_named(service, name) : 0;

	return number ? (int)number :
			spinet_fail(ENOENT, "there is no attachment %s; `spinet status` lists them",
				    name ? name : "");
}

int handle_detach(struct service *service, struct client *client, const struct letter *request,
		  struct letter *reply)
{
	const int number = attachment_requested(service, request->body);

	(void)reply;
	if (number < 0)
		return number;
	client_promise(service, client, NULL);
	return attachment_replace(service, (uint32_t)number, &(struct attachment){ 0 });
}
