/* Threaded NAPI, which only sysfs can switch on. */
#include <fcntl.h>
#include <sys/mount.h>

#include "internal/cleanup.h"
#include "lab/place.h"
#include "lab/support.h"

/* A sysfs shows the interfaces of the namespace that it was made in. This one is mounted nowhere.
 */
static int open_sysfs(void)
{
	AUTO_CLOSE int context = fsopen("sysfs", FSOPEN_CLOEXEC);

	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	return fsmount(context, FSMOUNT_CLOEXEC, 0);
}

int lab_set_host_threaded(const struct lab *lab, uint32_t host, bool on)
{
	IN_PLACE const int previous = lab_enter(lab, host);

	if (previous < 0)
		return previous;

	AUTO_CLOSE int sysfs = open_sysfs();
	AUTO_CLOSE int setting = sysfs < 0 ? -1 :
					     openat(sysfs, "class/net/" LAB_INTERFACE "/threaded",
						    O_WRONLY | O_CLOEXEC);

	if (setting < 0 || write(setting, on ? "1" : "0", 1) < 0)
		return lab_fail_errno("cannot switch threaded NAPI on n%u", host);
	return 0;
}

int lab_set_threaded(const struct lab *lab, bool on)
{
	struct lab_topology topology;
	int error = lab_read_topology(lab, &topology);

	for (uint32_t host = 0; !error && host < topology.hosts; host++)
		error = lab_set_host_threaded(lab, host, on);
	return error;
}
