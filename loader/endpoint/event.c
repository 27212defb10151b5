/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reading events and counters, and sleeping until there are some. */
#include <poll.h>
#include <sys/param.h>

#include "endpoint/own.h"

/* How long commands may stay unread before the doorbell is taken to have been lost. */
#define RING_AGAIN_NS (2 * MILLISECOND_NS)

/* In whole seconds of time(), which needs no system call: so one to two. */
#define LONG_QUIET 2

bool endpoint_is_gone(const struct spinet_endpoint *endpoint)
{
	return endpoint->is_gone || __atomic_load_n(&endpoint->queues->closed, __ATOMIC_ACQUIRE);
}

static uint32_t events_in_ring(const struct spinet_endpoint *endpoint)
{
	return __atomic_load_n(&endpoint->queues->event_tail, __ATOMIC_SEQ_CST) -
	       endpoint->event_head;
}

static struct event *event_at(const struct spinet_endpoint *endpoint, uint32_t distance)
{
	return &endpoint->queues->events[(endpoint->event_head + distance) % QUEUE_EVENTS];
}

static struct event next_in_ring(struct spinet_endpoint *endpoint)
{
	const struct event event = *event_at(endpoint, 0);

	endpoint->event_head++;
	endpoint->events_passed -= endpoint->events_passed != 0;
	return event;
}

static bool has_events(const struct spinet_endpoint *endpoint)
{
	return endpoint->has_next || endpoint->ended || events_in_ring(endpoint);
}

static uint64_t shown_value(const struct event *event, const struct operation *operation)
{
	if (event->kind != EVENT_DELIVERED)
		return event->value;
	return operation && operation->kind == OPERATION_ATOMIC && !event->status ? event->value :
										    event->cause;
}

static struct spinet_event translate(const struct event *event, const struct operation *operation)
{
	return (struct spinet_event){
		.kind = event->kind,
		.status = event->status,
		.operation = operation ? operation->id : 0,
		.context = operation ? operation->context : NULL,
		.tag = event->tag,
		.length = operation && operation->kind == OPERATION_GET ? operation->length :
									  event->length,
		.value = shown_value(event, operation),
		.peer = event->connection,
		.stage = event->stage,
		.offset = (uint64_t)event->offset *
			  (event->kind == EVENT_DELIVERED ? 1 : APPEND_UNIT),
	};
}

/*
 * CPUs post an operation's events in any order, and a send's only one may be its last. So this
 * drops what is overtaken and makes up the SENT that is implied. Says whether there is an event to
 * show.
 */
static bool take_operation_event(struct spinet_endpoint *endpoint, struct operation *operation,
				 const struct event *event, struct spinet_event *shown)
{
	*shown = translate(event, operation);
	if (operation->bound_for)
		binding_translate(operation, shown);
	if (event->kind == EVENT_PROGRESS) {
		if (operation->is_sent || event->value < operation->progress)
			return false;
		operation->progress = event->value;
	} else if (event->kind == EVENT_SENT) {
		if (operation->is_sent || operation->kind != OPERATION_SEND)
			return false;
		operation->is_sent = true;
	} else if (event->kind != EVENT_ARRIVED) {
		if (operation->kind == OPERATION_SEND && !operation->is_sent &&
		    event->status == SPINET_OK) {
			endpoint->next = *shown;
			endpoint->has_next = true;
			shown->kind = SPINET_EVENT_SENT;
		} else {
			operation_end(endpoint, operation);
		}
	}
	return true;
}

static void take_own_event(struct spinet_endpoint *endpoint, struct operation *operation,
			   const struct event *event)
{
	const struct spinet_event end = translate(event, operation);
	struct listener *listener = operation->context;

	if (event->kind == EVENT_SENT)
		return;
	operation_end(endpoint, operation);
	listener->hear(listener, &end);
}

/* The last event of an operation that the node has left unfinished; of operation 0 if none is. */
static struct event orphan_event(struct spinet_endpoint *endpoint)
{
	for (; endpoint->next_orphan < ARRAY_SIZE(endpoint->operations); endpoint->next_orphan++) {
		const struct operation *operation = &endpoint->operations[endpoint->next_orphan];
		const uint8_t kind = operation->kind == OPERATION_RECEIVE ? EVENT_RECEIVED :
				     operation->kind == OPERATION_COUNT	  ? EVENT_COUNTED :
									    EVENT_DELIVERED;

		/* A broadcast ends with its last branch, and a compound with its last part. */
		if (operation->id && !operation->is_broadcast &&
		    operation->kind != OPERATION_COMPOUND)
			return (struct event){
				.operation = operation->id,
				.length = operation->length,
				.value = kind == EVENT_DELIVERED ? UINT64_MAX : 0,
				.kind = kind,
				.status = SPINET_UNLOADED,
			};
	}
	endpoint->next_orphan = 0;
	return (struct event){ 0 };
}

static bool take_event(struct spinet_endpoint *endpoint, struct spinet_event *shown)
{
	struct queues *queues = endpoint->queues;

	if (endpoint->has_next) {
		*shown = endpoint->next;
		endpoint->has_next = false;
		operation_end(endpoint, operation_find(endpoint, (uint32_t)shown->operation));
		return true;
	}
	if (endpoint->ended) {
		*shown = compound_take(endpoint, endpoint->ended);
		return true;
	}

	struct event event =
		events_in_ring(endpoint) ? next_in_ring(endpoint) : orphan_event(endpoint);
	struct operation *operation = operation_find(endpoint, event.operation);

	if (event.kind == EVENT_HANDLER) {
		*shown = translate(&event, NULL);
		__atomic_store_n(&queues->handler_events_read, queues->handler_events_read + 1,
				 __ATOMIC_RELEASE);
		return true;
	}
	if (event.kind == EVENT_ARRIVED)
		__atomic_store_n(&queues->arrivals_read, queues->arrivals_read + 1,
				 __ATOMIC_RELEASE);
	if (operation && operation->is_own) {
		take_own_event(endpoint, operation, &event);
		return false;
	}
	if (operation && operation->broadcast)
		operation = broadcast_absorb(endpoint, operation, &event);
	return operation && take_operation_event(endpoint, operation, &event, shown);
}

/* Memory shows neither a lost doorbell nor a service that was killed. */
static void look_into_quiet(struct spinet_endpoint *endpoint)
{
	struct pollfd hangup = { endpoint->conduit, POLLRDHUP, 0 };
	const time_t now = time(NULL);

	if (endpoint->quiet_since && (uint64_t)(now - endpoint->quiet_since) < LONG_QUIET)
		return;
	if (endpoint->quiet_since && poll(&hangup, 1, 0) > 0)
		endpoint->is_gone = true;
	else if (endpoint->quiet_since && commands_are_unread(endpoint))
		commands_announce(endpoint);
	endpoint->quiet_since = now;
}

int spinet_poll(struct spinet_endpoint *endpoint, struct spinet_event *events, size_t most)
{
	/* Read first: every event was posted before the node said that it had gone. */
	const bool is_gone = endpoint_is_gone(endpoint);
	size_t count = 0;

	commands_submit(endpoint, false);
	while (count < MIN(most, QUEUE_EVENTS) &&
	       (has_events(endpoint) ||
		(is_gone && endpoint->sends.count + endpoint->receives.count > 0)))
		count += take_event(endpoint, &events[count]);
	tenants_retry(endpoint);
	if (count == 0 && most && is_gone)
		return spinet_fail(ENOTCONN, "the node has been unloaded");
	if (count)
		endpoint->quiet_since = 0;
	else
		look_into_quiet(endpoint);
	return (int)count;
}

/* From here on, an event or a change of a counter makes the descriptor readable. */
void endpoint_arm(struct spinet_endpoint *endpoint)
{
	alarm_silence(&endpoint->alarm);
	__atomic_store_n(&endpoint->queues->armed, 1, __ATOMIC_SEQ_CST);
}

uint64_t deadline_after(int64_t timeout_ns)
{
	return timeout_ns < 0 ? UINT64_MAX : timeout_ns ? now_ns() + (uint64_t)timeout_ns : 0;
}

/* After endpoint_arm(). Returns 0 when there may be news, or -ETIMEDOUT or -EINTR. */
static int sleep_until(struct spinet_endpoint *endpoint, uint64_t deadline)
{
	struct pollfd wakers[] = { { endpoint->alarm_fd, POLLIN, 0 },
				   { endpoint->conduit, POLLRDHUP, 0 } };
	const uint64_t now = now_ns();
	const uint64_t left = deadline > now ? deadline - now : 0;
	const bool may_be_lost = commands_are_unread(endpoint);
	const struct timespec patience = timespec_of(MIN(left, may_be_lost ? RING_AGAIN_NS : left));
	const int ready = ppoll(wakers, ARRAY_SIZE(wakers),
				deadline == UINT64_MAX && !may_be_lost ? NULL : &patience, NULL);

	if (ready < 0)
		return spinet_fail_errno("the wait has ended early");
	if (wakers[1].revents)
		endpoint->is_gone = true;
	if (ready == 0 && commands_are_unread(endpoint))
		commands_announce(endpoint);
	return ready == 0 && left == 0 ? -ETIMEDOUT : 0;
}

int spinet_wait(struct spinet_endpoint *endpoint, struct spinet_event *events, size_t most,
		int64_t timeout_ns)
{
	int count = spinet_poll(endpoint, events, most);
	const uint64_t deadline = count ? 0 : deadline_after(timeout_ns);

	while (count == 0 && most) {
		endpoint_arm(endpoint);

		const int error = has_events(endpoint) ? 0 : sleep_until(endpoint, deadline);

		if (error)
			return error == -ETIMEDOUT ? 0 : error;
		count = spinet_poll(endpoint, events, most);
	}
	return count;
}

int spinet_event_fd(const struct spinet_endpoint *endpoint)
{
	return endpoint->epoll;
}

uint64_t counter_value(const struct spinet_endpoint *endpoint, uint32_t counter)
{
	return __atomic_load_n(&endpoint->queues->counters[counter], __ATOMIC_SEQ_CST);
}

int counter_await(struct spinet_endpoint *endpoint, uint32_t counter, uint64_t threshold,
		  uint64_t deadline)
{
	int error = 0;

	commands_submit(endpoint, false);
	while (!error && counter_value(endpoint, counter) < threshold) {
		if (endpoint_is_gone(endpoint))
			return spinet_fail(ENOTCONN, "the node has been unloaded");
		endpoint_arm(endpoint);
		if (counter_value(endpoint, counter) < threshold)
			error = sleep_until(endpoint, deadline);
	}
	return error;
}

/* Takes the library's own events, and those that are overtaken, from among the application's. */
static void sift_events(struct spinet_endpoint *endpoint)
{
	while (endpoint->events_passed < events_in_ring(endpoint)) {
		const struct event event = *event_at(endpoint, endpoint->events_passed);
		struct operation *operation = operation_find(endpoint, event.operation);

		if (operation ? !operation->is_own :
				!event.operation || event.kind == EVENT_ARRIVED) {
			endpoint->events_passed++;
			continue;
		}
		for (uint32_t i = endpoint->events_passed; i > 0; i--)
			*event_at(endpoint, i) = *event_at(endpoint, i - 1);
		endpoint->event_head++;
		if (operation)
			take_own_event(endpoint, operation, &event);
	}
	tenants_retry(endpoint);
}

static void end_own_orphans(struct spinet_endpoint *endpoint)
{
	const struct event event = { .kind = EVENT_DELIVERED, .status = SPINET_UNLOADED };

	for (size_t i = 0; i < ARRAY_SIZE(endpoint->operations); i++) {
		if (endpoint->operations[i].id && endpoint->operations[i].is_own)
			take_own_event(endpoint, &endpoint->operations[i], &event);
	}
}

int own_await(struct spinet_endpoint *endpoint, bool (*is_over)(const void *subject),
	      const void *subject, uint64_t deadline)
{
	commands_submit(endpoint, false);
	for (;;) {
		const bool is_gone = endpoint_is_gone(endpoint);

		sift_events(endpoint);
		if (is_gone)
			end_own_orphans(endpoint);
		if (is_over(subject))
			return 0;
		if (is_gone)
			return spinet_fail(ENOTCONN, "the node has been unloaded");
		if (deadline == 0) {
			look_into_quiet(endpoint);
			return -ETIMEDOUT;
		}
		endpoint_arm(endpoint);

		const int error = endpoint->events_passed < events_in_ring(endpoint) ?
					  0 :
					  sleep_until(endpoint, deadline);

		if (error)
			return error;
	}
}
