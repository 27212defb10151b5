/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What `compress` writes and `decompress` reads: LZ77, with a window that fits in message state.
 * A stream is LZ_MAGIC, then tokens, then LZ_END and the checksum of the original bytes.
 * Numbers are little-endian. A token has 16 bits, and is followed by its literals, bytes that
 * stand for themselves:
 *
 *   0000 nnnn nnnn nnnn   n literals
 *   llll dddd dddd dnnn   l + 1 bytes from d + 1 back, for l of 3 or more; then n literals
 */
#ifndef SPINET_HANDLERS_COMPRESS_H
#define SPINET_HANDLERS_COMPRESS_H

#include <spinet/handler.h>

#define LZ_MAGIC	  0x315a4c73U /* "sLZ1" */
#define LZ_END		  0x1000U
#define LZ_WINDOW	  512U
#define LZ_SHORTEST	  4U
#define LZ_LONGEST	  16U
#define LZ_LENGTH_SHIFT	  12
#define LZ_DISTANCE_SHIFT 3
#define LZ_RUN_LITERALS	  0xfffU
#define LZ_COPY_LITERALS  7U

/* The checksum is FNV-1a of 64 bits. */
#define LZ_FIRST_SUM 0xcbf29ce484222325U

SPIN_INLINE uint64_t lz_sum(uint64_t sum, uint8_t byte)
{
	return (sum ^ byte) * 0x100000001b3U;
}

#endif
