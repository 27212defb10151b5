/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Loading and unloading: starting the node service, and seeing it gone. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <internal/clock.h>
#include <spinet/node.h>

#include "base/error.h"
#include "base/options.h"
#include "node/request.h"
#include "node/trust.h"
#include "service/run.h"
#include "service/xdp_engine.h"

#define LISTENER_FD	 3
#define LOAD_ATTEMPTS	 7
#define RETRY_PAUSE_NS	 (50 * MILLISECOND_NS) /* doubled each time */
#define EXIT_PATIENCE_MS 20000

DEFINE_CLEANUP(struct if_nameindex *, if_freenameindex)

/* Two loads may race to start the service. The lock's file is removed by whoever holds it. */
static int lock_startup(const char *path)
{
	for (;;) {
		AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
		struct stat status;

		if (fd < 0 || flock(fd, LOCK_EX) < 0 || fstat(fd, &status) < 0)
			return spinet_fail_errno("cannot lock %s", path);
		if (status.st_nlink)
			return take_fd(&fd);
	}
}

static int listen_at(const struct sockaddr_un *address)
{
	AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	const char *path = address->sun_path;

	if (path[0])
		unlink(path); /* a killed node's */
	if (listener < 0 ||
	    bind(listener, (const struct sockaddr *)address, sizeof(*address)) < 0 ||
	    (path[0] && chmod(path, 0666) < 0) || listen(listener, SOMAXCONN) < 0)
		return spinet_fail_errno("cannot listen at %s", path[0] ? path : "@spinet");
	return take_fd(&listener);
}

/* Keeps nothing of the caller's: no terminal, descriptor, folder or signal handler. */
static _Noreturn void become_service(int listener, const struct sockaddr_un *address)
{
	const int kept = fcntl(listener, F_DUPFD, LISTENER_FD + 1);
	const int null = open("/dev/null", O_RDWR);
	sigset_t none;

	for (int fd = 0; fd < LISTENER_FD; fd++)
		dup2(null, fd);
	if (dup2(kept, LISTENER_FD) < 0 || close_range(LISTENER_FD + 1, ~0U, 0) < 0 ||
	    chdir("/") < 0)
		_exit(EXIT_FAILURE);
	for (int number = 1; number < NSIG; number++)
		signal(number, number == SIGPIPE ? SIG_IGN : SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	_exit(service_run(LISTENER_FD, address) ? EXIT_FAILURE : EXIT_SUCCESS);
}

/* Gives a conduit to the new service. */
static int start_service(const struct sockaddr_un *address)
{
	AUTO_CLOSE int listener = listen_at(address);

	if (listener < 0)
		return listener;

	const pid_t child = fork();

	if (child == 0) {
		if (setsid() >= 0 && fork() == 0)
			become_service(listener, address);
		_exit(EXIT_SUCCESS);
	}
	if (child < 0) {
		const int failure = spinet_fail_errno("cannot start the node service");

		unlink(address->sun_path);
		return failure;
	}
	while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
		;
	return conduit_connect_at(address);
}

static bool may_use_folder(void)
{
	if (geteuid() == 0 && mkdir(CONDUIT_FOLDER, 0755) == 0)
		chmod(CONDUIT_FOLDER, 0755); /* whatever the umask: applications are not root */
	return geteuid() == 0 && access(CONDUIT_FOLDER, W_OK) == 0;
}

/* The kernel lets only one bind that address, and frees it with the node. */
static int reach_user_service(bool starts)
{
	const int conduit = conduit_connect();

	return conduit_found_nobody(conduit) && starts ? start_service(&conduit_user_address) :
							 conduit;
}

/* Connects under the lock. With no service, it starts one, or else clears a dead one's socket. */
static int reach_service(bool starts)
{
	struct sockaddr_un lock_path;
	struct sockaddr_un address;

	if (!may_use_folder())
		return reach_user_service(starts);
	if (conduit_path("lock", &lock_path) || conduit_path("socket", &address))
		return -EIO;

	AUTO_CLOSE int lock = lock_startup(lock_path.sun_path);

	if (lock < 0)
		return lock;

	int conduit = conduit_connect_at(&address);

	if (conduit_found_nobody(conduit)) {
		unlink(address.sun_path);
		conduit = starts ? start_service(&address) : reach_user_service(false);
	}
	unlink(lock_path.sun_path);
	return conduit;
}

static json_t *interface_request(const char *op, const char *const *interfaces, size_t count)
{
	json_t *names = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(names, json_any_text(interfaces[i]));
	return json_pack("{ss so}", "op", op, "interfaces", names);
}

static int watch_service(int conduit)
{
	AUTO_LETTER struct letter request = { .body = json_pack("{ss}", "op", "pid") };
	AUTO_LETTER struct letter reply = { 0 };
	const int error = conduit_call(conduit, &request, MANAGEMENT_TIMEOUT_MS, &reply);

	return error ? error : take_fd(&reply.fds[0]);
}

/* The kernel frees programs and maps some time after their last user has gone. */
static int await_end(int process, uint32_t map_id)
{
	const uint64_t deadline = now_ms() + EXIT_PATIENCE_MS;
	struct pollfd ended = { .fd = process, .events = POLLIN };

	while (poll(&ended, 1, 0) <= 0 || xdp_map_exists(map_id)) {
		if (now_ms() > deadline)
			return spinet_fail(
				EBUSY,
				"the node is off its interfaces, but something still holds its programs");
		pause_ns(2 * MILLISECOND_NS);
	}
	return 0;
}

static int request_load(json_t *body, char **report)
{
	AUTO_LETTER struct letter request = { .body = json_copy(body) };
	AUTO_CLOSE int conduit = reach_service(true);

	return conduit < 0 ? conduit : node_request_on(conduit, &request, report);
}

/*
 * Another load has won a race, a service that was just ending has hung up, or the processes of a
 * killed node have not yet let go of its port.
 */
static bool deserves_retry(int error)
{
	return error == -ENOTCONN || error == -EADDRINUSE;
}

int node_request_load(json_t *request, char **report)
{
	int error = request_load(request, report);

	for (int attempt = 1; attempt < LOAD_ATTEMPTS && deserves_retry(error); attempt++) {
		pause_ns(RETRY_PAUSE_NS << (attempt - 1));
		error = request_load(request, report);
	}
	return error;
}

int spinet_node_load(const char *const *interfaces, size_t count,
		     const struct spinet_load_options *options, char **report)
{
	AUTO_JSON json_t *request = interface_request("load", interfaces, count);
	struct spinet_load_options how;
	int error = options_copy(&how, options);

	if (!error)
		error = trust_describe(&how, request);
	if (error)
		return error;
	json_object_set_new(request, "engine", json_any_text(how.engine));
	json_object_set_new(request, "scratchpad",
			    json_integer((json_int_t)MIN(how.scratchpad, UINT32_MAX)));
	json_object_set_new(request, "slots", json_integer((json_int_t)MIN(how.slots, UINT32_MAX)));
	json_object_set_new(request, "when_full", json_any_text(how.when_full));
	json_object_set_new(request, "port", json_integer(how.port));
	return node_request_load(request, report);
}

static int request_unload(const char *const *interfaces, size_t count)
{
	AUTO_LETTER struct letter request = { .body = interface_request("unload", interfaces,
									count) };
	AUTO_LETTER struct letter reply = { 0 };
	AUTO_CLOSE int conduit = reach_service(false);
	AUTO_CLOSE int process = conduit < 0 ? conduit : watch_service(conduit);

	if (process < 0)
		return conduit_found_nobody(process) ?
			       spinet_fail(ENOENT,
					   "spinet is not loaded in this network namespace") :
			       process;

	const int error = conduit_call(conduit, &request, MANAGEMENT_TIMEOUT_MS, &reply);

	if (error || !json_is_true(json_object_get(reply.body, "ended")))
		return error;
	return await_end(process, (uint32_t)json_number_of(reply.body, "map"));
}

static bool is_among(const char *name, const char *const *interfaces, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (interfaces[i] && strcmp(interfaces[i], name) == 0)
			return true;
	}
	return false;
}

/* A killed node leaves its stubs in libxdp's dispatchers. Gives how many interfaces had one. */
static int sweep(const char *const *interfaces, size_t count)
{
	AUTO_NETLINK struct mnl_socket *netlink = netlink_open(0);
	AUTO(if_freenameindex) struct if_nameindex *all = netlink ? if_nameindex() : NULL;
	int total = 0;

	for (const struct if_nameindex *each = all; each && each->if_index; each++) {
		struct link_facts facts;

		if ((count && !is_among(each->if_name, interfaces, count)) ||
		    link_read(netlink, each->if_index, &facts))
			continue;

		const int removed = hook_sweep(&facts);

		if (removed < 0)
			return removed;
		total += removed > 0;
	}
	return total;
}

int spinet_node_unload(const char *const *interfaces, size_t count)
{
	const int error = request_unload(interfaces, count);
	const int swept = !error || error == -ENOENT ? sweep(interfaces, count) : 0;

	if (swept < 0)
		return swept;
	/* A refusal has unloaded nothing, so each that was named must have had only a stub. */
	return swept > 0 && (size_t)swept >= count ? 0 : error;
}
