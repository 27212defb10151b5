#include "fabric/field.h"

#include <stdbool.h>

uint32_t prime_under(uint32_t number)
{
	uint32_t prime = 2;

	if (number < 2)
		return 0;
	while (number % prime)
		prime++;
	while (number % prime == 0)
		number /= prime;
	return number == 1 ? prime : 0;
}

uint32_t field_add(const struct field *field, uint32_t one, uint32_t other)
{
	uint32_t sum = 0;

	for (uint32_t place = 1; place < field->order; place *= field->prime)
		sum += (one / place + other / place) % field->prime * place;
	return sum;
}

uint32_t field_multiply(const struct field *field, uint32_t one, uint32_t other)
{
	if (!one || !other)
		return 0;
	return field->power[(field->logarithm[one] + field->logarithm[other]) % (field->order - 1)];
}

/* In the ring where x to the field's degree is `overflow`. */
static uint32_t times_x(const struct field *field, uint32_t element, uint32_t overflow)
{
	const uint32_t shifted = element * field->prime;
	uint32_t product = shifted % field->order;

	for (uint32_t i = 0; i < shifted / field->order; i++)
		product = field_add(field, product, overflow);
	return product;
}

/* That ring is a field, and x is primitive, if the powers of x are all of its other elements. */
static bool try_overflow(struct field *field, uint32_t overflow)
{
	uint32_t element = 1;

	for (uint32_t exponent = 0; exponent < field->order - 1; exponent++) {
		if (exponent && element == 1)
			return false;
		field->power[exponent] = element;
		field->logarithm[element] = exponent;
		element = times_x(field, element, overflow);
	}
	return element == 1;
}

void field_make(struct field *field, uint32_t order)
{
	*field = (struct field){ .order = order, .prime = prime_under(order) };
	for (uint32_t overflow = 1; !try_overflow(field, overflow); overflow++)
		;
}
