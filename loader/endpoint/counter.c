/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An application's counters. */
#include "base/options.h"
#include "endpoint/endpoint.h"

static int no_such_counter(uint32_t counter)
{
	return spinet_fail(EINVAL, "counters are numbered 1 to %d, not %u", SPINET_COUNTERS - 1,
			   counter);
}

int check_counter(uint32_t counter)
{
	return counter < SPINET_COUNTERS ? 0 : no_such_counter(counter);
}

int check_trigger(const struct spinet_send_options *options)
{
	if (options->threshold && !options->trigger)
		return spinet_fail(EINVAL, "a threshold needs a counter as its trigger");
	return check_counter(options->trigger);
}

uint64_t spinet_counter(const struct spinet_endpoint *endpoint, uint32_t counter)
{
	return counter < SPINET_COUNTERS ? counter_value(endpoint, counter) : 0;
}

int spinet_counter_wait(struct spinet_endpoint *endpoint, uint32_t counter, uint64_t threshold,
			int64_t timeout_ns)
{
	if (counter == 0 || counter >= SPINET_COUNTERS)
		return no_such_counter(counter);

	const int error = counter_await(endpoint, counter, threshold, deadline_after(timeout_ns));

	if (error == -ETIMEDOUT)
		return spinet_fail(ETIMEDOUT, "counter %u has not reached its threshold in time",
				   counter);
	return error;
}

/* Adds 1 as the runtime's counter_add() does, for a caller that has no room for a command. */
void counter_add_here(struct spinet_endpoint *endpoint, uint32_t counter)
{
	struct triggers *triggers = &endpoint->queues->triggers;

	__atomic_add_fetch(&endpoint->queues->counters[counter], 1, __ATOMIC_SEQ_CST);
	if (!__atomic_load_n(&triggers->least[counter], __ATOMIC_SEQ_CST))
		return;
	__atomic_or_fetch(&triggers->due[counter / 64], 1ULL << (counter % 64), __ATOMIC_SEQ_CST);
	__atomic_store_n(&triggers->is_due, 1, __ATOMIC_SEQ_CST);
	commands_announce(endpoint);
}

static spinet_operation change(struct spinet_endpoint *endpoint, uint16_t kind, uint32_t counter,
			       uint64_t amount, const struct spinet_send_options *options)
{
	struct spinet_send_options how;
	int error = options_copy(&how, options);

	if (!error)
		error = counter ? check_counter(counter) : no_such_counter(counter);
	if (!error)
		error = check_trigger(&how);
	if (!error)
		error = check_room(endpoint, (struct room){ .sends = 1, .commands = 1 });
	if (error)
		return error;

	const struct command command = {
		.kind = kind,
		.operation = operation_begin(endpoint, OPERATION_COUNT, how.context, 0)->id,
		.counter = (uint16_t)counter,
		.trigger = how.trigger,
		.threshold = how.threshold,
		.amount = amount,
	};

	command_queue(endpoint, &command);
	commands_submit(endpoint, how.more);
	return command.operation;
}

spinet_operation spinet_counter_add(struct spinet_endpoint *endpoint, uint32_t counter,
				    uint64_t amount, const struct spinet_send_options *options)
{
	return change(endpoint, COMMAND_ADD_TO_COUNTER, counter, amount, options);
}

spinet_operation spinet_counter_set(struct spinet_endpoint *endpoint, uint32_t counter,
				    uint64_t value, const struct spinet_send_options *options)
{
	return change(endpoint, COMMAND_SET_COUNTER, counter, value, options);
}
