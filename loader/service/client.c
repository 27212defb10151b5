/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The service's clients. A request stays in its socket until it has been answered, so a service
 * that takes over finds whatever the last one left undone, and serves it again.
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

bool client_has_promise(const struct service *service, const struct client *client)
{
	return client == &service->clients[observe(service->promise.client)] &&
	       service->promise.request == client->request;
}

/* The first promise for a request stands. */
void client_promise(struct service *service, const struct client *client, const json_t *result)
{
	struct promise *promise = &service->promise;

	if (client_has_promise(service, client))
		return;
	publish(promise->client, 0);
	promise->request = client->request;
	promise->size = json_dumpb(result, promise->result, sizeof(promise->result), JSON_COMPACT);
	if (promise->size <= sizeof(promise->result))
		publish(promise->client, (uint32_t)(client - service->clients));
}

/* A handler that finds its own work done fails for want of a subject, or has nothing to tell. */
static int keep_promise(const struct service *service, int error, struct letter *reply)
{
	if (error && error != -ENOENT && error != -ESTALE)
		return error;
	json_decref(reply->body);
	reply->body = json_loadb(service->promise.result, service->promise.size, 0, NULL);
	return 0;
}

static void forget_promise(struct service *service, const struct client *client)
{
	if (client == &service->clients[service->promise.client])
		publish(service->promise.client, 0);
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
	forget_promise(service, client);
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
	forget_promise(service, client);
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

		const bool was_promised = client_has_promise(service, client);
		int result = request_dispatch(service, client, &request, &reply);

		if (was_promised)
			result = keep_promise(service, result, &reply);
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

/* Takes the conduit. Gives its client, or NULL if that has been turned away. */
static struct client *enrol(struct service *service, int conduit)
{
	const struct ucred peer = conduit_credentials(conduit);
	const enum privilege privilege = privilege_of(service, conduit, &peer);
	const int number = admit(service, peer.uid, privilege);

	if (number < 0) {
		AUTO_LETTER struct letter refusal = { .body = failure_of(CONDUIT_ANY_ID, number) };

		conduit_send(conduit, &refusal);
		close(conduit);
		return NULL;
	}

	struct client *client = &service->clients[number];

	*client = (struct client){
		.privilege = privilege,
		.conduit = pin(service, conduit),
		.pid = peer.pid,
		.user = peer.uid,
	};
	service->client_bound = MAX(service->client_bound, (uint32_t)number + 1);
	publish(client->tenure, IN_USE);
	return client;
}

void client_accept(struct service *service)
{
	publish(service->is_accepting, true);

	const int conduit = accept4(service->listener, NULL, NULL, SOCK_CLOEXEC);

	if (conduit < 0 && errno == EMFILE)
		pause_ns(MILLISECOND_NS); /* it stays readable until a client leaves */

	struct client *client = conduit < 0 ? NULL : enrol(service, conduit);

	publish(service->is_accepting, false);
	if (client && set_events(service, client, EPOLL_CTL_ADD, EPOLLIN) < 0)
		client_drop(service, client);
}

/* An accepted socket has its listener's address. */
static bool is_stray_conduit(const struct service *service, int fd)
{
	struct sockaddr_un address = { 0 };

	if (fd == service->listener ||
	    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }) < 0 ||
	    memcmp(&address, &service->address, sizeof(address)) != 0)
		return false;
	for (uint32_t i = 0; i < service->client_bound; i++) {
		if (service->clients[i].tenure == IN_USE && service->clients[i].conduit == fd)
			return false;
	}
	return true;
}

/* The last service may have died with a conduit that it had accepted, and not yet written down. */
void client_rescue(struct service *service)
{
	for (int fd = 0; service->is_accepting && fd < MOST_DESCRIPTORS; fd++) {
		if (is_stray_conduit(service, fd)) {
			enrol(service, fd);
			break;
		}
	}
	publish(service->is_accepting, false);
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

/* Before any other request, which could make a promise in its place. */
void client_finish_promised(struct service *service)
{
	if (service->promise.client)
		client_serve(service, &service->clients[service->promise.client], EPOLLIN);
}
