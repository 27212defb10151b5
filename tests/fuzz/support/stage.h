/*
 * The node service's own loop and handlers, in this process and with no privilege. What surrounds
 * them is replaced at link time: the engines, the routes, the UDP sockets, the clock and the random
 * numbers; and there is no ticker, standby or other thread. So nothing is sent anywhere.
 *
 * The host has the addresses 10.0.0.1 and fd00::1, and reaches 10.0.0.0/8 and fd00::/8 through the
 * node's first interface, which can only be `lo`.
 */
#ifndef SPINET_TESTS_FUZZ_STAGE_H
#define SPINET_TESTS_FUZZ_STAGE_H

#include "service/service.h"

struct stage_script {
	uint64_t seed;
	/* Called whenever the service has nothing to do. It ends the play by setting `ending`. */
	void (*on_idle)(struct service *service);
	void (*on_datagram)(const struct datagram *datagram);
};

/* Call it once, before any thread starts. It leaves the machine's network too. */
void stage_prepare(void);

/* Runs a new service to its end, and closes every descriptor that was opened meanwhile. */
void stage_play(const struct stage_script *play);

/* These are for on_idle(). A client's group has the number of its user. */
int stage_connect(uid_t user);
void stage_wait(uint64_t ms);
size_t stage_descriptors(void);
struct spin_address stage_own_address(bool ipv4);

#endif
