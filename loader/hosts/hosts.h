/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the readers of lists and of host files share. */
#ifndef SPINET_HOSTS_HOSTS_H
#define SPINET_HOSTS_HOSTS_H

#include <internal/cleanup.h>
#include <spinet/hosts.h>

DEFINE_CLEANUP(struct spinet_hosts *, spinet_hosts_free)

int hosts_create(const char *endpoint, struct spinet_hosts **hosts);

/* Appends a slot of "HOST[:PORT]". With NULL, its endpoint is named after the slot. */
int hosts_add(struct spinet_hosts *hosts, const char *host, const char *endpoint);

#endif
