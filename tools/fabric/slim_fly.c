/*
 * The graph of McKay, Miller and Širáň for q = 4w + δ. Router (s, x, y) has the number
 * s q² + x q + y. In a group (s, x), those whose y differ by a generator of s are joined; and
 * (0, x, y) is joined to (1, m, c) where y = m x + c.
 */
#include "fabric/field.h"
#include "fabric/shapes.h"

#define LARGEST_Q 89

_Static_assert(2 * LARGEST_Q * LARGEST_Q <= TOPOLOGY_MOST_ROUTERS, "it fits");

static bool is_valid(uint64_t q)
{
	return q >= 3 && q <= LARGEST_Q && prime_under((uint32_t)q);
}

static int refuse(const char *text, uint64_t q)
{
	uint64_t below = q < LARGEST_Q ? q : LARGEST_Q;
	uint64_t above = q;

	while (below && !is_valid(below))
		below--;
	while (above <= LARGEST_Q && !is_valid(above))
		above++;
	if (below && above <= LARGEST_Q)
		return cli_wrong_call("%s: Q must be a prime power; the nearest are %u and %u",
				      text, (uint32_t)below, (uint32_t)above);
	return cli_wrong_call("%s: Q must be a prime power from 3 to %d; the nearest is %u", text,
			      LARGEST_Q, (uint32_t)(below ? below : above));
}

/*
 * The generators of s = 0 are every other power of the primitive element, and those of s = 1 the
 * powers after these. For δ = -1 the second half moves down by one, so that each has its negative.
 */
static uint32_t generator(const struct field *field, uint32_t s, uint32_t index)
{
	const uint32_t q = field->order;
	const bool moves = q % 4 == 3 && index >= (q + 1) / 4;

	return field->power[(2 * index - moves + s) % (q - 1)];
}

static uint32_t generator_count(uint32_t q)
{
	return q % 4 == 1 ? (q - 1) / 2 : (q + 1) / 2;
}

static void join(struct topology *topology, const struct field *field, uint32_t router)
{
	const uint32_t q = field->order;
	const uint32_t s = router / (q * q);
	const uint32_t x = router / q % q;
	const uint32_t y = router % q;

	for (uint32_t i = 0; i < generator_count(q); i++) {
		const uint32_t other = field_add(field, y, generator(field, s, i));

		if (other > y)
			add_cable(topology, router, router - y + other);
	}
	for (uint32_t column = 0; s == 1 && column < q; column++)
		add_cable(topology,
			  column * q + field_add(field, field_multiply(field, x, column), y),
			  router);
}

int make_slim_fly(struct topology *topology, const struct numbers *numbers)
{
	if (!is_valid(numbers->values[0]))
		return refuse(numbers->text, numbers->values[0]);

	const uint32_t q = (uint32_t)numbers->values[0];
	const uint32_t radix = q + generator_count(q);
	const int status = shape_begin(topology, numbers->text, 2 * q * q, 0, q * q * radix);
	struct field field;

	field_make(&field, q);
	for (uint32_t router = 0; status == CLI_SUCCESS && router < topology->routers; router++) {
		/* So many endpoints can all send at the full rate. A rack has a group of each s. */
		topology->vertices[router] =
			(struct vertex){ .endpoints = (radix + 1) / 2, .rack = router / q % q };
		join(topology, &field, router);
	}
	return status;
}
