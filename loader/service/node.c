/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The life of the node: it begins with its first interface, and ends with its last. */
#include <malloc.h>
#include <sodium.h>
#include <string.h>
#include <sys/mman.h>

#include <internal/setup.h>

#include "service/service.h"

#define DRAIN_TIME_MS 1000

static int map_state(struct service *service)
{
	service->state = service_map(service->state_file, sizeof(*service->state));
	return service->state ? 0 : spinet_fail_errno("cannot map the node's state");
}

static int start_engine(struct service *service, const struct engine *engine)
{
	service->engine = engine;
	service->state_file = pin(service, engine->start(service));

	const int error = service->state_file < 0 ? service->state_file : map_state(service);

	if (!error)
		node_state_init(service->state, service->settings.port);
	return error;
}

static void stop_engine(struct service *service)
{
	if (service->state)
		munmap(take_pointer(&service->state), sizeof(*service->state));
	unpin(service, &service->state_file);
	if (service->engine)
		take_pointer(&service->engine)->stop(service);
}

static int load_interfaces(struct service *service, const json_t *request, json_t *reports)
{
	const json_t *names = json_object_get(request, "interfaces");
	int error = 0;

	for (size_t i = 0; i < json_array_size(names) && !error; i++)
		error = interface_load(service, json_string_value(json_array_get(names, i)),
				       json_text_of(request, "engine"), reports);
	return error;
}

static void undo_loads(struct service *service, json_t *reports)
{
	json_t *report;
	size_t i;

	json_array_foreach(reports, i, report) {
		if (json_is_true(json_object_get(report, "changed")))
			interface_unload(service,
					 interface_named(service, json_text_of(report, "name")));
	}
	json_array_clear(reports);
}

static int try_engine(struct service *service, const struct engine *engine, const json_t *request,
		      json_t *reports)
{
	int error = start_engine(service, engine);

	if (!error)
		error = load_interfaces(service, request, reports);
	if (error) {
		undo_loads(service, reports);
		stop_engine(service);
	}
	return error;
}

/* Another's program, an MTU and queues are the user's to mend: a slower engine would hide them. */
static bool rules_out_xdp(int error)
{
	return error && error != -EBUSY && error != -ERANGE && error != -ENOSPC;
}

static int choose_engine(struct service *service, const json_t *request, json_t *reports)
{
	const char *name = json_text_of(request, "engine");

	if (name && strcmp(name, "socket") == 0)
		return try_engine(service, &socket_engine, request, reports);

	int error = try_engine(service, &xdp_engine, request, reports);

	if (name || !rules_out_xdp(error))
		return error;

	AUTO_JSON json_t *why = json_any_text(spinet_error());

	error = try_engine(service, &socket_engine, request, reports);
	if (!error)
		json_array_insert_new(json_object_get(json_array_get(reports, 0), "notes"), 0,
				      json_sprintf("fell back to the slower socket engine: %s",
						   json_string_value(why)));
	return error;
}

static int add_own_heap(struct service *service)
{
	struct heap_files files = { -1, -1, -1 };
	const int error = service->engine->add_heap(service, 0, RINGS_ADDRESS, &files);

	cleanup_close(&files.memory);
	service->ticker.alarm = pin(service, files.alarm);
	service->ticker.bell = pin(service, files.bell);
	service->state->rings_address = OWN_HEAP_ADDRESS;
	service->state->pools[POOL_RINGS].capacity = 0; /* until they have their heap */
	return error;
}

/* What each service does once it has a node, whether it made that or took it over. */
static int begin_serving(struct service *service)
{
	int error = service->engine->resume(service);

	if (!error)
		error = ticker_start(service);
	if (!error)
		error = loaders_resume(service);
	if (!error)
		error = applications_resume(service);
	service->engine->follow_addresses(service);
	service->tends_at = 0;
	malloc_trim(0);
	return error;
}

static int begin_node(struct service *service, const json_t *request, json_t *reports)
{
	int error = sodium_init() < 0 ? spinet_fail(EIO, "cannot get random numbers") :
					settings_read(request, &service->settings);

	if (!error)
		error = follow_listen(service);
	if (!error)
		error = control_listen(service);
	if (!error)
		error = choose_engine(service, request, reports);
	if (error)
		return error;
	/* What a flow's function sends comes from here, and by default goes to "default". */
	service->endpoints[0] = (struct endpoint_record){ .tenure = IN_USE, .name = "~node" };
	strcpy(service->state->endpoints[0].name, DEFAULT_ENDPOINT); /* NOLINT: it fits */
	service->state->scratchpad_size = service->settings.scratchpad;
	error = companion_start(service);
	if (!error)
		error = add_own_heap(service);
	if (!error)
		error = companion_connect(service);
	if (!error)
		error = library_begin(service);
	if (!error)
		error = begin_serving(service);
	service->is_running = !error;
	return error;
}

/* A killed service may have left any of its steps half done. */
int node_resume(struct service *service)
{
	int error = sodium_init() < 0 ? -EIO : map_state(service);

	if (!error)
		error = follow_listen(service);
	if (!error)
		error = begin_serving(service);
	if (error)
		return error;
	connections_resume(service);
	attachments_resume(service);
	slots_resume(service);
	library_resume(service);
	jobs_resume(service);
	own_heaps_provide(service);
	tracers_resume(service);
	directory_resume(service);
	grants_apply(service);
	service->has_steward = false;
	service->routes_changed = true;
	service->follows_at = service->watches_at = service->reclaims_at = service->retries_at = 0;
	return 0;
}

static int check_load(const json_t *request)
{
	const json_t *names = json_object_get(request, "interfaces");
	const char *engine = json_text_of(request, "engine");

	if (engine && strcmp(engine, "native") != 0 && strcmp(engine, "generic") != 0 &&
	    strcmp(engine, "socket") != 0 && strcmp(engine, OFFLOAD_ENGINE) != 0)
		return spinet_fail(
			EINVAL,
			"this release has no engine \"%s\"; it has native, generic, socket and offload",
			engine);
	if (!json_array_size(names))
		return spinet_fail(EINVAL, "name an interface to load");
	for (size_t i = 0; i < json_array_size(names); i++) {
		const char *name = json_string_value(json_array_get(names, i));

		if (!name || !if_nametoindex(name))
			return spinet_fail(ENODEV,
					   "%s: no such interface here; `ip link` lists them",
					   name ? name : "");
	}
	return 0;
}

static int load(struct service *service, const json_t *request, json_t *reports)
{
	int error = check_load(request);

	if (!error && !service->is_running)
		return begin_node(service, request, reports);
	if (!error)
		error = settings_check_same(request, &service->settings);
	return error ? error : load_interfaces(service, request, reports);
}

/* Before the reply, so that the caller finds nothing left. */
static void end_if_bare(struct service *service)
{
	if (!interface_count(service))
		service_end(service);
}

int handle_load(struct service *service, struct client *client, const struct letter *request,
		struct letter *reply)
{
	AUTO_JSON json_t *reports = json_array();
	const int error = load(service, request->body, reports);

	(void)client;
	if (error)
		undo_loads(service, reports);
	else
		reply->body =
			json_pack("{si sO}", "port", service->settings.port, "interfaces", reports);
	end_if_bare(service);
	return error;
}

int handle_unload(struct service *service, struct client *client, const struct letter *request,
		  struct letter *reply)
{
	const json_t *names = json_object_get(request->body, "interfaces");
	bool leaving[NODE_LINKS] = { false };
	int error = 0;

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
		if ((leaving[link] || !json_array_size(names)) && interface_unload(service, link))
			error = -EBUSY;
	}

	const uint32_t map = xdp_map_id(service->state_file);

	end_if_bare(service);
	reply->body = json_pack("{sb sI}", "ended", service->ending, "map", (json_int_t)map);
	return error;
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

static void tell_applications(const struct service *service)
{
	for (uint32_t heap = 1; heap < NODE_HEAPS; heap++) {
		if (service->heaps[heap].tenure == IN_USE && service->heaps[heap].queues)
			publish(service->heaps[heap].queues->closed, 1);
	}
}

/* It may be repeated. The process is about to end, which releases the rest. */
void node_end(struct service *service)
{
	if (service->state) {
		for (uint32_t link = 1; link < NODE_LINKS; link++)
			interface_unload(service, link);
		connections_close_on(service, 0, SPINET_UNLOADED);
	}
	if (service->ticker.running) {
		drain(service);
		tell_applications(service);
	}
	ticker_stop(service);
	loaders_await(service);
	stop_engine(service);
	control_stop(service);
}
