#include <endian.h>
#include <isa-l/crc.h>
#include <limits.h>
#include <string.h>

#include "bench/peer/peer.h"

int64_t isal_compute(const struct computation *what, const uint8_t *input, size_t length,
		     uint8_t *output)
{
	uint32_t sum;

	if (strcmp(what->function, "crc32c") != 0 || length > INT_MAX)
		return -1;
	sum = htobe32(~crc32_iscsi((uint8_t *)input, (int)length, UINT32_MAX));
	memcpy(output, &sum, sizeof(sum));
	return sizeof(sum);
}
