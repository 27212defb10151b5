#include "lab/place.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/vfs.h>

#include "internal/cleanup.h"

#define OWN_NET "/proc/thread-self/ns/net"
#define OWN_UTS "/proc/thread-self/ns/uts"

struct lab_text place_path(const struct lab *lab, uint32_t place, const char *kind)
{
	char file[32];

	snprintf(file, sizeof(file), "%.8s.%s", lab_place_name(place).text, kind);
	return lab_path(lab, file);
}

static int open_own(const char *path)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? lab_fail_errno("cannot open %s", path) : fd;
}

void lab_leave(int previous)
{
	if (previous < 0)
		return;
	/* To carry on in the wrong namespace would configure the wrong network. */
	if (setns(previous, 0) < 0) {
		cli_note("cannot return from a lab's namespace: %s", strerror(errno));
		abort();
	}
	close(previous);
}

void place_leave(const int *previous)
{
	lab_leave(*previous);
}

static int keep_namespace(const char *own, const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);

	if (fd < 0 || mount(own, path, NULL, MS_BIND, NULL) < 0)
		return lab_fail_errno("cannot keep a namespace at %s", path);
	return 0;
}

int place_create(const struct lab *lab, uint32_t place)
{
	const struct lab_text name = lab_place_name(place);
	AUTO_CLOSE int net = open_own(OWN_NET);
	AUTO_CLOSE int uts = open_own(OWN_UTS);
	int error;

	if (net < 0 || uts < 0)
		return net < 0 ? net : uts;
	if (unshare(CLONE_NEWNET | CLONE_NEWUTS) < 0)
		return lab_fail_errno(
			"cannot make namespaces, which takes root with CAP_SYS_ADMIN");

	if (sethostname(name.text, strlen(name.text)) < 0)
		error = lab_fail_errno("cannot name host %s", name.text);
	else
		error = keep_namespace(OWN_UTS, place_path(lab, place, "uts").text);
	if (!error)
		error = keep_namespace(OWN_NET, place_path(lab, place, "net").text);
	lab_leave(take_fd(&net));
	lab_leave(take_fd(&uts));
	return error;
}

/* Unlinking also detaches the copies of the mount that other mount namespaces hold. */
static int drop_namespace(const char *path)
{
	umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW);
	if (unlink(path) < 0 && errno != ENOENT)
		return lab_fail_errno("cannot remove %s", path);
	return 0;
}

int place_remove(const struct lab *lab, uint32_t place)
{
	const int error = drop_namespace(place_path(lab, place, "net").text);

	return error ? error : drop_namespace(place_path(lab, place, "uts").text);
}

bool place_exists(const struct lab *lab, uint32_t place)
{
	struct statfs system;

	return statfs(place_path(lab, place, "net").text, &system) == 0 &&
	       system.f_type == NSFS_MAGIC;
}

static int join(const struct lab *lab, uint32_t place, const char *kind)
{
	AUTO_CLOSE int fd = open(place_path(lab, place, kind).text, O_RDONLY | O_CLOEXEC);

	if (fd >= 0 && setns(fd, 0) == 0)
		return 0;
	if (errno == EPERM)
		return lab_fail(EPERM, "entering lab '%s' needs root; use sudo", lab->name);
	return lab_fail_errno("cannot enter %s of lab '%s'", lab_place_name(place).text, lab->name);
}

int place_enter(const struct lab *lab, uint32_t place)
{
	AUTO_CLOSE int previous = open_own(OWN_NET);
	const int error = previous < 0 ? previous : join(lab, place, "net");

	return error ? error : take_fd(&previous);
}

int place_join(const struct lab *lab, uint32_t place)
{
	const int error = join(lab, place, "net");

	return error ? error : join(lab, place, "uts");
}

int lab_enter(const struct lab *lab, uint32_t host)
{
	const int error = lab_check_host(lab, host);

	return error ? error : place_enter(lab, host);
}

static int cover(const struct lab *lab, const char *file, const char *target)
{
	if (mount(lab_path(lab, file).text, target, NULL, MS_BIND, NULL) < 0)
		return lab_fail_errno("cannot give the host its own %s", target);
	return 0;
}

/* sysfs shows the interfaces of whoever mounted it. A whole new /sys would hide bpffs and cgroups.
 */
static int show_own_interfaces(const struct lab *lab)
{
	const struct lab_text scratch = lab_path(lab, "sys");
	int error;

	if (mount("sysfs", scratch.text, "sysfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
		return lab_fail_errno("cannot mount sysfs at %s", scratch.text);
	error = cover(lab, "sys/class/net", "/sys/class/net");
	if (!error)
		error = cover(lab, "sys/devices/virtual/net", "/sys/devices/virtual/net");
	umount2(scratch.text, MNT_DETACH);
	return error;
}

/* It is where `spinet raid` looks for an array. */
static int name_cluster(const struct lab *lab)
{
	char list[LAB_MAX_HOSTS * sizeof("n63,")] = "";
	struct lab_topology topology;
	const int error = lab_read_topology(lab, &topology);

	if (error)
		return error;
	for (uint32_t host = 0, used = 0; host < topology.hosts; host++)
		used += (uint32_t)snprintf(list + used, sizeof(list) - used, "%sn%u",
					   host ? "," : "", host);
	return setenv("SPINET_CLUSTER", list, 1) < 0 ? lab_fail_errno("cannot name the hosts") : 0;
}

int lab_become_host(const struct lab *lab, uint32_t host)
{
	int error = lab_check_host(lab, host);

	if (!error)
		error = place_join(lab, host);
	if (error)
		return error;
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
		return lab_fail_errno("cannot make a mount namespace for n%u", host);
	error = name_cluster(lab);
	if (!error)
		error = cover(lab, "hosts", "/etc/hosts");
	return error ? error : show_own_interfaces(lab);
}
