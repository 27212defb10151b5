/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The service's calls. One that a killed service made may be made again by the next. */
#include <linux/bpf.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <spinet/base.h>

#include <internal/cleanup.h>

#include "base/error.h"
#include "socket/host.h"

struct errand {
	struct call call;
	struct call_files files;
	struct reply reply;
};

typedef int server(struct host *host, struct errand *errand);

static int do_nothing(struct host *host, struct errand *errand)
{
	(void)host, (void)errand;
	return 0;
}

/* ---- Heaps ---- */

static int remove_heap(struct host *host, struct errand *errand)
{
	struct host_heap *heap = &host->heaps[errand->call.subject];

	if (!heap->memory)
		return 0;
	runtime_set_heap(host->runtime, errand->call.subject, NULL, 0);
	munmap(take_pointer(&heap->memory), heap->size);
	host_unwatch(host, heap->bell);
	close(heap->alarm);
	return 0;
}

static int add_heap(struct host *host, struct errand *errand)
{
	const uint32_t number = errand->call.subject;
	const uint64_t size = errand->call.argument;
	int *fds = errand->files.fds;

	remove_heap(host, errand);
	if (errand->files.count == 1)
		fds[1] = fds[2] = -1;

	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fds[0], 0);

	if (memory == MAP_FAILED)
		return spinet_fail_errno("the socket engine cannot map a heap");
	host->heaps[number] =
		(struct host_heap){ memory, size, take_fd(&fds[1]), take_fd(&fds[2]) };
	runtime_set_heap(host->runtime, number, memory, size);

	const int error = host_watch(host, host->heaps[number].bell, SOURCE_BELL, number);

	if (error)
		remove_heap(host, errand);
	return error;
}

static int serve_detours(struct host *host, struct errand *errand)
{
	int *fds = errand->files.fds;
	const int error = alarm_map(fds[0], &host->detours.alarm);

	if (error)
		return spinet_fail(error, "the socket engine cannot hear the node: %s",
				   strerror(-error));
	host->detours.bell = take_fd(&fds[1]);
	return host_watch(host, take_fd(&fds[0]), SOURCE_DETOURS, 0);
}

/* ---- Flows ---- */

struct host_port *host_port(struct host *host, uint16_t number)
{
	for (size_t i = 0; i < ARRAY_SIZE(host->ports); i++) {
		if (host->ports[i].number == number)
			return &host->ports[i];
	}
	return NULL;
}

static int find_port(struct host *host, struct errand *errand)
{
	return host_port(host, (uint16_t)errand->call.subject) ? 0 : -ENOENT;
}

static int release_port(struct host *host, struct errand *errand)
{
	struct host_port *port = host_port(host, (uint16_t)errand->call.subject);

	if (!port || !port->number)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(port->sockets); i++)
		host_unwatch(host, port->sockets[i]);
	port->number = 0;
	return 0;
}

static int take_port(struct host *host, struct errand *errand)
{
	struct host_port *port = host_port(host, 0);
	int error = 0;

	if (!port)
		return spinet_fail(ENOSPC, "the socket engine has its limit of %d ports",
				   NODE_ATTACHMENTS);
	*port = (struct host_port){ (uint16_t)errand->call.subject, { -1, -1 } };
	for (uint32_t i = 0; i < errand->files.count && !error; i++) {
		port->sockets[i] = take_fd(&errand->files.fds[i]);
		error = host_watch(host, port->sockets[i], SOURCE_IPV4 + i, port->number);
	}
	if (error)
		release_port(host, errand);
	return error;
}

static int follow_addresses(struct host *host, struct errand *errand)
{
	struct table *table = runtime_map(host->runtime, MAP_OWN_ADDRESSES);
	AUTO_FREE struct spin_address *own = NULL;
	const int count = own_addresses(&own);

	(void)errand;
	if (count < 0)
		return count;
	table_clear(table);
	for (int i = 0; i < count; i++)
		table_put(table, own[i].host, &(uint32_t){ 1 }, BPF_ANY);
	return 0;
}

/* ---- Maps ---- */

static struct table *map_of(const struct host *host, const struct errand *errand)
{
	return runtime_map(host->runtime, errand->call.subject);
}

static int put(struct host *host, struct errand *errand)
{
	const struct call *call = &errand->call;

	return table_put(map_of(host, errand), &call->key, &call->value, call->argument);
}

static int get(struct host *host, struct errand *errand)
{
	struct table *table = map_of(host, errand);
	const void *value = table_find(table, &errand->call.key);

	if (!value)
		return -ENOENT;
	memcpy(&errand->reply.value, value, table_shape(table)->value_size);
	return 0;
}

static int remove_key(struct host *host, struct errand *errand)
{
	return table_delete(map_of(host, errand), &errand->call.key);
}

/* ---- Functions ---- */

static int unload_function(struct host *host, struct errand *errand)
{
	const uint32_t slot = errand->call.subject;

	runtime_unload_function(host->runtime, slot);
	if (!host->objects[slot])
		return 0;
	shared_object_close(take_pointer(&host->objects[slot]));
	malloc_trim(0);
	return 0;
}

static int restore_state(struct host *host, const struct errand *errand)
{
	const size_t size = errand->call.traits.state_size[STATE_ATTACHMENT];
	struct table *table = runtime_state(host->runtime, errand->call.subject, STATE_ATTACHMENT);

	if (errand->files.count < 2 ||
	    pread(errand->files.fds[1], table_find(table, &(uint32_t){ 0 }), size, 0) ==
		    (ssize_t)size)
		return 0;
	return spinet_fail(EIO, "the socket engine cannot restore the function's state");
}

static int load_function(struct host *host, struct errand *errand)
{
	const struct call *call = &errand->call;
	struct process_function function = { .traits = call->traits };

	unload_function(host, errand);

	int error =
		shared_object_open(errand->files.fds[0], &function, &host->objects[call->subject]);

	if (error)
		return error;
	if (runtime_load_function(host->runtime, call->subject, &function, call->from))
		error = spinet_fail(ENOMEM,
				    "the socket engine has no memory for the function's state");
	else
		error = restore_state(host, errand);
	if (error)
		unload_function(host, errand);
	return error;
}

struct dump {
	FILE *file;
	uint32_t value_size;
};

static void dump_one(const void *key, const void *value, void *context)
{
	const struct dump *dump = context;

	fwrite(key, sizeof(struct peer_key), 1, dump->file);
	fwrite(value, dump->value_size, 1, dump->file);
}

static int dump_state(struct host *host, struct errand *errand)
{
	static const struct peer_key nobody;
	const enum state_scope scope = (enum state_scope)errand->call.argument;
	struct table *table = runtime_state(host->runtime, errand->call.subject, scope);

	if (!table)
		return 0;

	AUTO_FCLOSE FILE *file = fdopen(errand->files.fds[0], "w");
	struct dump dump = { file, table_shape(table)->value_size };

	if (!file)
		return spinet_fail_errno("the socket engine cannot write a state");
	take_fd(&errand->files.fds[0]);
	if (scope == STATE_CONNECTION)
		table_visit(table, dump_one, &dump);
	else
		dump_one(&nobody, table_find(table, &(uint32_t){ 0 }), &dump);
	if (fflush(file) || ferror(file))
		return spinet_fail_errno("the socket engine cannot write a state");
	return 0;
}

static int forget_peer(struct host *host, struct errand *errand)
{
	struct table *table = runtime_state(host->runtime, errand->call.subject, STATE_CONNECTION);

	if (table)
		table_delete(table, &errand->call.key.peer);
	return 0;
}

static int read_counters(struct host *host, struct errand *errand)
{
	errand->reply.counters = *runtime_counters(host->runtime);
	errand->reply.counters.passed -= host->not_passed;
	errand->reply.counters.drops.no_socket += host->not_passed;
	return 0;
}

/* ---- Tracers ---- */

static int remove_ring(struct host *host, struct errand *errand)
{
	struct trace_ring *ring = runtime_trace_ring(host->runtime, errand->call.subject);

	if (ring->memory)
		munmap(take_pointer(&ring->memory), trace_ring_file_size(ring->size));
	return 0;
}

static int add_ring(struct host *host, struct errand *errand)
{
	const uint64_t size = errand->call.argument;
	void *memory = mmap(NULL, trace_ring_file_size(size), PROT_READ | PROT_WRITE, MAP_SHARED,
			    errand->files.fds[0], 0);

	if (memory == MAP_FAILED)
		return spinet_fail_errno("the socket engine cannot map a trace buffer");
	remove_ring(host, errand);
	*runtime_trace_ring(host->runtime, errand->call.subject) = (struct trace_ring){
		.memory = memory, .page = (uint64_t)getpagesize(), .size = size
	};
	return 0;
}

/* ---- Calls ---- */

void serve_reply(const struct host *host, struct reply *reply, int error)
{
	reply->error = error;
	if (error)
		snprintf(reply->text, sizeof(reply->text), "%s", spinet_error());
	send(host->files.calls, reply, sizeof(*reply), MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool serve_call(struct host *host)
{
	static server *const servers[CALL_KINDS] = {
		[CALL_NOTHING] = do_nothing,
		[CALL_ADD_HEAP] = add_heap,
		[CALL_REMOVE_HEAP] = remove_heap,
		[CALL_FIND_PORT] = find_port,
		[CALL_TAKE_PORT] = take_port,
		[CALL_RELEASE_PORT] = release_port,
		[CALL_FOLLOW_ADDRESSES] = follow_addresses,
		[CALL_PUT] = put,
		[CALL_GET] = get,
		[CALL_REMOVE] = remove_key,
		[CALL_LOAD_FUNCTION] = load_function,
		[CALL_UNLOAD_FUNCTION] = unload_function,
		[CALL_DUMP_STATE] = dump_state,
		[CALL_FORGET_PEER] = forget_peer,
		[CALL_COUNTERS] = read_counters,
		[CALL_ADD_RING] = add_ring,
		[CALL_REMOVE_RING] = remove_ring,
		[CALL_SERVE_DETOURS] = serve_detours,
	};
	struct errand errand = { 0 };
	int error = call_receive(host->files.calls, &errand.call, &errand.files);

	if (error == -EAGAIN || error == -EPIPE)
		return error == -EAGAIN;
	if (error)
		error = spinet_fail(error, "the socket engine has its limit of open files");
	else
		error = servers[errand.call.kind](host, &errand);
	call_files_close(&errand.files);
	errand.reply.number = errand.call.number;
	serve_reply(host, &errand.reply, error);
	return true;
}
