/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The life of the node: it begins with its first interface, and ends with its last. */
#include <malloc.h>
#include <sodium.h>
#include <string.h>

#include <spinet/node.h>

#include "service/service.h"

#define DRAIN_TIME_MS 1000

static void follow_the_network(struct service *service)
{
	char news[8192];

	/* What has changed is read afresh, so an overrun loses nothing. */
	while (mnl_socket_recvfrom(service->monitor, news, sizeof(news)) > 0 || errno == ENOBUFS)
		;
	interfaces_refresh(service);
	addresses_refresh(service);
	service->ending = interface_count(service) == 0;
}

static int begin_node(struct service *service, uint16_t port)
{
	service->port = port ? port : SPINET_DEFAULT_PORT;
	service->netlink = netlink_open(0);
	service->monitor = netlink_open(RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR);
	if (!service->netlink || !service->monitor)
		return spinet_fail_errno("cannot open a netlink socket");
	if (sodium_init() < 0)
		return spinet_fail(EIO, "cannot get random numbers");

	int error = service_watch(service, mnl_socket_get_fd(service->monitor), follow_the_network);

	if (!error)
		error = handshake_listen(service);
	if (!error)
		error = kernel_load(service);
	if (error)
		return error;
	/* What a flow's function sends comes from here, and goes to "default" unless it says more.
	 */
	service->endpoints[0] =
		(struct endpoint_record){ .tenure = IN_USE, .name = "~node", .closes_at = NEVER };
	strcpy(service->state->endpoints[0].name, DEFAULT_ENDPOINT); /* NOLINT: it fits */
	addresses_refresh(service);
	return residents_load(service);
}

/* The doorbell runs in the engine of the interfaces, which is known once one is loaded. */
static int start_engine(struct service *service)
{
	int error = doorbell_create(service);

	if (!error)
		error = ticker_start(service);
	service->tends_at = 0;
	malloc_trim(0);
	return error;
}

static int load_all(struct service *service, const json_t *request, json_t *reports)
{
	const json_t *names = json_object_get(request, "interfaces");
	const json_int_t port = json_number_of(request, "port");
	int error = 0;

	if (!json_array_size(names))
		return spinet_fail(EINVAL, "name an interface to load");
	for (size_t i = 0; i < json_array_size(names); i++) {
		const char *name = json_string_value(json_array_get(names, i));

		if (!name || !if_nametoindex(name))
			return spinet_fail(ENODEV,
					   "%s: no such interface here; `ip link` lists them",
					   name ? name : "");
	}
	if (!service->state)
		error = begin_node(service, (uint16_t)port);
	else if (port && port != service->port)
		error = spinet_fail(EBUSY,
				    "the node runs on port %u, not %u; unload it to change that",
				    service->port, (uint16_t)port);
	for (size_t i = 0; i < json_array_size(names) && !error; i++)
		error = interface_load(service, json_string_value(json_array_get(names, i)),
				       json_text_of(request, "engine"), reports);
	return error || service->ticker.running ? error : start_engine(service);
}

int handle_load(struct service *service, struct client *client, const struct letter *request,
		struct letter *reply)
{
	AUTO_JSON json_t *reports = json_array();
	const int error = load_all(service, request->body, reports);
	json_t *report;
	size_t i;

	(void)client;
	if (!error) {
		reply->body = json_pack("{si sO}", "port", service->port, "interfaces", reports);
		return 0;
	}
	json_array_foreach(reports, i, report) {
		if (json_is_true(json_object_get(report, "changed")))
			interface_unload(service,
					 interface_named(service, json_text_of(report, "name")));
	}
	service->ending = interface_count(service) == 0;
	return error;
}

int handle_unload(struct service *service, struct client *client, const struct letter *request,
		  struct letter *reply)
{
	const json_t *names = json_object_get(request->body, "interfaces");
	bool leaving[NODE_LINKS] = { false };

	(void)client;
	for (size_t i = 0; i < json_array_size(names); i++) {
		const char *name = json_string_value(json_array_get(names, i));
		const uint32_t link = name ? interface_named(service, name) : 0;

		if (!link)
			return spinet_fail(ENOENT, "%s: spinet is not loaded there",
					   name ? name : "");
		leaving[link] = true;
	}
	for (uint32_t link = 1; link < NODE_LINKS; link++) {
		if (leaving[link] || !json_array_size(names))
			interface_unload(service, link);
	}
	service->ending = interface_count(service) == 0;
	reply->body = json_pack("{sb sI}", "ended", service->ending, "map",
				(json_int_t)kernel_state_id(service));
	return 0;
}

/* Lets the ticks fail what is in flight, so that each operation gets its event. */
static void drain(const struct service *service)
{
	const struct pool *pools = service->state->pools;
	const uint64_t deadline = now_ms() + DRAIN_TIME_MS;

	while ((observe(pools[POOL_SENDS].highest) || observe(pools[POOL_MESSAGES].highest)) &&
	       now_ms() < deadline) {
		ticker_kick(service);
		pause_ns(MILLISECOND_NS);
	}
}

/* The process is about to end, which releases the rest. */
void node_end(struct service *service)
{
	if (!service->state)
		return;
	for (uint32_t link = 1; link < NODE_LINKS; link++)
		interface_unload(service, link);
	connections_close_on(service, 0, SPINET_UNLOADED);
	if (service->ticker.running)
		drain(service);
	for (uint32_t heap = 1; heap < NODE_HEAPS; heap++) {
		if (service->heaps[heap].tenure == IN_USE)
			publish(service->heaps[heap].queues->closed, 1);
	}
	ticker_stop(service);
	doorbell_destroy(service);
}
