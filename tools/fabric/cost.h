/* What a network costs to buy and to run. */
#ifndef SPINET_FABRIC_COST_H
#define SPINET_FABRIC_COST_H

#include "fabric/topology.h"

/* X(KEY, DEFAULT, MEANING). docs/fabrics.md says where the defaults come from. */
#define EACH_PRICE(X)                                                              \
	X(router, -900, "a router costs this,")                                    \
	X(router_port, 350, "and this for each port")                              \
	X(electric, 23, "a cable within a rack,")                                  \
	X(electric_metre, 16, "and each metre of it")                              \
	X(fibre, 110, "a cable between racks,")                                    \
	X(fibre_metre, 4, "and each metre of it")                                  \
	X(port_watts, 2.8, "the power of a router's port")                         \
	X(rack_metres, 1, "a cable within a rack; also from one rack to the next") \
	X(slack_metres, 2, "what a cable between racks needs beyond their distance")

#define DECLARE_PRICE(key, initial, meaning) double key;
struct prices {
	EACH_PRICE(DECLARE_PRICE)
};

struct bill {
	uint64_t endpoints;
	uint32_t electric_cables; /* between routers and buses: an endpoint's own is not counted */
	uint32_t fibre_cables;
	double cost; /* of everything, for one endpoint */
	double watts;
};

/* The defaults, and over them what the file has, if there is one. Says why if it returns false. */
bool prices_read(struct prices *prices, const char *path);

/* As a file that prices_read() takes, on standard output. */
void prices_print(const struct prices *prices);

struct bill bill_of(const struct topology *topology, const struct prices *prices);

#endif
