/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The DES block cipher of FIPS 46-3, for any handler. Keys and blocks are numbers whose first byte
 * is the highest, and the tables count bits as the standard does: from 1, at the top.
 */
#ifndef SPINET_HANDLERS_DES_H
#define SPINET_HANDLERS_DES_H

#include <spinet/handler.h>

#define DES_BLOCK  8
#define DES_ROUNDS 16

/*
 * Each subkey has a byte for each S-box. Every bit of it is a bit of the key, so the schedule of
 * a ^ b is that of a ^ that of b.
 */
struct des_schedule {
	uint64_t subkeys[DES_ROUNDS];
};

/* clang-format off */
static const uint8_t des_choice1[56] = {
	57, 49, 41, 33, 25, 17,  9,  1, 58, 50, 42, 34, 26, 18,
	10,  2, 59, 51, 43, 35, 27, 19, 11,  3, 60, 52, 44, 36,
	63, 55, 47, 39, 31, 23, 15,  7, 62, 54, 46, 38, 30, 22,
	14,  6, 61, 53, 45, 37, 29, 21, 13,  5, 28, 20, 12,  4,
};

static const uint8_t des_choice2[8][6] = {
	{ 14, 17, 11, 24,  1,  5 }, {  3, 28, 15,  6, 21, 10 },
	{ 23, 19, 12,  4, 26,  8 }, { 16,  7, 27, 20, 13,  2 },
	{ 41, 52, 31, 37, 47, 55 }, { 30, 40, 51, 45, 33, 48 },
	{ 44, 49, 39, 56, 34, 53 }, { 46, 42, 50, 36, 29, 32 },
};

static const uint8_t des_shifts[DES_ROUNDS] = { 1, 1, 2, 2, 2, 2, 2, 2, 1, 2, 2, 2, 2, 2, 2, 1 };

/* The permutation P is folded into the S-boxes: these are the places of each box's four bits. */
#define DES_P(v, a, b, c, d) \
	((v) / 8U << (32 - (a)) | (v) / 4U % 2 << (32 - (b)) | \
	 (v) / 2U % 2 << (32 - (c)) | (v) % 2U << (32 - (d)))
#define DES_P1(v) DES_P(v,  9, 17, 23, 31)
#define DES_P2(v) DES_P(v, 13, 28,  2, 18)
#define DES_P3(v) DES_P(v, 24, 16, 30,  6)
#define DES_P4(v) DES_P(v, 26, 20, 10,  1)
#define DES_P5(v) DES_P(v,  8, 14, 25,  3)
#define DES_P6(v) DES_P(v,  4, 29, 11, 19)
#define DES_P7(v) DES_P(v, 32, 12, 22,  7)
#define DES_P8(v) DES_P(v,  5, 27, 15, 21)

/* The outer two of a box's six input bits are the row, and the inner four the column. */
#define DES_FOUR(box, at, a, b, c, d) \
	[(at)] = DES_P##box(a), [(at) + 2] = DES_P##box(b), \
	[(at) + 4] = DES_P##box(c), [(at) + 6] = DES_P##box(d)
#define DES_ROW(box, row, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p) \
	DES_FOUR(box, (row) / 2 * 32 + (row) % 2, a, b, c, d), \
	DES_FOUR(box, (row) / 2 * 32 + (row) % 2 + 8, e, f, g, h), \
	DES_FOUR(box, (row) / 2 * 32 + (row) % 2 + 16, i, j, k, l), \
	DES_FOUR(box, (row) / 2 * 32 + (row) % 2 + 24, m, n, o, p)

static const uint32_t des_boxes[8][64] = {
	{ DES_ROW(1, 0, 14,  4, 13,  1,  2, 15, 11,  8,  3, 10,  6, 12,  5,  9,  0,  7),
	  DES_ROW(1, 1,  0, 15,  7,  4, 14,  2, 13,  1, 10,  6, 12, 11,  9,  5,  3,  8),
	  DES_ROW(1, 2,  4,  1, 14,  8, 13,  6,  2, 11, 15, 12,  9,  7,  3, 10,  5,  0),
	  DES_ROW(1, 3, 15, 12,  8,  2,  4,  9,  1,  7,  5, 11,  3, 14, 10,  0,  6, 13) },
	{ DES_ROW(2, 0, 15,  1,  8, 14,  6, 11,  3,  4,  9,  7,  2, 13, 12,  0,  5, 10),
	  DES_ROW(2, 1,  3, 13,  4,  7, 15,  2,  8, 14, 12,  0,  1, 10,  6,  9, 11,  5),
	  DES_ROW(2, 2,  0, 14,  7, 11, 10,  4, 13,  1,  5,  8, 12,  6,  9,  3,  2, 15),
	  DES_ROW(2, 3, 13,  8, 10,  1,  3, 15,  4,  2, 11,  6,  7, 12,  0,  5, 14,  9) },
	{ DES_ROW(3, 0, 10,  0,  9, 14,  6,  3, 15,  5,  1, 13, 12,  7, 11,  4,  2,  8),
	  DES_ROW(3, 1, 13,  7,  0,  9,  3,  4,  6, 10,  2,  8,  5, 14, 12, 11, 15,  1),
	  DES_ROW(3, 2, 13,  6,  4,  9,  8, 15,  3,  0, 11,  1,  2, 12,  5, 10, 14,  7),
	  DES_ROW(3, 3,  1, 10, 13,  0,  6,  9,  8,  7,  4, 15, 14,  3, 11,  5,  2, 12) },
	{ DES_ROW(4, 0,  7, 13, 14,  3,  0,  6,  9, 10,  1,  2,  8,  5, 11, 12,  4, 15),
	  DES_ROW(4, 1, 13,  8, 11,  5,  6, 15,  0,  3,  4,  7,  2, 12,  1, 10, 14,  9),
	  DES_ROW(4, 2, 10,  6,  9,  0, 12, 11,  7, 13, 15,  1,  3, 14,  5,  2,  8,  4),
	  DES_ROW(4, 3,  3, 15,  0,  6, 10,  1, 13,  8,  9,  4,  5, 11, 12,  7,  2, 14) },
	{ DES_ROW(5, 0,  2, 12,  4,  1,  7, 10, 11,  6,  8,  5,  3, 15, 13,  0, 14,  9),
	  DES_ROW(5, 1, 14, 11,  2, 12,  4,  7, 13,  1,  5,  0, 15, 10,  3,  9,  8,  6),
	  DES_ROW(5, 2,  4,  2,  1, 11, 10, 13,  7,  8, 15,  9, 12,  5,  6,  3,  0, 14),
	  DES_ROW(5, 3, 11,  8, 12,  7,  1, 14,  2, 13,  6, 15,  0,  9, 10,  4,  5,  3) },
	{ DES_ROW(6, 0, 12,  1, 10, 15,  9,  2,  6,  8,  0, 13,  3,  4, 14,  7,  5, 11),
	  DES_ROW(6, 1, 10, 15,  4,  2,  7, 12,  9,  5,  6,  1, 13, 14,  0, 11,  3,  8),
	  DES_ROW(6, 2,  9, 14, 15,  5,  2,  8, 12,  3,  7,  0,  4, 10,  1, 13, 11,  6),
	  DES_ROW(6, 3,  4,  3,  2, 12,  9,  5, 15, 10, 11, 14,  1,  7,  6,  0,  8, 13) },
	{ DES_ROW(7, 0,  4, 11,  2, 14, 15,  0,  8, 13,  3, 12,  9,  7,  5, 10,  6,  1),
	  DES_ROW(7, 1, 13,  0, 11,  7,  4,  9,  1, 10, 14,  3,  5, 12,  2, 15,  8,  6),
	  DES_ROW(7, 2,  1,  4, 11, 13, 12,  3,  7, 14, 10, 15,  6,  8,  0,  5,  9,  2),
	  DES_ROW(7, 3,  6, 11, 13,  8,  1,  4, 10,  7,  9,  5,  0, 15, 14,  2,  3, 12) },
	{ DES_ROW(8, 0, 13,  2,  8,  4,  6, 15, 11,  1, 10,  9,  3, 14,  5,  0, 12,  7),
	  DES_ROW(8, 1,  1, 15, 13,  8, 10,  3,  7,  4, 12,  5,  6, 11,  0, 14,  9,  2),
	  DES_ROW(8, 2,  7, 11,  4,  1,  9, 12, 14,  2,  0,  6, 10, 13, 15,  3,  5,  8),
	  DES_ROW(8, 3,  2,  1, 14,  7,  4, 10,  8, 13, 15, 12,  9,  0,  3,  5,  6, 11) },
};
/* clang-format on */

/* Where the six bits of box 0 to 7 lie in a subkey, and in what des_expand() makes. */
#define DES_PLACE(box) (((box) % 2 ? 28 : 56) - 4 * (box))

SPIN_INLINE uint64_t des_subkey(uint64_t halves)
{
	uint64_t subkey = 0;

#pragma unroll
	for (uint32_t i = 0; i < 48; i++)
		subkey |= (halves >> (56 - des_choice2[i / 6][i % 6]) & 1)
			  << (DES_PLACE(i / 6) + 5 - i % 6);
	return subkey;
}

/* Decryption is encryption with the subkeys reversed. The key's parity bits are ignored. */
SPIN_INLINE void des_set_key(struct des_schedule *schedule, uint64_t key, bool decrypt)
{
	uint64_t halves = 0;

	for (uint32_t i = 0; i < 56; i++)
		halves = halves << 1 | (key >> (64 - des_choice1[i]) & 1);
#pragma nounroll
	for (uint32_t round = 0; round < DES_ROUNDS; round++) {
		const uint32_t by = des_shifts[round];
		const uint64_t wrapped = ((1ULL << by) - 1) * (1 | 1 << 28);

		/* Both halves of 28 bits rotate at once. */
		halves = (halves << by & ~wrapped) | (halves >> (28 - by) & wrapped);
		halves &= (1ULL << 56) - 1;
		schedule->subkeys[(decrypt ? ~round : round) % DES_ROUNDS] = des_subkey(halves);
	}
}

/* Exchanges the bits under `mask` with those `distance` above them. */
SPIN_INLINE uint64_t des_exchange(uint64_t bits, uint32_t distance, uint64_t mask)
{
	const uint64_t differ = (bits ^ bits >> distance) & mask;

	return bits ^ differ ^ differ << distance;
}

SPIN_INLINE uint64_t des_transpose(uint64_t bits)
{
	bits = des_exchange(bits, 7, 0x00aa00aa00aa00aa);
	bits = des_exchange(bits, 14, 0x0000cccc0000cccc);
	return des_exchange(bits, 28, 0x00000000f0f0f0f0);
}

/* The expansion E: the inputs of neighbouring boxes overlap, so every other box has a copy. */
SPIN_INLINE uint64_t des_expand(uint64_t half)
{
	const uint64_t twice = half << 32 | half;

	return twice >> 3 << 32 | (uint32_t)(twice >> 31);
}

SPIN_INLINE uint32_t des_feistel(uint32_t half, uint64_t subkey)
{
	const uint64_t inputs = des_expand(half) ^ subkey;
	uint32_t output = 0;

#pragma unroll
	for (uint32_t box = 0; box < 8; box++)
		output ^= des_boxes[box][inputs >> DES_PLACE(box) & 63];
	return output;
}

SPIN_INLINE uint64_t des_crypt(const struct des_schedule *schedule, uint64_t block)
{
	/* The initial permutation transposes the 8 x 8 bits, and parts even rows from odd ones. */
	block = des_transpose(__builtin_bswap64(block));
	block = des_exchange(des_exchange(block, 8, 0x0000ff000000ff00), 16, 0xffff0000);

	uint32_t left = (uint32_t)block;
	uint32_t right = (uint32_t)(block >> 32);

#pragma nounroll
	for (uint32_t round = 0; round < DES_ROUNDS; round += 2) {
		left ^= des_feistel(right, schedule->subkeys[round]);
		right ^= des_feistel(left, schedule->subkeys[round + 1]);
	}
	block = (uint64_t)left << 32 | right;
	block = des_exchange(des_exchange(block, 16, 0xffff0000), 8, 0x0000ff000000ff00);
	return __builtin_bswap64(des_transpose(block));
}

#endif
