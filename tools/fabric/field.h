/*
 * The finite field of a prime power. An element is a polynomial over the integers modulo the prime,
 * with its coefficients as the digits of a number in that base.
 */
#ifndef SPINET_FABRIC_FIELD_H
#define SPINET_FABRIC_FIELD_H

#include <stdint.h>

#define FIELD_LARGEST 128

struct field {
	uint32_t order;
	uint32_t prime;
	uint32_t power[FIELD_LARGEST]; /* of a primitive element, from 0 to order - 2 */
	uint32_t logarithm[FIELD_LARGEST];
};

/* The prime that `number` is a power of, or 0. */
uint32_t prime_under(uint32_t number);

void field_make(struct field *field, uint32_t order);
uint32_t field_add(const struct field *field, uint32_t one, uint32_t other);
uint32_t field_multiply(const struct field *field, uint32_t one, uint32_t other);

#endif
