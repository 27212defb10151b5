/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Lists of hosts, as a command line or an MPI host file gives them. A list has an entry for each
 * slot, in the order written. The first slot of a host gets the endpoint name that the caller
 * chose, say "job", and its further ones "job.1", "job.2" and so on. Reading looks no name up.
 */
#ifndef SPINET_HOSTS_H
#define SPINET_HOSTS_H

#include <spinet/base.h>
#include <spinet/endpoint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SPINET_MAX_HOSTS 65536 /* entries of a list */

struct spinet_hosts;

/*
 * Reads "HOST[:PORT][/ENDPOINT],...", or for "@FILE" that host file. A host that is named again has
 * a further slot. `endpoint` is "default" if NULL.
 */
int spinet_hosts_parse(const char *list, const char *endpoint, struct spinet_hosts **hosts);

/*
 * Reads a host file. A line is HOST, "HOST slots=N" or "HOST:N", and '#' begins a comment. So N
 * is no port there. An error names the line.
 */
int spinet_hosts_read(const char *path, const char *endpoint, struct spinet_hosts **hosts);

/* Frees a list, with its texts. */
void spinet_hosts_free(struct spinet_hosts *hosts);

/* The number of entries, which is at least 1. */
size_t spinet_hosts_count(const struct spinet_hosts *hosts);

/* "HOST[:PORT]/ENDPOINT" for each entry, as spinet_connect_all() takes them. The list owns them. */
const char *const *spinet_hosts_addresses(const struct spinet_hosts *hosts);

/* An entry's "HOST[:PORT]", or NULL if there is no such entry. */
const char *spinet_hosts_name(const struct spinet_hosts *hosts, size_t index);

/* How many earlier entries name the same host: 0 for a host's first slot. */
size_t spinet_hosts_slot(const struct spinet_hosts *hosts, size_t index);

/*
 * Opens the endpoint of the first entry that is on this host and that no application has, and
 * returns that entry's index. The options' `name` is not used. -EADDRNOTAVAIL: the list lacks this
 * host. -EADDRINUSE: all of its slots are taken.
 */
int spinet_hosts_open_endpoint(const struct spinet_hosts *hosts,
			       const struct spinet_endpoint_options *options,
			       struct spinet_endpoint **endpoint);

#ifdef __cplusplus
}
#endif

#endif
