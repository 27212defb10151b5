/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The socket engine as the service sees it: a process without privilege, and calls to it. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "base/bell.h"
#include "base/bytes.h"
#include "function/state_shape.h"
#include "service/service.h"
#include "socket/call.h"
#include "socket/inbox.h"
#include "socket/start.h"

/* The wait is counted in steps, so that a time in which both were stopped does not count. */
#define CALL_LIMIT_MS 8000
#define CALL_STEP_MS  100
#define EXIT_LIMIT_MS 1000

#define DATAGRAMS_AT_ONCE 64
#define LARGEST_ERRNO	  4095

/* ---- Calls ---- */

static bool becomes_readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout_ms) > 0;
}

/* Nothing works without the engine, and no later call must wait for it. */
static int give_up(struct service *service, const char *what)
{
	pidfd_send_signal(service->socket.process, SIGKILL, NULL, 0);
	shutdown(service->socket.calls, SHUT_RDWR);
	service->ending = true;
	return spinet_fail(ENOTCONN, "the socket engine has %s, and the node ends with it", what);
}

static int error_of(const struct reply *reply)
{
	if (!reply->error)
		return 0;
	return spinet_fail(reply->error < 0 && reply->error >= -LARGEST_ERRNO ? reply->error : EIO,
			   "%.*s", (int)sizeof(reply->text), reply->text);
}

/* A reply with another number is that of a service which was killed. */
static int await_reply(struct service *service, struct reply *reply)
{
	const struct socket_engine *engine = &service->socket;

	for (int waited = 0; waited < CALL_LIMIT_MS; waited += CALL_STEP_MS) {
		if (!becomes_readable(engine->calls, CALL_STEP_MS))
			continue;
		if (recv(engine->calls, reply, sizeof(*reply), MSG_DONTWAIT) != sizeof(*reply))
			return give_up(service, "died");
		if (reply->number == engine->last_call)
			return error_of(reply);
	}
	return give_up(service, "stopped answering");
}

static int exchange_alone(struct service *service, struct call *call,
			  const struct call_files *files, struct reply *reply)
{
	call->number = ++service->socket.last_call;

	const int error = call_send(service->socket.calls, call, files);

	if (error == -EPIPE || error == -ECONNRESET)
		return give_up(service, "died");
	if (error)
		return spinet_fail(error, "cannot call the socket engine: %s", strerror(-error));
	return await_reply(service, reply);
}

/* Beside XDP, the threads that make and remove heaps call too. */
static int exchange(struct service *service, struct call *call, const struct call_files *files,
		    struct reply *reply)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&lock);

	const int error = exchange_alone(service, call, files, reply);

	pthread_mutex_unlock(&lock);
	return error;
}

static int ask(struct service *service, struct call call, const struct call_files *files)
{
	struct reply reply;

	return exchange(service, &call, files, &reply);
}

/* ---- The process ---- */

/* Whoever else holds it cannot shrink it under the engine's or the service's mapping. */
static int create_memory(const char *name, uint64_t size)
{
	AUTO_CLOSE int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || ftruncate(fd, (off_t)size) < 0 ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
		return spinet_fail_errno("cannot make shared memory for the socket engine");
	return take_fd(&fd);
}

/* Returns the engine's end. */
static int create_pair(struct service *service, int *own)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return spinet_fail_errno("cannot make a socket for the socket engine");
	*own = pin(service, ends[0]);
	return ends[1];
}

static int spawn(struct service *service, int state, const int *sockets)
{
	struct socket_engine *engine = &service->socket;
	AUTO_CLOSE int calls = create_pair(service, &engine->calls);
	AUTO_CLOSE int datagrams = calls < 0 ? calls : create_pair(service, &engine->datagrams);
	const struct host_files files = {
		calls, datagrams, state, { sockets[0], sockets[1] }, service->settings.port
	};

	if (datagrams < 0)
		return datagrams;
	enlarge_buffers(datagrams);
	inbox_prepare(files.sockets[0], true);
	inbox_prepare(files.sockets[1], false);

	const pid_t pid = fork();

	if (pid == 0) {
		/* The child runs unverified code, and this mapping holds the node's secrets. */
		if (munmap(service, sizeof(*service)) < 0)
			_exit(EXIT_FAILURE);
		host_start(&files);
	}

	const int process = pid < 0 ? -1 : pidfd_open(pid, 0);

	if (process < 0)
		return spinet_fail_errno("cannot start the socket engine");
	engine->process = pin(service, process);
	engine->last_call = 0;
	return 0;
}

static int start(struct service *service)
{
	AUTO_CLOSE int state = create_memory("spinet-node", sizeof(struct node_state));
	struct reply reply;
	int error = state < 0 ? state : spawn(service, state, service->control);

	if (!error)
		error = await_reply(service, &reply);
	return error ? error : take_fd(&state);
}

static void take_datagrams(struct service *service)
{
	for (int i = 0; i < DATAGRAMS_AT_ONCE; i++) {
		struct datagram datagram;
		const ssize_t size =
			recv(service->socket.datagrams, &datagram, sizeof(datagram), MSG_DONTWAIT);

		if (size != sizeof(datagram)) {
			if (size >= 0 || errno != EAGAIN)
				give_up(service, "died");
			return;
		}
		memset(datagram.peer.endpoint, 0, sizeof(datagram.peer.endpoint));
		control_take(service, &datagram);
	}
}

static int resume(struct service *service)
{
	return service_watch(service, service->socket.datagrams, take_datagrams);
}

static void stop(struct service *service)
{
	struct socket_engine *engine = &service->socket;
	siginfo_t ignored;

	unpin(service, &engine->calls);
	unpin(service, &engine->datagrams);
	if (!engine->process)
		return;
	if (!becomes_readable(engine->process, EXIT_LIMIT_MS)) {
		pidfd_send_signal(engine->process, SIGKILL, NULL, 0);
		becomes_readable(engine->process, CALL_LIMIT_MS);
	}
	/* After a takeover it is not this process's child, and another reaps it. */
	waitid(P_PIDFD, (id_t)engine->process, &ignored, WEXITED | WNOHANG);
	unpin(service, &engine->process);
}

/* ---- Interfaces and ports ---- */

/* The sockets serve every interface; the runtime heeds those that are in the node's links. */
static int attach(struct service *service, uint32_t link, const struct link_facts *facts,
		  const char *name, json_t *notes)
{
	(void)service, (void)link, (void)facts, (void)name, (void)notes;
	return 0;
}

static int detach(struct service *service, uint32_t link)
{
	(void)service, (void)link;
	return 0;
}

static int refuse_port(uint16_t port, int error)
{
	if (error == -EADDRINUSE)
		return spinet_fail(
			error,
			"UDP port %u is in use, and the socket engine cannot share a flow's port with a socket",
			port);
	return spinet_fail(error, "cannot use UDP port %u: %s", port, strerror(-error));
}

/* The service opens the sockets, as the engine could not bind a low port even on root's node. */
static int take_port(struct service *service, uint16_t port, bool is_taken)
{
	AUTO_CALL_FILES struct call_files files = { 0 };
	const struct call first = { .kind = is_taken ? CALL_FIND_PORT : CALL_RELEASE_PORT,
				    .subject = port };
	const int error = ask(service, first, NULL);

	if (error != -ENOENT)
		return error;
	for (uint32_t i = 0; i < ARRAY_SIZE(service->control) && service->control[i] >= 0; i++) {
		const int socket = datagram_listen(port, i == 0);

		if (socket < 0)
			return refuse_port(port, socket);
		inbox_prepare(socket, i == 0);
		files.fds[files.count++] = socket;
	}
	return ask(service, (struct call){ .kind = CALL_TAKE_PORT, .subject = port }, &files);
}

static void follow_addresses(struct service *service)
{
	ask(service, (struct call){ .kind = CALL_FOLLOW_ADDRESSES }, NULL);
	publish(service->state->address_changes, service->state->address_changes + 1);
}

/* ---- Heaps ---- */

static int add_heap(struct service *service, uint32_t heap, uint64_t size, struct heap_files *files)
{
	AUTO_CLOSE int sounding = -1;

	*files = (struct heap_files){ .memory = create_memory("spinet-heap", size),
				      .alarm = -1,
				      .bell = -1 };
	if (files->memory < 0)
		return files->memory;
	files->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (files->bell < 0 || alarm_create(&files->alarm, &sounding) < 0)
		return spinet_fail_errno("cannot make a heap's bell and alarm");
	return ask(service,
		   (struct call){ .kind = CALL_ADD_HEAP, .subject = heap, .argument = size },
		   &(struct call_files){ { files->memory, sounding, files->bell }, 3 });
}

static void remove_heap(struct service *service, uint32_t heap)
{
	ask(service, (struct call){ .kind = CALL_REMOVE_HEAP, .subject = heap }, NULL);
}

static void await_grace(struct service *service)
{
	ask(service, (struct call){ .kind = CALL_NOTHING }, NULL);
}

/* ---- Maps ---- */

static struct call map_call(enum call_kind kind, enum node_map map, const void *key)
{
	const struct table_shape *shape = runtime_map_shape(map);
	struct call call = { .kind = kind, .subject = map };

	if (shape->key_size > sizeof(call.key) || shape->value_size > sizeof(call.value))
		abort(); /* a new map needs its types in call.h */
	if (shape->key_size)
		memcpy(&call.key, key, shape->key_size);
	return call;
}

static int put(struct service *service, enum node_map map, const void *key, const void *value,
	       uint64_t flags)
{
	struct call call = map_call(CALL_PUT, map, key);

	memcpy(&call.value, value, runtime_map_shape(map)->value_size);
	call.argument = flags;
	return ask(service, call, NULL);
}

static int get(struct service *service, enum node_map map, const void *key, void *value)
{
	struct call call = map_call(CALL_GET, map, key);
	struct reply reply;
	const int error = exchange(service, &call, NULL, &reply);

	if (!error)
		memcpy(value, &reply.value, runtime_map_shape(map)->value_size);
	return error;
}

static int remove_key(struct service *service, enum node_map map, const void *key)
{
	return ask(service, map_call(CALL_REMOVE, map, key), NULL);
}

/* ---- Functions ---- */

static int load_function(struct service *service, uint32_t slot, const struct function_order *order)
{
	const struct call call = { .kind = CALL_LOAD_FUNCTION,
				   .subject = slot,
				   .traits = order->traits,
				   .from = order->from };
	AUTO_CLOSE int state =
		order->state ?
			file_of_bytes(order->state, order->traits.state_size[STATE_ATTACHMENT]) :
			-1;

	if (order->state && state < 0)
		return spinet_fail(state, "cannot restore the function's state: %s",
				   strerror(-state));
	service->socket.traits[slot] = order->traits;
	return ask(service, call,
		   &(struct call_files){ { order->shared_object, state }, order->state ? 2 : 1 });
}

static void unload_function(struct service *service, uint32_t slot)
{
	ask(service, (struct call){ .kind = CALL_UNLOAD_FUNCTION, .subject = slot }, NULL);
}

static int visit_state(struct service *service, uint32_t slot, enum state_scope scope,
		       table_visitor *visit, void *context)
{
	const size_t stride = sizeof(struct peer_key) +
			      state_shape(&service->socket.traits[slot], scope).value_size;
	const struct call call = { .kind = CALL_DUMP_STATE, .subject = slot, .argument = scope };
	AUTO_CLOSE int file = memfd_create("spinet-state", MFD_CLOEXEC);
	const int error = file < 0 ? spinet_fail_errno("cannot make a file for the state") :
				     ask(service, call, &(struct call_files){ { file }, 1 });
	size_t size = 0;

	if (error)
		return error;

	AUTO_FREE char *states = bytes_of_file(file, &size);

	if (!states)
		return spinet_fail(ENOMEM, "out of memory for the state");
	for (size_t at = 0; at + stride <= size; at += stride)
		visit(states + at, states + at + sizeof(struct peer_key), context);
	return 0;
}

static void forget_peer(struct service *service, uint32_t slot, const struct peer_key *peer)
{
	if (service->socket.traits[slot].state_size[STATE_CONNECTION])
		ask(service,
		    (struct call){ .kind = CALL_FORGET_PEER, .subject = slot, .key.peer = *peer },
		    NULL);
}

static int add_counters(struct service *service, struct counters *total)
{
	struct reply reply;
	const int error = exchange(service, &(struct call){ .kind = CALL_COUNTERS }, NULL, &reply);

	if (!error)
		counters_add(total, &reply.counters);
	return error;
}

/* ---- Tracers ---- */

static int add_ring(struct service *service, uint32_t tracer, uint64_t size)
{
	const struct call call = { .kind = CALL_ADD_RING, .subject = tracer, .argument = size };
	AUTO_CLOSE int memory = create_memory("spinet-trace", trace_ring_file_size(size));
	const int error =
		memory < 0 ? memory : ask(service, call, &(struct call_files){ { memory }, 1 });

	return error ? error : take_fd(&memory);
}

static void remove_ring(struct service *service, uint32_t tracer)
{
	ask(service, (struct call){ .kind = CALL_REMOVE_RING, .subject = tracer }, NULL);
}

/* ---- Beside a node in XDP ---- */

int socket_start_beside(struct service *service)
{
	const int error = spawn(service, service->state_file, (const int[]){ -1, -1 });
	struct reply reply;

	return error ? error : await_reply(service, &reply);
}

int socket_share_heap(struct service *service, uint32_t heap, uint64_t size, int memory)
{
	return ask(service,
		   (struct call){ .kind = CALL_ADD_HEAP, .subject = heap, .argument = size },
		   &(struct call_files){ { memory }, 1 });
}

int socket_serve_detours(struct service *service, const struct heap_files *files)
{
	return ask(service, (struct call){ .kind = CALL_SERVE_DETOURS },
		   &(struct call_files){ { files->alarm, files->bell }, 2 });
}

const struct engine socket_engine = {
	.start = start,
	.resume = resume,
	.stop = stop,
	.attach = attach,
	.detach = detach,
	.take_port = take_port,
	.follow_addresses = follow_addresses,
	.add_heap = add_heap,
	.remove_heap = remove_heap,
	.await_grace = await_grace,
	.put = put,
	.get = get,
	.remove = remove_key,
	.load_function = load_function,
	.unload_function = unload_function,
	.visit_state = visit_state,
	.forget_peer = forget_peer,
	.add_counters = add_counters,
	.add_ring = add_ring,
	.remove_ring = remove_ring,
};
