/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What `spinet doctor` finds by looking. It changes nothing, and sends nothing. */
#ifndef SPINET_INTERNAL_CHECKUP_H
#define SPINET_INTERNAL_CHECKUP_H

#include <stdbool.h>

#include "internal/json.h"

enum finding {
	FINDING_OK,
	FINDING_SKIPPED,
	FINDING_WARNING, /* spinet runs, but less well than it could */
	FINDING_FAILED,
};

struct checkup {
	json_t *checks; /* [{"name", "interface", "result", "text", "fix"}] */
	bool has_failed;
	const char *interface; /* that the next findings are about, or NULL */

	/* What looking has shown. */
	bool has_xdp;	    /* the caller may load it */
	const char *bpffs;  /* where dispatchers are pinned, if spinet can join one */
	const char *engine; /* that the node has, or would get */
	uint32_t mtu;	    /* of the last interface, or 0 */
};

/* `fix` is NULL where there is nothing to do. */
void checkup_add(struct checkup *checkup, const char *name, enum finding finding, const char *fix,
		 const char *format, ...) __attribute__((format(printf, 5, 6)));

/* The host, its node, and this interface; or if that is NULL, each that is loaded. */
void checkup_look(struct checkup *checkup, const char *interface);

#endif
