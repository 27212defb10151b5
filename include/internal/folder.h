/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Scratch folders. */
#ifndef SPINET_INTERNAL_FOLDER_H
#define SPINET_INTERNAL_FOLDER_H

#include <ftw.h>
#include <stdio.h>

static inline int folder_remove_entry(const char *path, const struct stat *status, int kind,
				      struct FTW *place)
{
	(void)status;
	(void)kind;
	(void)place;
	return remove(path);
}

/* With all that is in it, following no link. Returns 0, or -1 with errno. */
static inline int folder_remove(const char *path)
{
	return nftw(path, folder_remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

#endif
