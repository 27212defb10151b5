/* Changes to scripts of one step a line, some of which hold a JSON object after two bytes. */
#ifndef SPINET_TESTS_FUZZ_SCRIPT_H
#define SPINET_TESTS_FUZZ_SCRIPT_H

#include <stddef.h>
#include <stdint.h>

/* Each returns the new size. Most results keep the steps whole, and the JSON valid. */
size_t script_change(uint8_t *data, size_t size, size_t room, unsigned int seed);
size_t script_join(const uint8_t *first, size_t first_size, const uint8_t *second,
		   size_t second_size, uint8_t *joined, size_t room, unsigned int seed);

#endif
