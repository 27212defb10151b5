/* Where the trial runs. As the first process of its namespace, it takes both nodes with it. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "doctor/doctor.h"
#include "lab/link.h"

#define NODE_FOLDER "/run/spinet"
#define FIRST_INDEX 2
#define NOBODY	    65534

pid_t sandbox_fork(const struct trial *trial)
{
	const long namespaces =
		CLONE_NEWPID | CLONE_NEWNET | (trial->is_root ? CLONE_NEWNS : CLONE_NEWUSER);
	const pid_t child = (pid_t)syscall(SYS_clone, namespaces | SIGCHLD, 0, 0, 0, 0);

	if (child == 0)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return child;
}

static int write_setting(const char *path, const char *text)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);

	return fd < 0 || write(fd, text, strlen(text)) < 0 ? -errno : 0;
}

static int map_to_nobody(const char *path, unsigned int outside)
{
	char line[32];

	snprintf(line, sizeof(line), "%d %u 1", NOBODY, outside);
	return write_setting(path, line);
}

/* Not root, or the nodes would look for root's folder, and for another user to become. */
static int become_nobody(const struct trial *trial)
{
	int error = write_setting("/proc/self/setgroups", "deny");

	if (!error)
		error = map_to_nobody("/proc/self/uid_map", trial->user);
	return error ? error : map_to_nobody("/proc/self/gid_map", trial->group);
}

/* The nodes' sockets and pins would outlive a trial that is killed. */
static int cover_folders(const struct trial *trial)
{
	umask(022);
	mkdir(NODE_FOLDER, 0755);
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    (access(NODE_FOLDER, F_OK) == 0 &&
	     mount("tmpfs", NODE_FOLDER, "tmpfs", 0, "mode=755") < 0) ||
	    (trial->bpffs && mount("bpf", trial->bpffs, "bpf", 0, NULL) < 0))
		return -errno;
	return 0;
}

static int add_networks(struct trial *trial)
{
	for (size_t host = 0; host < TRIAL_HOSTS; host++) {
		if (host && unshare(CLONE_NEWNET) < 0)
			return -errno;
		trial->networks[host] = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
		if (trial->networks[host] < 0)
			return -errno;
	}
	return 0;
}

static struct veth_end end_at(const struct trial *trial, enum trial_host host)
{
	return (struct veth_end){ TRIAL_INTERFACE, FIRST_INDEX + host, trial->mtu, 1,
				  .namespace_fd = trial->networks[host] };
}

static int wire_up(const struct trial *trial, enum trial_host host)
{
	const struct veth_end ends[] = { end_at(trial, SENDER), end_at(trial, RECEIVER) };
	const struct lab_address address = lab_host_address(host);

	sandbox_enter(trial, host);

	AUTO_NETLINK struct mnl_socket *netlink = netlink_open(0);
	int error = netlink ? 0 : -errno;

	if (!error && host == SENDER)
		error = netlink_add_veth(netlink, &ends[SENDER], &ends[RECEIVER]);
	if (!error)
		error = netlink_set_up(netlink, ends[host].index, 0);
	return error ? error : link_add_address(netlink, ends[host].index, &address, SUBNET_SHARED);
}

bool sandbox_build(struct trial *trial)
{
	int error = trial->is_root ? cover_folders(trial) : become_nobody(trial);

	if (!error)
		error = add_networks(trial);
	if (error)
		return trial_says(trial, false, "cannot set up namespaces: %s", strerror(-error));
	for (enum trial_host host = SENDER; host < TRIAL_HOSTS && !error; host++)
		error = wire_up(trial, host);
	if (error)
		return trial_says(trial, false, "cannot make a veth pair: %s", strerror(-error));
	return trial_says(trial, true, "two private hosts on a veth pair, MTU %u", trial->mtu);
}

void sandbox_enter(const struct trial *trial, enum trial_host host)
{
	if (setns(trial->networks[host], CLONE_NEWNET) < 0)
		_exit(EXIT_FAILURE);
}
