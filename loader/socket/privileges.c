/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "socket/privileges.h"

#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <internal/cleanup.h>

#include "base/error.h"

#define NOBODY 65534

/* `unshare -r` calls an ordinary user root, and has no other user to become. */
static bool root_is_an_ordinary_user(void)
{
	AUTO_FCLOSE FILE *map = fopen("/proc/self/uid_map", "re");
	char line[64];
	char *end;

	if (!map || !fgets(line, sizeof(line), map))
		return false;

	const unsigned long inside = strtoul(line, &end, 10);
	const unsigned long outside = strtoul(end, &end, 10);

	return inside == 0 && outside != 0 && strtoul(end, NULL, 10) == 1 && fgetc(map) == EOF;
}

static bool is_root(void)
{
	uid_t real = 0;
	uid_t effective = 0;
	uid_t saved = 0;

	getresuid(&real, &effective, &saved);
	return (real == 0 || effective == 0 || saved == 0) && !root_is_an_ordinary_user();
}

static long on_capabilities(long call, struct __user_cap_data_struct *sets)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };

	return syscall(call, &header, sets);
}

bool privileges_are_held(void)
{
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	return is_root() || on_capabilities(SYS_capget, sets) < 0 || sets[0].permitted ||
	       sets[1].permitted;
}

int privileges_drop(void)
{
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	if (is_root() && (setgroups(0, NULL) < 0 || setresgid(NOBODY, NOBODY, NOBODY) < 0 ||
			  setresuid(NOBODY, NOBODY, NOBODY) < 0))
		return spinet_fail_errno("handlers in user space never run as root; start this as "
					 "another user, for it cannot become user %d",
					 NOBODY);
	if (on_capabilities(SYS_capset, none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return spinet_fail_errno("cannot give up capabilities");
	return 0;
}
