/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "service/service.h"

static int start(struct service *service)
{
	(void)service;
	return spinet_fail(ENOSYS, "this build has no socket engine");
}

static void stop(struct service *service)
{
	(void)service;
}

const struct engine socket_engine = { .start = start, .stop = stop };
