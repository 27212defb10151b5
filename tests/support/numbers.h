/* Operands that seek the edges of floating point, and what this CPU makes of them. */
#ifndef SPINET_TESTS_NUMBERS_H
#define SPINET_TESTS_NUMBERS_H

#include <math.h>
#include <stddef.h>

#include <spinet/element.h>
#include <spinet/handler/float.h>

#define IEEE_OPERATIONS (SPIN_IEEE_TO_OTHER_WIDTH + 1)
#define SPECIAL_VALUES	((size_t)2 * 16 * 8) /* signs, exponents and fractions */
#define SPECIAL_PAIRS	(SPECIAL_VALUES * SPECIAL_VALUES)

#define as_float(bits)	spin_float_from_bits((uint32_t)(bits))
#define as_double(bits) spin_double_from_bits(bits)

/* The bits of two numbers, 32 or 64 wide; or in `a`, the integer that is to be converted. */
struct pair {
	uint64_t a;
	uint64_t b;
};

uint64_t seeded_word(uint64_t *seed);
struct pair seeded_pair(uint32_t bits, enum spin_ieee_operation operation, uint64_t *seed);
struct pair special_pair(uint32_t bits, enum spin_ieee_operation operation, size_t index);

uint64_t cpu_calculate(uint32_t bits, enum spin_ieee_operation operation, struct pair pair);
void assert_calculated(uint32_t bits, enum spin_ieee_operation operation, struct pair pair,
		       uint64_t result);

#define EACH_COMBINATION(name)                                                                     \
	for (struct spinet_combination name = { 0 }; spinet_element_size((name).element);          \
	     (name) =                                                                              \
		     spinet_element_has((name).element, (name).operation + 1) ?                    \
			     (struct spinet_combination){ (name).operation + 1, (name).element } : \
			     (struct spinet_combination){ 0, (name).element + 1 })

/* Fills both with `length` bytes of elements that make hard cases together. */
void seeded_elements(struct spinet_combination how, void *target, void *operands, size_t length,
		     uint64_t seed);
void cpu_accumulate(struct spinet_combination how, void *target, const void *operands,
		    size_t length);
void assert_accumulated(struct spinet_combination how, const void *bytes, const void *expected,
			size_t length);

#endif
