/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * How the parts of the node service call one another. One thread does everything but the ticking,
 * the making and removing of heaps, and the verifying of the library's functions.
 *
 * The service writes the runtime's tables through its mapping, and takes none of their locks. So
 * whatever it removes goes in steps: it is unpublished; a grace period lets running programs end;
 * and it is freed once no descriptor refers to it. reclaim.c does the last two.
 */
#ifndef SPINET_SERVICE_SERVICE_H
#define SPINET_SERVICE_SERVICE_H

#include "base/conduit.h"
#include "base/error.h"
#include "internal/function_cleanup.h"
#include "service/records.h"

/*
 * A request's handler returns 0 with the result in reply->body, or a failure. REPLY_LATER leaves
 * the client waiting for client_reply().
 */
enum {
	REPLY_LATER = 1
};
typedef int request_handler(struct service *service, struct client *client,
			    const struct letter *request, struct letter *reply);

request_handler handle_load, handle_unload, handle_open, handle_connect, handle_peer, handle_attach,
	handle_detach, handle_state, handle_change_directory, handle_undo_directory, handle_grant,
	handle_revoke, handle_directory, handle_status, handle_trace, handle_start_tracer,
	handle_stop_tracer, handle_bind, handle_unbind, handle_add_function, handle_remove_function,
	handle_library, handle_reserve, handle_release, handle_jobs, handle_stage_in,
	handle_job_state;

/* The next free element of a table of records that begin with their tenure, from 1; or 0. */
#define next_unused(table, last) \
	next_unused_in(&(table)[0].tenure, sizeof((table)[0]), ARRAY_SIZE(table), (last))
uint32_t next_unused_in(const enum tenure *first, size_t stride, uint32_t count, uint32_t *last);

/*
 * standby.c. pin() passes a failure through; unpin() closes, and leaves 0, which means none.
 * After disown() a descriptor is still open, but a service that takes over closes it.
 */
int pin(struct service *service, int fd);
void unpin(struct service *service, int *fd);
void disown(struct service *service, int fd);
int standby_start(struct service *service);

/* loop.c */
typedef void watcher(struct service *service);
int service_watch(struct service *service, int fd, watcher *on_readable);
int service_serve(struct service *service);
void service_end(struct service *service);
void *service_map(int fd, size_t size);

/* client.c. A handler that would not give the same result twice promises it before it commits. */
void client_promise(struct service *service, const struct client *client, const json_t *result);
bool client_has_promise(const struct service *service, const struct client *client);
void client_finish_promised(struct service *service);
void client_accept(struct service *service);
void client_rescue(struct service *service);
void client_serve(struct service *service, struct client *client, uint32_t events);
void client_reply(struct service *service, struct client *client, int error, struct letter *reply);
void client_serve_again(struct service *service, struct client *client);
bool client_has_left(const struct client *client);
void client_drop(struct service *service, struct client *client);
void clients_resume(struct service *service);

/* request.c */
int request_dispatch(struct service *service, struct client *client, const struct letter *request,
		     struct letter *reply);

/* settings.c */
int settings_read(const json_t *request, struct settings *settings);
int settings_check_same(const json_t *request, const struct settings *running);
json_t *settings_describe(const struct settings *settings);

/* quota.c: what one user may hold. Each fails with the limit's name. */
int quota_check_conduit(const struct service *service, uid_t user);
int quota_check_heap(struct service *service, const struct client *client, uint32_t job,
		     uint32_t endpoint, uint64_t size);
uint64_t quota_node_memory(void);
uint64_t quota_memory_taken(struct service *service);
uint64_t quota_memory_of_job(struct service *service, uint32_t job);
int quota_check_slot(const struct service *service, const struct client *client);
uint32_t quota_connections_left(const struct service *service, const struct client *client);

/* ticker.c */
int ticker_start(struct service *service);
void ticker_stop(struct service *service);
void ticker_kick(const struct service *service);

/* snapshot.c */
request_handler handle_save, handle_restored;
bool is_restoring(const json_t *request);
void restore_follow(struct service *service, const json_t *request);

/* node.c */
int node_resume(struct service *service);
void node_end(struct service *service);

/* interface.c */
int interface_load(struct service *service, const char *name, const char *engine, json_t *reports);
int interface_unload(struct service *service, uint32_t link);
json_t *interface_describe(const struct service *service, uint32_t link);
uint32_t interface_with(const struct service *service, uint32_t ifindex);
uint32_t interface_named(const struct service *service, const char *name);
uint32_t interface_count(const struct service *service);
void interfaces_refresh(struct service *service);
const char *engine_name(const struct service *service);

/* endpoint.c */
uint32_t endpoint_find(const struct service *service, const char *name);
uint32_t endpoint_for_peer(struct service *service, const char *name);
int endpoint_for_application(struct service *service, const char *name);
int endpoint_for_role(struct service *service, const struct client *client, const char *role);

/* hold.c. hold_establish() passes a failure through. */
request_handler handle_hold, handle_hold_for_peer, handle_unhold;
uint32_t hold_named(const struct service *service, const char *name);
int hold_establish(struct service *service, uint32_t number, int error);

/* binding.c. The first message has the function loaded. */
int binding_make(struct service *service, uint32_t heap, const char *name);

/* application.c */
int heap_begin(struct service *service, const struct client *client, const json_t *request,
	       uint64_t wanted, const struct hold *hold);
bool application_is_coming(const struct service *service, uint32_t endpoint);
void application_end(struct service *service, uint32_t number);
int applications_resume(struct service *service);

/* connection.c */
struct connection *connection_by_handle(const struct service *service, uint32_t handle);
struct connection *connection_find(struct service *service, uint32_t endpoint,
				   const struct spin_address *peer);
struct connection *connection_ensure(struct service *service, uint32_t endpoint,
				     const struct spin_address *peer, enum caller caller);
struct connection_record *record_of(struct service *service, const struct connection *connection);
bool connection_is_live(const struct connection *connection) __attribute__((nonnull));
struct connection *connection_if_remote(const struct service *service, uint32_t index);
void connection_open(struct service *service, struct connection *connection);
void connection_move(struct service *service, struct connection *connection,
		     const struct spin_address *peer);
void connection_close(struct service *service, struct connection *connection, uint8_t status,
		      bool tells_peer);
void connections_close_on(struct service *service, uint32_t link, uint8_t status);
void connection_tend_soon(struct service *service, uint32_t index);
void connections_tend_all_soon(struct service *service);
void connections_tend(struct service *service);
void connections_resume(struct service *service);
const struct spin_address *peer_by_handle(const struct service *service, uint32_t handle);

/* connect.c */
void connects_answer(struct service *service);

/* control.c. control_take() is for whoever receives on the node's port. */
int control_listen(struct service *service);
void control_stop(struct service *service);
void control_receive(struct service *service);
void control_take(struct service *service, const struct datagram *datagram);

/* handshake.c */
void handshake_tend(struct service *service, struct connection *connection, uint64_t now);
void handshake_goodbye(struct service *service, const struct connection *connection,
		       uint8_t status);

/* follow.c */
int follow_listen(struct service *service);
void paths_follow(struct service *service);

/* watch.c */
void peers_watch(struct service *service);
void peers_watch_soon(struct service *service);

/* A function that is to get a slot number now, and a program when it is needed. */
struct slot_order {
	const char *name; /* in the library */
	const struct spinet_function *function;
	bool is_as_shipped;
	int shared_object; /* a file, which is copied; or 0 */
	uid_t user;
	uint32_t job;
	uint32_t budget_ns;
	struct slot view;
};

/* slot.c. Filling and preparing give the slot, which nothing names yet. */
int slot_fill(struct service *service, const struct function_order *order, const char *name,
	      struct slot view);
int slot_prepare(struct service *service, const struct slot_order *order);
int slot_function(const struct service *service, uint32_t slot, struct spinet_function **function);
void slot_release(struct service *service, uint32_t slot);
void slot_free(struct service *service, uint32_t slot);
void slots_forget_peer(struct service *service, uint32_t handle);
void slots_resume(struct service *service);
int function_in_file(const char *name, int file, struct spinet_function **function);
int function_assign(struct spinet_function *function, const json_t *assignments);
int function_of_request(const struct letter *request, struct spinet_function **function);

/* loader.c. After load_for_client(), the request is served again if the function has loaded. */
int load_now(struct service *service, uint32_t slot);
void load_soon(struct service *service, uint32_t slot);
int load_for_client(struct service *service, struct client *client, const struct slot_order *order);
void loaders_await(const struct service *service);
int loaders_resume(struct service *service);

/* residence.c */
void faults_resolve(struct service *service);
void residence_grant(struct service *service, uint32_t slot, uint32_t job);
void residence_refuse(struct service *service, uint32_t slot);
void residence_follow_jobs(struct service *service);
uint32_t residents_of(const struct service *service, uint32_t job);

/* library.c */
int library_begin(struct service *service);
uint32_t library_find(const struct service *service, const char *name, uint32_t job);
int library_requested(const struct service *service, const char *name, uint32_t job);
int library_check_name(const struct service *service, const char *name, uint32_t job);
int library_list_prepared(struct service *service, struct client *client);
uint32_t library_find_alike(const struct service *service, const uint8_t *digest);
void library_drop_job(struct service *service, uint32_t job);
void library_resume(struct service *service);

/* job.c */
int job_requested(const struct service *service, const struct client *client, const char *name);
uint32_t job_slots(const struct service *service, uint32_t job);
bool job_keeps_name(const struct endpoint_record *endpoint);
int job_claim_endpoint(struct service *service, uint32_t job, uint32_t endpoint);
void job_account(struct service *service, const struct connection *connection);
void jobs_resume(struct service *service);

/* owner.c. The last is for an application that is to have the endpoint. */
struct wire_owner owner_of(const struct service *service, uint32_t endpoint);
bool owner_admits(struct wire_owner callee, struct wire_owner caller);
void owner_change(struct service *service, uint32_t endpoint, uid_t user, uint32_t job);

/* attachment.c */
uint32_t attachment_named(const struct service *service, const char *name);
int attachment_requested(const struct service *service, const json_t *request);
int attachment_function(const struct attachment *attachment, struct spinet_function **function);
void attachments_end_with(struct service *service, uint32_t heap);
int attachment_replace(struct service *service, uint32_t number, const struct attachment *next);
int attachment_choose(const struct service *service, uint32_t known, const struct rule *rule);
int attachment_make_files(struct attachment *attachment, const json_t *request,
			  const struct spinet_function *function);
json_t *attachment_describe(const struct attachment *attachment);
void attachments_resume(struct service *service);

/* rule.c */
int rule_read(const struct service *service, const json_t *request, struct rule *rule);
uint16_t rule_slot_for(const struct service *service, const struct connection *connection);
void rule_apply(struct service *service, const struct rule *changed);

/* directory.c */
int directory_check_entry(int64_t entry);
uint16_t directory_stage(const struct service *service, const char *name);
void directory_follow_attachments(struct service *service);
void directory_resume(struct service *service);

/* entry.c */
int entry_read(const struct service *service, json_t *entry, struct directory_record *record);
json_t *entry_describe(const struct service *service, uint32_t number);
json_t *entry_save(const struct service *service, uint32_t number);

/* grant.c */
uint8_t grants_of(const struct service *service, const struct spin_address *peer);
void grants_apply(struct service *service);
json_t *grants_describe(const struct service *service);

/* steward.c. The second gives a status for a peer, NULL on this node, that calls that endpoint. */
uint8_t steward_grants_of(const struct service *service, const struct spin_address *peer);
uint8_t steward_admit(struct service *service, const char *name, const struct spin_address *peer);

/* own_heap.c */
int own_heap_make(struct service *service, enum own_heap kind, uint64_t size,
		  struct heap_files *files);
void own_heaps_provide(struct service *service);
bool heap_is_own(const struct service *service, uint32_t heap);
void heap_files_close(struct heap_files *files);

/* companion.c. The last says whether it has dealt with a function that needs a slot of the job. */
int companion_start(struct service *service);
int companion_connect(struct service *service);
bool companion_takes(struct service *service, uint32_t slot, uint32_t job);

static inline bool has_companion(const struct service *service)
{
	return service->engine->is_xdp && service->socket.process;
}

/* report.c */
void counters_add(struct counters *total, const struct counters *part);

/* trace.c: the lines that are kept, up to the one of this number. */
json_t *trace_lines(const struct service *service, uint64_t last);

/* tracer.c */
void tracer_end(struct service *service, const struct client *client);
void tracers_resume(struct service *service);
uint32_t tracer_count(const struct service *service);

/* reclaim.c */
void reclaim_soon(struct service *service);
void reclaim(struct service *service);

#endif
