/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Loading and unloading: starting the node service, and seeing it gone. */
#include <bpf/bpf.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <internal/clock.h>
#include <spinet/node.h>

#include "base/error.h"
#include "base/options.h"
#include "node/request.h"
#include "service/run.h"

#define LISTENER_FD	 3
#define LOAD_ATTEMPTS	 3
#define EXIT_PATIENCE_MS 5000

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

	unlink(address->sun_path); /* a killed service's */
	if (listener < 0 ||
	    bind(listener, (const struct sockaddr *)address, sizeof(*address)) < 0 ||
	    chmod(address->sun_path, 0666) < 0 || listen(listener, SOMAXCONN) < 0)
		return spinet_fail_errno("cannot listen at %s", address->sun_path);
	return take_fd(&listener);
}

/* Keeps nothing of the caller's: no terminal, descriptor, folder or signal handler. */
static _Noreturn void become_service(int listener, const char *path)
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
	prctl(PR_SET_NAME, "spinet-node");
	_exit(service_run(LISTENER_FD, path) ? EXIT_FAILURE : EXIT_SUCCESS);
}

static int start_service(void)
{
	struct sockaddr_un address;
	const int error = channel_path("socket", &address);
	AUTO_CLOSE int listener = error ? error : listen_at(&address);

	if (listener < 0)
		return listener;

	const pid_t child = fork();

	if (child == 0) {
		if (setsid() >= 0 && fork() == 0)
			become_service(listener, address.sun_path);
		_exit(EXIT_SUCCESS);
	}
	if (child < 0) {
		const int failure = spinet_fail_errno("cannot start the node service");

		unlink(address.sun_path);
		return failure;
	}
	while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
		;
	return 0;
}

static bool means_no_service(int error)
{
	return error == -ENOENT || error == -ECONNREFUSED;
}

/* Connects under the lock. With no service, it starts one, or else clears a dead one's socket. */
static int reach_service(bool starts)
{
	struct sockaddr_un lock_path;
	struct sockaddr_un socket_path;

	if (mkdir(CHANNEL_FOLDER, 0755) == 0)
		chmod(CHANNEL_FOLDER, 0755); /* whatever the umask: applications are not root */
	if (channel_path("lock", &lock_path) || channel_path("socket", &socket_path))
		return -EIO;

	AUTO_CLOSE int lock = lock_startup(lock_path.sun_path);

	if (lock < 0)
		return lock;

	int channel = channel_connect();

	if (means_no_service(channel) && starts) {
		const int error = start_service();

		channel = error ? error : channel_connect();
	} else if (means_no_service(channel)) {
		unlink(socket_path.sun_path);
		channel = spinet_fail(ENOENT, "spinet is not loaded in this network namespace");
	}
	unlink(lock_path.sun_path);
	return channel;
}

static json_t *interface_request(const char *op, const char *const *interfaces, size_t count)
{
	json_t *names = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(names, json_any_text(interfaces[i]));
	return json_pack("{ss so}", "op", op, "interfaces", names);
}

static int watch_service(int channel)
{
	AUTO_LETTER struct letter request = { .body = json_pack("{ss}", "op", "pid") };
	AUTO_LETTER struct letter reply = { 0 };
	const int error = channel_call(channel, &request, MANAGEMENT_TIMEOUT_MS, &reply);

	return error ? error : take_fd(&reply.fds[0]);
}

/* The kernel frees programs and maps some time after their last user has gone. */
static int await_end(int process, uint32_t map_id)
{
	const uint64_t deadline = now_ms() + EXIT_PATIENCE_MS;
	struct pollfd ended = { .fd = process, .events = POLLIN };
	uint32_t next = 0;

	while (poll(&ended, 1, 0) <= 0 ||
	       (map_id && bpf_map_get_next_id(map_id - 1, &next) == 0 && next == map_id)) {
		if (now_ms() > deadline)
			return spinet_fail(
				EBUSY,
				"the node is off its interfaces, but something still holds its programs");
		pause_ns(2 * MILLISECOND_NS);
	}
	return 0;
}

static int request_load(const char *const *interfaces, size_t count,
			const struct spinet_load_options *options, char **report)
{
	AUTO_LETTER struct letter request = { .body = interface_request("load", interfaces,
									count) };
	AUTO_CLOSE int channel = reach_service(true);

	if (channel < 0)
		return channel;
	json_object_set_new(request.body, "engine", json_any_text(options->engine));
	json_object_set_new(request.body, "port", json_integer(options->port));
	return node_request_on(channel, &request, report);
}

int spinet_node_load(const char *const *interfaces, size_t count,
		     const struct spinet_load_options *options, char **report)
{
	struct spinet_load_options how;
	int error = options_copy(&how, options);

	if (!error)
		error = node_need_root("loading a node");
	if (error)
		return error;
	/* A service that was just ending hangs up; the next attempt starts a new one. */
	for (int attempt = 0; attempt < LOAD_ATTEMPTS && (attempt == 0 || error == -ENOTCONN);
	     attempt++)
		error = request_load(interfaces, count, &how, report);
	return error;
}

int spinet_node_unload(const char *const *interfaces, size_t count)
{
	AUTO_LETTER struct letter request = { .body = interface_request("unload", interfaces,
									count) };
	AUTO_LETTER struct letter reply = { 0 };
	int error = node_need_root("unloading a node");
	AUTO_CLOSE int channel = error ? error : reach_service(false);
	AUTO_CLOSE int process = channel < 0 ? channel : watch_service(channel);

	if (process < 0)
		return process;
	error = channel_call(channel, &request, MANAGEMENT_TIMEOUT_MS, &reply);
	if (error || !json_is_true(json_object_get(reply.body, "ended")))
		return error;
	return await_end(process, (uint32_t)json_number_of(reply.body, "map"));
}
