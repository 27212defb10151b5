/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Reservations. Schedulers only count; this is what decides. A job's endpoints keep their names
 * until it is released, and then go with all their connections, so nothing of it meets the next
 * job.
 */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include <spinet/job.h>

#include "service/service.h"

_Static_assert(SPINET_MAX_JOBS == JOB_OF_SHELF - 1, "the limit must be the table's");

static uint32_t job_named(const struct service *service, const char *name)
{
	for (uint32_t job = 1; job < JOB_OF_SHELF && name; job++) {
		if (service->jobs[job].tenure == IN_USE &&
		    strcmp(service->jobs[job].name, name) == 0)
			return job;
	}
	return 0;
}

/* Gives the number of a job that the client may act for. */
int job_requested(const struct service *service, const struct client *client, const char *name)
{
	const uint32_t job = job_named(service, name);

	if (!job)
		return spinet_fail(
			ENOENT, "job %s has no reservation on this node; `spinet jobs` lists them",
			name ? name : "");
	if (service->jobs[job].user != client->user && client->privilege < OWNER)
		return spinet_fail(EPERM, "job %s belongs to user %u", name,
				   service->jobs[job].user);
	return (int)job;
}

/* Job 0 has those that are not reserved. */
uint32_t job_slots(const struct service *service, uint32_t job)
{
	uint32_t left = service->settings.slots;

	if (job)
		return service->jobs[job].tenure == IN_USE ? service->jobs[job].slots : 0;
	for (uint32_t i = 1; i < JOB_OF_SHELF; i++)
		left -= service->jobs[i].tenure == IN_USE ? service->jobs[i].slots : 0;
	return left;
}

/* ---- Usage ---- */

static void add_traffic(struct usage *usage, const struct connection *connection)
{
	usage->packets += connection->segments_sent + connection->segments_received;
	usage->bytes += connection->bytes_sent + connection->bytes_received;
}

static uint32_t job_of(const struct service *service, const struct connection *connection)
{
	return service->endpoints[connection->endpoint % NODE_ENDPOINTS].job;
}

/* For a connection that is closing. */
void job_account(struct service *service, const struct connection *connection)
{
	if (job_of(service, connection))
		add_traffic(&service->jobs[job_of(service, connection)].usage, connection);
}

/* Adds what each job's connections have carried to its element of `usages`. */
static void gather_traffic(const struct service *service, struct usage *usages)
{
	for (uint32_t i = 1; i < NODE_CONNECTIONS; i++) {
		const struct connection *connection = &service->state->connections[i];

		if (service->connections[i].tenure == IN_USE)
			add_traffic(&usages[job_of(service, connection)], connection);
	}
}

/* A name that the node made never comes back, so no late message can find it. */
bool job_keeps_name(const struct endpoint_record *endpoint)
{
	return endpoint->tenure == IN_USE && endpoint->job && endpoint->name[0] != MADE_NAME_MARK;
}

/* For an application of this job, or of none, that is to have the endpoint. */
int job_claim_endpoint(struct service *service, uint32_t job, uint32_t endpoint)
{
	struct endpoint_record *record = &service->endpoints[endpoint];
	struct usage before = { 0 };

	if (record->job && record->job != job)
		return spinet_fail(EADDRINUSE, "endpoint %s belongs to job %s; choose another name",
				   record->name, service->jobs[record->job].name);
	for (uint32_t i = 1; i < NODE_CONNECTIONS && record->job != job; i++) {
		const struct connection *connection = &service->state->connections[i];

		if (service->connections[i].tenure == IN_USE && connection->endpoint == endpoint)
			add_traffic(&before, connection);
	}
	service->jobs[job].usage.packets -= before.packets;
	service->jobs[job].usage.bytes -= before.bytes;
	record->job = job;
	publish(service->state->endpoints[endpoint].job, job);
	return 0;
}

static json_t *describe(struct service *service, uint32_t number, const struct usage *live)
{
	const struct job_record *job = &service->jobs[number];
	const uint64_t elapsed = now_ms() - job->reserved_at;
	uint32_t endpoints = 0;

	for (uint32_t i = 1; i < NODE_HEAPS; i++)
		endpoints += service->heaps[i].tenure == IN_USE && service->heaps[i].job == number;
	return json_pack("{ss sI si si so so si so so so so}", "job", job->name, "user",
			 (json_int_t)job->user, "slots", (int)job->slots, "resident",
			 (int)residents_of(service, number), "memory", json_any_u64(job->memory),
			 "heap_bytes", json_any_u64(quota_memory_of_job(service, number)),
			 "endpoints", (int)endpoints, "elapsed_ms", json_any_u64(elapsed),
			 "slot_ms", json_any_u64(elapsed * job->slots), "packets",
			 json_any_u64(job->usage.packets + live->packets), "bytes",
			 json_any_u64(job->usage.bytes + live->bytes));
}

static uint64_t free_memory(struct service *service)
{
	const uint64_t all = quota_node_memory();

	return all - MIN(all, quota_memory_taken(service));
}

int handle_jobs(struct service *service, struct client *client, const struct letter *request,
		struct letter *reply)
{
	struct usage live[NODE_JOBS] = { 0 };
	json_t *jobs = json_array();

	(void)client, (void)request;
	gather_traffic(service, live);
	for (uint32_t job = 1; job < JOB_OF_SHELF; job++) {
		if (service->jobs[job].tenure == IN_USE)
			json_array_append_new(jobs, describe(service, job, &live[job]));
	}
	reply->body =
		json_pack("{si si so so so}", "slots", (int)service->settings.slots, "free_slots",
			  (int)job_slots(service, 0), "memory", json_any_u64(quota_node_memory()),
			  "free_memory", json_any_u64(free_memory(service)), "jobs", jobs);
	return 0;
}

/* ---- Reserving ---- */

static int read_reservation(const struct service *service, const struct client *client,
			    const json_t *request, struct job_record *job)
{
	const char *name = json_text_of(request, "job");
	const json_t *user = json_object_get(request, "user");
	const uint64_t slots = (uint64_t)json_number_of(request, "slots");
	const uint64_t memory = (uint64_t)json_number_of(request, "memory");
	const uint64_t budget = (uint64_t)json_number_of(request, "budget_ns");

	if (name_check("a job", name))
		return -EINVAL;
	if (!slots)
		return spinet_fail(EINVAL, "a job reserves at least one slot");
	if (slots > service->settings.slots)
		return spinet_fail(ERANGE,
				   "job %s asks for %" PRIu64 " slots, but this node has only %u",
				   name, slots, service->settings.slots);
	if (memory > quota_node_memory())
		return spinet_fail(
			ERANGE, "job %s asks for %" PRIu64 " MiB, but this node has only %" PRIu64,
			name, memory >> 20, quota_node_memory() >> 20);
	if (budget > SECOND_NS)
		return spinet_fail(EINVAL, "a budget is for one packet, and at most 1s");
	*job = (struct job_record){
		.user = user ? (uid_t)json_integer_value(user) : client->user,
		.slots = (uint32_t)slots,
		.budget_ns = budget ? (uint32_t)budget : SPINET_DEFAULT_BUDGET_NS,
		.memory = roundup(memory, (uint64_t)CHUNK_SIZE),
		.reserved_at = now_ms(),
	};
	memcpy(job->name, name, strlen(name));
	return 0;
}

static int check_same(const struct job_record *known, const struct job_record *asked)
{
	if (known->user == asked->user && known->slots == asked->slots &&
	    known->memory == asked->memory && known->budget_ns == asked->budget_ns)
		return 0;
	return spinet_fail(EEXIST, "job %s has another reservation here; release it first",
			   known->name);
}

static int check_room(struct service *service, const struct job_record *job)
{
	if (job->slots > job_slots(service, 0))
		return spinet_fail(EAGAIN, "job %s asks for %u slots, and %u of %u are free now",
				   job->name, job->slots, job_slots(service, 0),
				   service->settings.slots);
	if (job->memory > free_memory(service))
		return spinet_fail(EAGAIN,
				   "job %s asks for %" PRIu64 " MiB, and %" PRIu64 " are free now",
				   job->name, job->memory >> 20, free_memory(service) >> 20);
	return 0;
}

int handle_reserve(struct service *service, struct client *client, const struct letter *request,
		   struct letter *reply)
{
	struct job_record job = { 0 };
	int error = read_reservation(service, client, request->body, &job);
	const uint32_t known = error ? 0 : job_named(service, job.name);

	(void)reply;
	if (known)
		return check_same(&service->jobs[known], &job);
	if (!error)
		error = check_room(service, &job);
	if (error)
		return error;

	const uint32_t number = next_unused(service->jobs, &service->last_job);

	if (!number)
		return spinet_fail(EAGAIN, "the node has its limit of %d jobs now",
				   SPINET_MAX_JOBS);
	service->jobs[number] = job;
	publish(service->jobs[number].tenure, IN_USE);
	residence_follow_jobs(service);
	return 0;
}

/* ---- Releasing. Each step may be taken twice. ---- */

/* Their processes, if they are still there, find the node gone. */
static void end_applications(struct service *service, uint32_t job)
{
	each_client(client, service)
	{
		const struct heap_record *heap = &service->heaps[client->heap];

		if (!client->heap || heap->job != job)
			continue;
		if (heap->queues)
			publish(heap->queues->closed, 1);
		client_drop(service, client);
	}
	for (uint32_t i = 1; i < NODE_HEAPS; i++) {
		if (service->heaps[i].job == job)
			service->heaps[i].job = 0;
	}
}

/* Whoever has one of their names next gets a new endpoint, at which no old message waits. */
static void end_endpoints(struct service *service, uint32_t job)
{
	for (uint32_t i = 1; i < NODE_CONNECTIONS; i++) {
		struct connection *connection = &service->state->connections[i];

		if (service->connections[i].tenure == IN_USE && job_of(service, connection) == job)
			connection_close(service, connection, SPINET_PEER_CLOSED, true);
	}
	for (uint32_t i = 1; i < NODE_ENDPOINTS; i++) {
		struct endpoint_record *record = &service->endpoints[i];

		if (record->job != job)
			continue;
		if (record->tenure == IN_USE)
			publish(record->tenure, UNPUBLISHED);
		publish(service->state->endpoints[i].job, 0);
		publish(record->job, 0);
	}
}

static void release(struct service *service, uint32_t job)
{
	publish(service->jobs[job].tenure, UNPUBLISHED);
	end_applications(service, job);
	end_endpoints(service, job);
	library_drop_job(service, job);
	residence_follow_jobs(service);
	service->jobs[job] = (struct job_record){ .tenure = UNUSED };
	reclaim_soon(service);
}

int handle_release(struct service *service, struct client *client, const struct letter *request,
		   struct letter *reply)
{
	const char *name = json_text_of(request->body, "job");
	const uint32_t job = job_named(service, name);
	struct usage live[NODE_JOBS] = { 0 };

	if (name_check("a job", name))
		return -EINVAL;
	if (!job)
		return 0;
	if (client->heap && service->heaps[client->heap].job == job)
		return spinet_fail(EINVAL, "a job cannot be released by way of its own endpoint");
	gather_traffic(service, live);
	reply->body = describe(service, job, &live[job]);
	client_promise(service, client, reply->body);
	release(service, job);
	return 0;
}

void jobs_resume(struct service *service)
{
	for (uint32_t job = 1; job < JOB_OF_SHELF; job++) {
		if (service->jobs[job].tenure == UNPUBLISHED)
			release(service, job);
	}
	residence_follow_jobs(service);
}
