/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A group's messages, and those of them that belong to no collective. */
#include "group/group.h"

struct command group_command(const struct spinet_group *group, uint16_t kind, spinet_peer peer,
			     uint64_t tag, uint64_t address, uint64_t length)
{
	const struct span span = { length ? address : CHUNK_SIZE, NO_RING };
	const uint16_t space = group->tenant.space;
	struct command command = { .kind = kind, .connection = peer };

	if (kind == COMMAND_SEND)
		command.send = (struct send_command){
			.source = span, .length = length, .tag = tag, .region = space
		};
	else
		command.receive = (struct receive_command){ .buffer = span,
							    .size = length,
							    .shortest = length,
							    .longest = length,
							    .tag = tag,
							    .space = space };
	return command;
}

struct command errand_command(const struct spinet_group *group, uint16_t kind, spinet_peer peer,
			      enum purpose purpose, const void *bytes, uint64_t length)
{
	return group_command(group, kind, peer, tag_of(0, purpose, 0),
			     (uintptr_t)bytes - (uintptr_t)group->endpoint->memory, length);
}

static void hear(struct listener *listener, const struct spinet_event *end)
{
	struct errand *errand = (struct errand *)listener;

	errand->id = 0;
	errand->end = *end;
	errand->has_news = true;
	group_review(errand->group);
}

int errand_start(struct spinet_group *group, struct errand *errand, struct command command)
{
	const bool is_send = command.kind == COMMAND_SEND;
	const int error =
		check_room(group->endpoint,
			   (struct room){ .sends = is_send, .receives = !is_send, .commands = 1 });

	if (error)
		return error;
	*errand = (struct errand){ .listener = { hear }, .group = group };
	errand->id = own_start(group->endpoint, command, &errand->listener);
	return 0;
}

void errand_cancel(struct errand *errand)
{
	if (!errand->id || errand->is_cancelled)
		return;
	errand->is_cancelled = own_cancel(errand->group->endpoint, errand->id);
	errand->group->endpoint->tenant_needs_room |= !errand->is_cancelled;
}

bool errand_take_news(struct errand *errand)
{
	const bool has_news = errand->has_news;

	errand->has_news = false;
	return has_news;
}

bool group_await(struct spinet_group *group, bool (*is_over)(const void *subject),
		 const void *subject, uint64_t deadline)
{
	int error;

	do {
		error = own_await(group->endpoint, is_over, subject, deadline);
	} while (error == -EINTR);
	return !error;
}

static bool has_ended(const void *subject)
{
	return !((const struct errand *)subject)->id;
}

/* The node ends what is cancelled, at the latest when it gives the peer up. */
void errand_stop(struct errand *errand)
{
	while (errand->id) {
		errand_cancel(errand);
		group_await(errand->group, has_ended, errand, now_ns() + SECOND_NS);
	}
}
