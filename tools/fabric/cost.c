#include "fabric/cost.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/document.h"
#include "cli/words.h"

#define DEFAULT_PRICE(key, initial, meaning) .key = (initial),
#define NAME_PRICE(key, initial, meaning)    #key,
#define READ_PRICE(key, initial, meaning) \
	&&document_read(&document, root, #key, cli_parse_real, &prices->key)
#define PRINT_PRICE(key, initial, meaning) \
	printf("%-15s %-8.10g # %s\n", #key ":", prices->key, meaning);

bool prices_read(struct prices *prices, const char *path)
{
	static const char *const keys[] = { EACH_PRICE(NAME_PRICE) NULL };
	AUTO_DOCUMENT struct document document = { 0 };

	*prices = (struct prices){ EACH_PRICE(DEFAULT_PRICE) };
	if (!path)
		return true;

	const yaml_node_t *root = document_open(&document, path);

	return root && document_is_mapping(&document, root, "the prices", keys)
			       EACH_PRICE(READ_PRICE);
}

void prices_print(const struct prices *prices)
{
	EACH_PRICE(PRINT_PRICE)
}

/* Racks stand in a square, and cables run along its rows and columns. */
static double metres_between(const struct prices *prices, uint32_t one, uint32_t other,
			     uint32_t racks)
{
	const int32_t side = (int32_t)ceil(sqrt(racks));
	const div_t a = div((int32_t)one, side);
	const div_t b = div((int32_t)other, side);

	return prices->slack_metres +
	       prices->rack_metres * (abs(a.quot - b.quot) + abs(a.rem - b.rem));
}

/* A bus is a switch, priced as a router. One port is the least that any costs. */
struct bill bill_of(const struct topology *topology, const struct prices *prices)
{
	const double electric = prices->electric + prices->electric_metre * prices->rack_metres;
	const struct vertex *vertices = topology->vertices;
	struct bill bill = { 0 };
	uint32_t racks = 1;

	for (uint32_t i = 0; i < vertex_count(topology); i++) {
		const uint32_t ports = degree_of(&topology->ports, i) + vertices[i].endpoints;

		bill.endpoints += vertices[i].endpoints;
		bill.cost +=
			fmax(prices->router + prices->router_port * ports, prices->router_port) +
			electric * vertices[i].endpoints;
		bill.watts += prices->port_watts * ports;
		racks = vertices[i].rack < racks ? racks : vertices[i].rack + 1;
	}
	for (uint32_t i = 0; i < topology->cable_count; i++) {
		const uint32_t one = vertices[topology->cables[i].ends[0]].rack;
		const uint32_t other = vertices[topology->cables[i].ends[1]].rack;

		bill.electric_cables += one == other;
		bill.fibre_cables += one != other;
		bill.cost += one == other ? electric :
					    prices->fibre + prices->fibre_metre *
								    metres_between(prices, one,
										   other, racks);
	}
	bill.cost /= (double)bill.endpoints;
	bill.watts /= (double)bill.endpoints;
	return bill;
}
