/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <spinet/base.h>

const char *spinet_version(void)
{
	return SPINET_VERSION;
}
