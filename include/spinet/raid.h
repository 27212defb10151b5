/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Arrays: bytes that are spread over the memory of several nodes, and outlive some of them. No
 * process runs on a member. Any number of clients, on any hosts, may use an array at once; one
 * thread at a time may use a handle. Buffers may be anywhere.
 *
 * -EIO: more members are gone than the level bears. -ENOLINK: enough answer, but those that do not
 * may have gone on without them. -ECOMM: members do not reach one another. -ETIMEDOUT: there has
 * been no progress for two minutes.
 */
#ifndef SPINET_RAID_H
#define SPINET_RAID_H

#include <spinet/base.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SPINET_RAID_MAX_NAME	24 /* bytes */
#define SPINET_RAID_MAX_MEMBERS 16

enum spinet_raid_level {
	SPINET_RAID_MIRROR = 1, /* 2 or more members, of which one must last */
	SPINET_RAID_5 = 5,	/* 3 or more, of which one may fail */
	SPINET_RAID_6 = 6,	/* 4 or more, of which two may fail */
};

struct spinet_raid;

struct spinet_raid_options {
	size_t size;
	/*
	 * Where to look for the array after this host: a list as for spinet_hosts_parse(), with any
	 * member or the witness in it. Default: $SPINET_CLUSTER.
	 */
	const char *hosts;
	/* The "HOST[:PORT]" where creating or rebuilding puts it; a new array's default is here. */
	const char *witness;
	/* In place of -ENOLINK, trusts the members that answer. They may be stale. */
	bool force;
	uint8_t padding[7];
};

/*
 * Makes an array of `bytes` zeros over these "HOST[:PORT]", each of which must have granted "hold"
 * to this host. A failure leaves nothing behind. -EEXIST: the name is taken.
 */
int spinet_raid_create(const char *name, enum spinet_raid_level level, uint64_t bytes,
		       const char *const *members, size_t count,
		       const struct spinet_raid_options *options);

/*
 * Frees an array's memory, in whatever state it is. Returns how many of its hosts could not be
 * asked to, and spinet_error() then names them.
 */
int spinet_raid_delete(const char *name, const struct spinet_raid_options *options);

/* Finds an array, also one that has failed, and changes nothing. -ENOENT: no host knows it. */
int spinet_raid_open(const char *name, const struct spinet_raid_options *options,
		     struct spinet_raid **raid);
void spinet_raid_close(struct spinet_raid *raid);

/* The bytes that it was made with. */
uint64_t spinet_raid_size(const struct spinet_raid *raid);

/*
 * Returns when every member that keeps these bytes or their parity has them. After a failure each
 * of them is old or new, and all others are untouched. -ERANGE: it ends beyond the array.
 */
int spinet_raid_write(struct spinet_raid *raid, uint64_t offset, const void *data, uint64_t length);

/* Sees every write that had returned before the call. After a failure the buffer holds anything. */
int spinet_raid_read(struct spinet_raid *raid, uint64_t offset, void *buffer, uint64_t length);

/* The array and each member, as JSON text that the caller frees; docs/raid.md lists the keys. */
int spinet_raid_status(struct spinet_raid *raid, char **report);

struct spinet_raid_sweep_options {
	size_t size;
	/* Is called between steps, with bytes of the array. If it returns false: -ECANCELED. */
	bool (*progress)(void *context, uint64_t done, uint64_t total);
	void *context;
	bool repair; /* for a scrub: rewrite what differs */
	uint8_t padding[7];
};

/*
 * Puts these "HOST[:PORT]" in the places of failed members, and fills them while the array is in
 * use. With no spare it goes on with a rebuild that was cut short, or else takes the failed
 * members' own hosts again. It also replaces a failed witness, or moves it to the handle's
 * `witness`, and frees the memory of replaced hosts that answer. Returns how many members it has
 * filled.
 */
int spinet_raid_rebuild(struct spinet_raid *raid, const char *const *spares, size_t count,
			const struct spinet_raid_sweep_options *options);

/* Checks every stripe against its parity or copies, while the array is in use. Reports as JSON. */
int spinet_raid_scrub(struct spinet_raid *raid, const struct spinet_raid_sweep_options *options,
		      char **report);

#ifdef __cplusplus
}
#endif

#endif
