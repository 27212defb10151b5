/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SPINET_BASE_APART_H
#define SPINET_BASE_APART_H

/*
 * Calls `work` with a copy of the table of descriptors, which is then closed: for a library that
 * leaks them. Gives its result, and with a negative one its error text.
 */
int call_apart(int (*work)(void *argument), void *argument);

#endif
