/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Managing the node of the calling thread's network namespace. Loading and unloading are for root,
 * or the user whose node it is; other changes, state and the trace for its admin group too. Reports
 * are JSON text that the caller frees; docs/cli.md lists their keys.
 */
#ifndef SPINET_NODE_H
#define SPINET_NODE_H

#include <spinet/base.h>
#include <spinet/function.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SPINET_DEFAULT_PORT	  7746
#define SPINET_DEFAULT_SLOTS	  128
#define SPINET_MAX_SLOTS	  384
#define SPINET_DIRECTORY_ENTRIES  256
#define SPINET_DEFAULT_SCRATCHPAD (4U << 20)
#define SPINET_MAX_SCRATCHPAD	  (256U << 20)

struct spinet_load_options {
	size_t size;
	/*
	 * "native", "generic", "socket" or "offload", with no fallback. Default: the first of the
	 * first three that works.
	 */
	const char *engine;
	/* The first load sets the rest for the node's life. A later one may leave them out. */
	const char *secret_file; /* only nodes with the same secret can connect */
	const char *admin_group; /* a name or a number: its members may attach functions */
	uint64_t quota; /* bytes of heap for each user but the owner; default: half of the memory */
	uint64_t slots; /* for the library's functions; default: SPINET_DEFAULT_SLOTS */
	/* What a function does that finds them all taken: "evict", the default, or "socket". */
	const char *when_full;
	uint64_t scratchpad; /* bytes, for active messages; default: SPINET_DEFAULT_SCRATCHPAD */
	uint16_t port;	     /* default: SPINET_DEFAULT_PORT */
	uint8_t padding[6];
};

/*
 * Loads the node on all of these interfaces or on none, and forks the node service if it is not
 * running; call it before the process has threads. An interface that is loaded stays as it is.
 * Report: {"port", "interfaces": [...]}, each as in the status, with "changed" and "notes": [TEXT].
 */
int spinet_node_load(const char *const *interfaces, size_t count,
		     const struct spinet_load_options *options, char **report);

/*
 * Unloads these interfaces, or all if `count` is 0, and aborts what is in flight on them. With the
 * last one the node goes, and nothing of it is left when this returns. -ENOENT: not loaded.
 */
int spinet_node_unload(const char *const *interfaces, size_t count);

/*
 * The node's set-up as JSON, with any secret in it: the options of its load, its interfaces, added
 * functions, attachments and their state, directory and grants. The node may be of any release.
 */
int spinet_node_save(char **snapshot);

struct spinet_restore_options {
	size_t size;
	bool check; /* only reads the snapshot and opens its functions */
	uint8_t padding[7];
};

/*
 * Loads a node, as spinet_node_load() does, and sets it up as a snapshot of this or an earlier
 * release says. It goes on after a failure, returns the first, and may be repeated.
 */
int spinet_node_restore(const char *snapshot, const struct spinet_restore_options *options);

/* Interfaces, endpoints, attachments, connections, counters, and every drop by reason. */
int spinet_node_status(char **report);

/* The newest lines of spin_trace(): [{"time_ns", "attachment", "text"}]. */
int spinet_node_trace(char **report);

struct spinet_endpoint;

struct spinet_attach_options {
	size_t size;
	/* Only the traffic from HOST[/ENDPOINT], or for a flow HOST[:PORT]. */
	const char *from;
	const char *endpoint; /* the connections of this endpoint, or */
	uint16_t udp_port;    /* the flow to this port, or */
	bool receives; /* the messages of the receives that name it, with no `from` or `forward` */
	bool forward;  /* the function's output goes where the directory's `entry` says */
	uint32_t entry;
	/*
	 * Where it must run. Default: in the node's engine. With "offload" that is the NICs for a
	 * flow, and "native" names the runtime behind them. A NIC needs the function's source.
	 */
	const char *engine;
	/*
	 * The time that the handlers may take for one packet, up to a second; 0 for no limit.
	 * Packets over it are counted, and a message that keeps bringing them fails with
	 * SPINET_OVER_BUDGET.
	 */
	uint64_t budget_ns;
	/*
	 * Ties it to an open endpoint: it is detached when that closes, or its process dies. A
	 * flow's handlers then have that endpoint's counters, and the regions open to any peer.
	 */
	struct spinet_endpoint *application;
};

/*
 * Binds a function, with the parameters set on it, from the next message on. The same name again
 * swaps it: messages under way keep the old function, and state with the same layout is kept.
 * After a failure, what was attached before is untouched.
 */
int spinet_attach(const char *name, const struct spinet_function *function,
		  const struct spinet_attach_options *options);

/* Removes an attachment and its state. */
int spinet_detach(const char *name);

/* An attachment's state by field name: {"state": {...}, "connections": {"PEER": {...}}}. */
int spinet_attachment_state(const char *name, char **report);

struct spinet_library_options {
	size_t size;
	bool for_jobs; /* nobody can name it, but jobs may stage in that function */
	uint8_t padding[7];
};

/*
 * Puts a function, with the parameters set on it, into the node's library, once it has been
 * verified. One that was added under that name is replaced, and its state is lost. -EEXIST: the
 * name is a shipped function's or an attachment's, or cannot be told from another on the wire.
 */
int spinet_library_add(const char *name, const struct spinet_function *function,
		       const struct spinet_library_options *options);

/* Removes one that was added. Messages under way, and endpoints that have bound it, keep it. */
int spinet_library_remove(const char *name);

/* {"slots", "resident", "functions": [{"name", "origin", "state", "loads", "evictions", ...}]} */
int spinet_library_show(char **report);

#ifdef __cplusplus
}
#endif

#endif
