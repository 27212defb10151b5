/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What may be asked of the service, and by whom. */
#include <fcntl.h>
#include <string.h>

#include "service/service.h"

static int handle_pid(struct service *service, struct client *client, const struct letter *request,
		      struct letter *reply)
{
	(void)client, (void)request;
	reply->fds[reply->fd_count++] = fcntl(service->process, F_DUPFD_CLOEXEC, 0);
	return reply->fds[0] < 0 ? spinet_fail_errno("cannot watch the node service") : 0;
}

/* Whether an "attach" must bring the function as a shared object too, or as code for a NIC. */
static int handle_engine(struct service *service, struct client *client,
			 const struct letter *request, struct letter *reply)
{
	(void)client, (void)request;
	reply->body =
		json_pack("{sb sb sb}", "runs_shared_objects", !service->engine->is_xdp,
			  "overflows", has_companion(service), "offloads", service->offload.is_on);
	return 0;
}

/* What another host's administrators may ask through the steward, with any of these grants. */
static const struct remote_kind {
	const char *op;
	request_handler *handle;
	uint8_t grants;
} remote_kinds[] = {
	{ "directory", handle_directory, GRANT_DIRECTORY | GRANT_CALL },
	{ "change-directory", handle_change_directory, GRANT_DIRECTORY },
	{ "undo-directory", handle_undo_directory, GRANT_DIRECTORY },
	{ "hold", handle_hold_for_peer, GRANT_HOLD },
	{ "unhold", handle_unhold, GRANT_HOLD },
};

static int handle_remote(struct service *service, struct client *client,
			 const struct letter *request, struct letter *reply)
{
	const struct letter inner = { .body = json_object_get(request->body, "request") };
	const char *op = json_text_of(inner.body, "op");
	const struct connection *connection =
		connection_by_handle(service, (uint32_t)json_number_of(request->body, "peer"));
	const uint8_t grants = connection ? steward_grants_of(service, &connection->peer) : 0;

	for (size_t i = 0; op && i < ARRAY_SIZE(remote_kinds); i++) {
		if (strcmp(op, remote_kinds[i].op) != 0)
			continue;
		if (!(grants & remote_kinds[i].grants))
			return spinet_fail(EACCES, "%s", spinet_status_text(SPINET_NOT_GRANTED));
		return remote_kinds[i].handle(service, client, &inner, reply);
	}
	return spinet_fail(EPROTO, "the node service does not take this request from another");
}

static const struct request_kind {
	const char *op;
	request_handler *handle;
	enum privilege needs;
	const char *action; /* what to call it in the error */
} request_kinds[] = {
	{ "load", handle_load, OWNER, "loading this node" },
	{ "unload", handle_unload, OWNER, "unloading a node" },
	{ "pid", handle_pid, OWNER, "unloading a node" },
	{ "save", handle_save, OWNER, "saving a node" },
	{ "restored", handle_restored, OWNER, "restoring a node" },
	{ "engine", handle_engine, ADMIN, "attaching or adding a function" },
	{ "attach", handle_attach, ADMIN, "attaching a function" },
	{ "detach", handle_detach, ADMIN, "detaching a function" },
	{ "add-function", handle_add_function, ADMIN, "changing the library" },
	{ "remove-function", handle_remove_function, ADMIN, "changing the library" },
	{ "reserve", handle_reserve, ADMIN, "reserving slots" },
	{ "release", handle_release, ADMIN, "releasing a job" },
	{ "change-directory", handle_change_directory, ADMIN, "changing the directory" },
	{ "undo-directory", handle_undo_directory, ADMIN, "changing the directory" },
	{ "grant", handle_grant, OWNER, "granting a right" },
	{ "revoke", handle_revoke, OWNER, "revoking a right" },
	{ "remote", handle_remote, OWNER, "speaking for another node" },
	{ "hold", handle_hold, ADMIN, "having a node hold memory" },
	{ "unhold", handle_unhold, ADMIN, "freeing a node's held memory" },
	{ "state", handle_state, ADMIN, "reading a function's state" },
	{ "trace", handle_trace, ADMIN, "reading the trace" },
	{ "start-tracer", handle_start_tracer, ADMIN, "tracing" },
	{ "stop-tracer", handle_stop_tracer, ADMIN, "tracing" },
	{ "directory", handle_directory, ANY_USER, NULL },
	{ "status", handle_status, ANY_USER, NULL },
	{ "open", handle_open, ANY_USER, NULL },
	{ "connect", handle_connect, ANY_USER, NULL },
	{ "library", handle_library, ANY_USER, NULL },
	{ "jobs", handle_jobs, ANY_USER, NULL },
	{ "stage-in", handle_stage_in, ANY_USER, NULL },
	{ "job-state", handle_job_state, ANY_USER, NULL },
	{ "bind", handle_bind, ANY_USER, NULL },
	{ "unbind", handle_unbind, ANY_USER, NULL },
	{ "peer", handle_peer, ANY_USER, NULL },
};

/* Every release asks these in the same way, so that any can replace another's node. */
static bool is_lasting(const char *op)
{
	return op &&
	       (strcmp(op, "save") == 0 || strcmp(op, "pid") == 0 || strcmp(op, "unload") == 0);
}

int request_dispatch(struct service *service, struct client *client, const struct letter *request,
		     struct letter *reply)
{
	const char *op = json_text_of(request->body, "op");

	if (json_number_of(request->body, "protocol") != CONDUIT_PROTOCOL && !is_lasting(op))
		return spinet_fail(
			EPROTO,
			"the node service is of another release; `spinet upgrade` replaces it");
	for (size_t i = 0; op && i < ARRAY_SIZE(request_kinds); i++) {
		const struct request_kind *kind = &request_kinds[i];

		if (strcmp(op, kind->op) != 0)
			continue;
		if (client->privilege < kind->needs)
			return spinet_fail(EPERM, "%s needs root%s; run it with sudo", kind->action,
					   kind->needs == ADMIN ? " or the node's admin group" :
								  "");
		if (!service->is_running && kind->handle != handle_load)
			return spinet_fail(ENOENT,
					   "spinet is not loaded in this network namespace");
		restore_follow(service, request->body);
		return kind->handle(service, client, request, reply);
	}
	return spinet_fail(EPROTO, "the node service does not know this request");
}
