/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "raid/code.h"

#include <string.h>

#include <spinet/raid.h>

#define FIELD_SIZE 256

static uint8_t twice(uint8_t a)
{
	return (uint8_t)(a << 1 ^ (a & 0x80 ? 0x1d : 0));
}

static uint8_t product(uint8_t a, uint8_t b)
{
	uint8_t sum = 0;

	for (; b; b >>= 1, a = twice(a))
		sum ^= b & 1 ? a : 0;
	return sum;
}

static uint8_t power_of_two(uint32_t exponent)
{
	uint8_t power = 1;

	while (exponent--)
		power = twice(power);
	return power;
}

/* a^254, which is a^2 a^4 ... a^128. */
static uint8_t inverse(uint8_t a)
{
	uint8_t result = 1;

	for (int i = 1; i < 8; i++) {
		a = product(a, a);
		result = product(result, a);
	}
	return result;
}

void code_xor(uint8_t *restrict to, const uint8_t *restrict from, size_t length)
{
	size_t at = 0;

	for (uint64_t words[2]; at + sizeof(*words) <= length; at += sizeof(*words)) {
		memcpy(&words[0], to + at, sizeof(*words));
		memcpy(&words[1], from + at, sizeof(*words));
		words[0] ^= words[1];
		memcpy(to + at, &words[0], sizeof(*words));
	}
	for (; at < length; at++)
		to[at] ^= from[at];
}

static void add_multiple(uint8_t *restrict to, const uint8_t *restrict from, uint8_t factor,
			 size_t length)
{
	uint8_t multiples[FIELD_SIZE] = { 0 };

	for (uint32_t i = 1; i < FIELD_SIZE; i++)
		multiples[i] = twice(multiples[i / 2]) ^ (i % 2 ? factor : 0);
	for (size_t at = 0; at < length; at++)
		to[at] ^= multiples[from[at]];
}

uint32_t code_sources(const struct spin_raid_shape *shape, uint32_t known)
{
	uint32_t rest = known;

	for (uint32_t i = 0; i < spin_raid_columns(shape); i++)
		rest &= rest - 1;
	return known & ~rest;
}

/*
 * Adds `weight` times a column to a sum of the sources. Less the known columns, P and Q are sums of
 * the one or two that are missing, so each of those is some multiple of the one plus one of the
 * other.
 */
static void add_column(uint32_t columns, uint32_t sources, uint32_t column, uint8_t weight,
		       uint8_t *factors)
{
	const uint32_t other = ~sources & ((1U << columns) - 1) & ~(1U << column);
	uint8_t of_p = weight;
	uint8_t of_q = 0;

	if (sources >> column & 1) {
		factors[column] ^= weight;
		return;
	}
	if (sources >> (columns + 1) & 1) {
		const uint8_t others = other ? power_of_two((uint32_t)__builtin_ctz(other)) : 0;

		of_q = product(weight, inverse(power_of_two(column) ^ others));
		of_p = product(of_q, others);
	}
	for (uint32_t i = 0; i < columns; i++)
		factors[i] ^= sources >> i & 1 ? of_p ^ product(of_q, power_of_two(i)) : 0;
	factors[columns] ^= of_p;
	factors[columns + 1] ^= of_q;
}

void code_compute(const struct spin_raid_shape *shape, const uint8_t *const *bytes, uint32_t known,
		  uint32_t position, uint8_t *result, size_t length)
{
	const uint32_t columns = spin_raid_columns(shape);
	const uint32_t sources = code_sources(shape, known);
	uint8_t factors[SPIN_RAID_MEMBERS + 1] = { 0 };

	if (shape->level == SPINET_RAID_MIRROR) {
		memcpy(result, bytes[__builtin_ctz(sources)], length);
		return;
	}
	for (uint32_t column = 0; column < columns; column++) {
		if (position == column || position >= columns)
			add_column(columns, sources, column,
				   position > columns ? power_of_two(column) : 1, factors);
	}
	memset(result, 0, length);
	for (uint32_t i = 0; i < shape->members; i++) {
		if (factors[i] == 1)
			code_xor(result, bytes[i], length);
		else if (factors[i])
			add_multiple(result, bytes[i], factors[i], length);
	}
}
