/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * libspinet: what applications and tools call.
 *
 * A call that fails returns a negative errno (or NULL), and spinet_error() then says why in words.
 * The library never prints or exits. An options structure begins with its own size, so that it can
 * grow; a NULL pointer, or a zero field, means the default:
 *
 *	SPINET_OPTIONS(spinet_send_options, options, .tag = 7);
 *
 * A timeout is in nanoseconds, or SPINET_FOREVER. A report is JSON text that the caller frees.
 *
 * A field named `padding` is never read. It is there so that a structure has no byte that an
 * initialiser leaves undefined, and a later release can tell an absent option from a set one.
 */
#ifndef SPINET_SPINET_H
#define SPINET_SPINET_H

#include <spinet/accumulate.h>
#include <spinet/active.h>
#include <spinet/base.h>
#include <spinet/channel.h>
#include <spinet/datatype.h>
#include <spinet/directory.h>
#include <spinet/endpoint.h>
#include <spinet/function.h>
#include <spinet/group.h>
#include <spinet/hold.h>
#include <spinet/hosts.h>
#include <spinet/job.h>
#include <spinet/kv.h>
#include <spinet/node.h>
#include <spinet/ordered.h>
#include <spinet/raid.h>
#include <spinet/remote.h>
#include <spinet/run.h>
#include <spinet/trace.h>

#endif
