/*
 * What other libraries make of the shipped ciphers and hashes. Each library is a program of its own
 * for `spinet bench pipeline`, so that spinet needs none of them. The tests use them as oracles.
 */
#ifndef SPINET_BENCH_PEER_PEER_H
#define SPINET_BENCH_PEER_PEER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PEER_LONGEST_DIGEST 32

struct computation {
	const char *function; /* spinet's name for it */
	uint8_t key[128];
	size_t key_length;
	uint8_t nonce[12];
	uint32_t counter;
	bool decrypt;
};

/*
 * `output` has room for the input and for a digest. Returns the bytes in it, or -1 if the library
 * fails or lacks the function.
 */
typedef int64_t peer_compute(const struct computation *what, const uint8_t *input, size_t length,
			     uint8_t *output);

peer_compute openssl_compute;  /* md5, sha256, des, chacha20 */
peer_compute tomcrypt_compute; /* those, and rc6 */
peer_compute isal_compute;     /* crc32c */

#endif
