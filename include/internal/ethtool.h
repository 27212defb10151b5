/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* ethtool's calls, in the calling thread's network namespace. Each returns 0 or -errno. */
#ifndef SPINET_INTERNAL_ETHTOOL_H
#define SPINET_INTERNAL_ETHTOOL_H

#include <net/if.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>

#include <linux/ethtool.h>
#include <linux/sockios.h>

#include "internal/cleanup.h"

static inline int ethtool_ask(const char *name, void *command)
{
	struct ifreq request = { .ifr_data = command };
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
	return fd < 0 || ioctl(fd, SIOCETHTOOL, &request) < 0 ? -errno : 0;
}

/* `command` is ETHTOOL_SGRO or the like. */
static inline int ethtool_set(const char *name, uint32_t command, bool on)
{
	return ethtool_ask(name, &(struct ethtool_value){ .cmd = command, .data = on });
}

#endif
