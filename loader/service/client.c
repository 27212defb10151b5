/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The service's clients. A request stays in its socket until it has been answered, so a service
 * that takes over finds whatever the last one left undone.
 */
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "service/service.h"

/* A request that has been the death of so many services is not tried again. */
#define MOST_ATTEMPTS 3

static int set_events(const struct service *service, struct client *client, int operation,
		      uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = client };

	return epoll_ctl(service->epoll, operation, client->conduit, &event);
}

static json_t *failure_of(json_int_t id, int error)
{
	return json_pack("{sI si so so}", "id", id, "errno", -error, "error",
			 json_any_text(spinet_error()), "log", json_any_text(spinet_error_log()));
}

/* A client that does not read its replies is hung up on: the service waits for nobody. */
void client_reply(struct service *service, struct client *client, int error, struct letter *reply)
{
	if (error) {
		letter_clear(reply);
		reply->body = failure_of(client->request, error);
	} else {
		reply->body = json_pack("{sI so?}", "id", (json_int_t)client->request, "result",
					reply->body);
	}
	if (conduit_send(client->conduit, reply) < 0)
		shutdown(client->conduit, SHUT_RDWR);
	conduit_discard(client->conduit);
	slot_release(service, client->prepared); /* unless the request has taken it */
	client->prepared = 0;
	set_events(service, client, EPOLL_CTL_MOD, EPOLLIN);
}

/* For a request that was left for later, and can be finished now. */
void client_serve_again(struct service *service, struct client *client)
{
	set_events(service, client, EPOLL_CTL_MOD, EPOLLIN);
}

bool client_has_left(const struct client *client)
{
	return poll(&(struct pollfd){ .fd = client->conduit, .events = POLLRDHUP }, 1, 0) > 0;
}

void client_drop(struct service *service, struct client *client)
{
	publish(client->tenure, UNUSED);
	if (client->heap)
		application_end(service, client->heap);
	tracer_end(service, client);
	slot_release(service, client->prepared);
	set_events(service, client, EPOLL_CTL_DEL, 0);
	unpin(service, &client->conduit);
	json_decref(take_pointer(&client->awaited));
}

void client_serve(struct service *service, struct client *client, uint32_t events)
{
	AUTO_LETTER struct letter request = { 0 };
	AUTO_LETTER struct letter reply = { 0 };
	int error = -EPIPE;

	if (!(events & (EPOLLRDHUP | EPOLLHUP)) && ++client->attempts <= MOST_ATTEMPTS)
		error = conduit_peek(client->conduit, client->privilege >= ADMIN, &request);
	if (error && error != -EAGAIN) {
		client_drop(service, client);
		return;
	}
	if (!error) {
		client->request = json_number_of(request.body, "id");

		const int result = request_dispatch(service, client, &request, &reply);

		if (result == REPLY_LATER)
			set_events(service, client, EPOLL_CTL_MOD, EPOLLRDHUP);
		else
			client_reply(service, client, result, &reply);
	}
	client->attempts = 0;
}

static bool is_in_group(int conduit, const struct ucred *peer, gid_t group)
{
	socklen_t size = 0;

	getsockopt(conduit, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);

	AUTO_FREE gid_t *groups = malloc(size + sizeof(gid_t));

	if (!groups || getsockopt(conduit, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
		size = 0;
	for (size_t i = 0; i < size / sizeof(gid_t); i++) {
		if (groups[i] == group)
			return true;
	}
	return peer->gid == group;
}

static enum privilege privilege_of(const struct service *service, int conduit,
				   const struct ucred *peer)
{
	const struct settings *settings = &service->settings;

	if (peer->uid == 0 || peer->uid == geteuid())
		return OWNER;
	return settings->has_admins && is_in_group(conduit, peer, settings->admins) ? ADMIN :
										      ANY_USER;
}

/* Gives the client's number. */
static int admit(struct service *service, uid_t user, enum privilege privilege)
{
	uint32_t last = 0;
	const uint32_t number = next_unused(service->clients, &last);
	const int error = privilege == OWNER ? 0 : quota_check_conduit(service, user);

	if (error)
		return error;
	return number ? (int)number :
			spinet_fail(ENOSPC, "the node service has its limit of %d clients",
				    NODE_CLIENTS - 1);
}

void client_accept(struct service *service)
{
	AUTO_CLOSE int conduit = accept4(service->listener, NULL, NULL, SOCK_CLOEXEC);

	if (conduit < 0 && errno == EMFILE)
		pause_ns(MILLISECOND_NS); /* it stays readable until a client leaves */
	if (conduit < 0)
		return;

	const struct ucred peer = conduit_credentials(conduit);
	const enum privilege privilege = privilege_of(service, conduit, &peer);
	const int number = admit(service, peer.uid, privilege);

	if (number < 0) {
		AUTO_LETTER struct letter refusal = { .body = failure_of(CONDUIT_ANY_ID, number) };

		conduit_send(conduit, &refusal);
		return;
	}

	struct client *client = &service->clients[number];

	*client = (struct client){
		.privilege = privilege,
		.conduit = pin(service, take_fd(&conduit)),
		.pid = peer.pid,
		.user = peer.uid,
	};
	service->client_bound = MAX(service->client_bound, (uint32_t)number + 1);
	publish(client->tenure, IN_USE);
	if (set_events(service, client, EPOLL_CTL_ADD, EPOLLIN) < 0)
		client_drop(service, client);
}

void clients_resume(struct service *service)
{
	for (uint32_t i = 0; i < service->client_bound; i++) {
		struct client *client = &service->clients[i];

		client->awaited = NULL;
		client->prepared = 0;
		if (client->tenure != IN_USE)
			unpin(service, &client->conduit);
		else if (set_events(service, client, EPOLL_CTL_ADD, EPOLLIN) < 0)
			shutdown(client->conduit, SHUT_RDWR);
	}
}
