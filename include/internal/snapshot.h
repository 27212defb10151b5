/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a node hands to a later release. docs/upgrades.md has the format. */
#ifndef SPINET_INTERNAL_SNAPSHOT_H
#define SPINET_INTERNAL_SNAPSHOT_H

/* A release reads every format up to its own. */
#define SNAPSHOT_FORMAT 1

#endif
