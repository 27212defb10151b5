/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The directory of this node or of another, and what this node grants to others. A `host` is
 * "HOST[:PORT]", or NULL for this node. Changing a directory, and reading another node's, is for
 * root and the admin group; others get -EPERM. Another node must have granted this host
 * "directory", or "call" for reading, or the result is -EACCES.
 *
 * An entry is a JSON object:
 *
 *	{"entry": 7, "name": "encrypt", "pipeline": "backup",
 *	 "function": "chacha20", "set": ["key=..."], "operation": 0,
 *	 "b": {"offset": 0, "length": 4096}, "c": {...},
 *	 "action": "forward", "targets": ["n2/checksum"]}
 *
 * "action" is "store", "recycle", "forward", "reply" or "clear". An entry with a name is a stage,
 * and takes the messages to the endpoint of that name; its number may then be left out. The other
 * keys are optional, and docs/pipelines.md tells what they mean.
 */
#ifndef SPINET_DIRECTORY_H
#define SPINET_DIRECTORY_H

#include <spinet/endpoint.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Report: {"node": TEXT, "revision": N, "entries": [...]}. "node" is this load's own, by whatever
 * address it is reached. Entries have "parameters", without secrets, in place of "set".
 */
int spinet_directory_read(const char *host, char **report);

struct spinet_change_options {
	size_t size;
	uint64_t revision; /* unless it is 0: -ESTALE if the directory is no longer at it */
	bool check;	   /* say what would change, and change nothing */
	uint8_t padding[7];
};

/*
 * Sets a JSON array of entries: all of them at one instant, or none. Messages that have begun keep
 * their way. Report, unless it is NULL: {"revision": N, "changed": [BOOL]}, where the revision is
 * new only if something changed. After a failure it is {"index": N} if that entry is at fault.
 */
int spinet_directory_change(const char *host, const char *entries,
			    const struct spinet_change_options *options, char **report);

/* Each is such a change of one entry, which then has no name and no function. */
int spinet_directory_store(const char *host, uint32_t entry);
int spinet_directory_recycle(const char *host, uint32_t entry, const char *name);
int spinet_directory_forward(const char *host, uint32_t entry, const char *const *targets,
			     size_t count);
int spinet_directory_clear(const char *host, uint32_t entry);

/* Takes back the change that made `revision`, secrets too. -ESTALE: another has come since. */
int spinet_directory_undo(const char *host, uint64_t revision);

/*
 * Writes "ADDRESS/NAME" for the stage at which a send failed, from its DELIVERED event. Beyond the
 * first it reads the directories on the way, so it fails where those are closed to the caller, or
 * where the message went through an attachment or named an entry.
 */
int spinet_stage_name(struct spinet_endpoint *endpoint, const struct spinet_event *failure,
		      char *name, size_t size);

/*
 * Gives hosts a right on this node, from their next message on: "call" lets all their users send
 * active messages, "directory" lets their administrators read and change the directory, and "hold"
 * lets those use hold.h here. Each host is "HOST" or "ADDRESS/BITS". It is for root, or the user
 * whose node it is; `status` lists the grants.
 */
int spinet_grant(const char *right, const char *const *hosts, size_t count);

/* Takes it from hosts or networks, written as they were granted. -ENOENT: one of them was not. */
int spinet_revoke(const char *right, const char *const *hosts, size_t count);

#ifdef __cplusplus
}
#endif

#endif
