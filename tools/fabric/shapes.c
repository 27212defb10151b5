/* The topologies that need no algebra. */
#include "fabric/shapes.h"

#include <stdlib.h>

#define LONGEST_BUS 256

static void place(struct vertex *vertex, uint32_t column, uint32_t columns, uint32_t row,
		  uint32_t rows)
{
	vertex->x = ((float)column + 0.5F) / (float)columns;
	vertex->y = ((float)row + 0.5F) / (float)rows;
}

/* Router (row, column) has the number row C + column, and its row's bus on its first port. */
int make_grid(struct topology *topology, const struct numbers *numbers)
{
	const uint32_t rows = (uint32_t)numbers->values[0];
	const uint32_t columns = (uint32_t)numbers->values[1];
	const uint32_t routers = rows * columns;
	const uint32_t row_buses = columns > 1 ? rows : 0;
	const uint32_t column_buses = rows > 1 ? columns : 0;

	if (rows > LONGEST_BUS || columns > LONGEST_BUS)
		return cli_wrong_call("%s: a bus has at most %d routers", numbers->text,
				      LONGEST_BUS);

	const int status = shape_begin(topology, numbers->text, routers, row_buses + column_buses,
				       2 * routers);

	for (uint32_t router = 0; status == CLI_SUCCESS && router < routers; router++) {
		const uint32_t row = router / columns;
		const uint32_t column = router % columns;

		topology->vertices[router].rack = row;
		place(&topology->vertices[router], column + 1, columns + 1, row + 1, rows + 1);
		if (row_buses) {
			add_cable(topology, router, routers + row);
			topology->vertices[routers + row].rack = row;
			place(&topology->vertices[routers + row], 0, columns + 1, row + 1,
			      rows + 1);
		}
		if (column_buses) {
			add_cable(topology, router, routers + row_buses + column);
			topology->vertices[routers + row_buses + column].rack = rows;
			place(&topology->vertices[routers + row_buses + column], column + 1,
			      columns + 1, 0, rows + 1);
		}
	}
	return status;
}

/* A pod is K / 2 routers with endpoints, and as many above them. The core comes after the pods. */
static void make_pod(struct topology *topology, uint32_t k, uint32_t pod)
{
	const uint32_t half = k / 2;

	for (uint32_t i = 0; i < half; i++) {
		const uint32_t lower = pod * k + i;
		const uint32_t upper = lower + half;

		topology->vertices[lower] = (struct vertex){ .endpoints = half, .rack = pod };
		topology->vertices[upper] = (struct vertex){ .rack = pod };
		place(&topology->vertices[lower], pod * half + i, k * half, 2, 3);
		place(&topology->vertices[upper], pod * half + i, k * half, 1, 3);
		for (uint32_t j = 0; j < half; j++) {
			add_cable(topology, pod * k + j, upper);
			add_cable(topology, upper, k * k + i * half + j);
		}
	}
}

int make_fat_tree(struct topology *topology, const struct numbers *numbers)
{
	const uint64_t k = numbers->values[0];
	const uint64_t core = k * k / 4;

	if (k < 2 || k % 2)
		return cli_wrong_call("%s: K, the ports of a router, must be even and at least 2",
				      numbers->text);

	const int status = shape_begin(topology, numbers->text, k * k + core, 0, k * k * k / 2);

	for (uint32_t pod = 0; status == CLI_SUCCESS && pod < k; pod++)
		make_pod(topology, (uint32_t)k, pod);
	for (uint32_t i = 0; status == CLI_SUCCESS && i < core; i++) {
		struct vertex *vertex = &topology->vertices[k * k + i];

		*vertex = (struct vertex){ .rack = (uint32_t)(k + i / k) };
		place(vertex, i, (uint32_t)core, 0, 3);
	}
	return status;
}

/* Groups of A routers, all joined, each with P endpoints and H cables to other groups. */
int make_dragonfly(struct topology *topology, const struct numbers *numbers)
{
	const uint64_t a = numbers->values[0];
	const uint64_t p = numbers->values[1];
	const uint64_t h = numbers->values[2];
	const uint64_t groups = a * h + 1;

	if (!a || !p || !h || p > TOPOLOGY_MOST_ROUTERS)
		return cli_wrong_call("%s: A, P and H are from 1 to %u", numbers->text,
				      TOPOLOGY_MOST_ROUTERS);

	const int status =
		shape_begin(topology, numbers->text, a * groups, 0, a * groups * (a - 1 + h) / 2);

	for (uint32_t router = 0; status == CLI_SUCCESS && router < topology->routers; router++) {
		const uint32_t group = router / (uint32_t)a;

		topology->vertices[router] =
			(struct vertex){ .endpoints = (uint32_t)p, .rack = group };
		for (uint32_t other = router + 1; other < (group + 1) * a; other++)
			add_cable(topology, router, other);
		/* A group's Nth cable goes to the Nth of the other groups. */
		for (uint64_t n = router % a * h; n < (router % a + 1) * h; n++) {
			if (n >= group)
				add_cable(topology, router, (uint32_t)((n + 1) * a + group / h));
		}
	}
	return status;
}

/* The last dimension counts fastest. A ring of two has one cable. Folded, every cable is short. */
int make_torus(struct topology *topology, const struct numbers *numbers)
{
	uint64_t routers = 1;

	for (uint32_t i = 0; i < numbers->count && routers <= TOPOLOGY_MOST_ROUTERS; i++)
		routers *= numbers->values[i];

	const int status =
		shape_begin(topology, numbers->text, routers, 0, routers * numbers->count);

	for (uint32_t router = 0; status == CLI_SUCCESS && router < routers; router++) {
		uint32_t stride = 1;
		div_t digit = { .quot = (int)router };

		for (uint32_t i = numbers->count; i-- > 0;) {
			const uint32_t size = (uint32_t)numbers->values[i];

			digit = div(digit.quot, (int)size);

			const uint32_t at = (uint32_t)digit.rem;

			if (at + 1 < size)
				add_cable(topology, router, router + stride);
			else if (size > 2)
				add_cable(topology, router - at * stride, router);
			stride *= size;
		}
	}
	return status;
}
