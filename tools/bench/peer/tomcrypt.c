#include <string.h>
#include <tomcrypt.h>

#include "bench/peer/peer.h"

static int64_t run_hash(const struct ltc_hash_descriptor *hash, const uint8_t *input, size_t length,
			uint8_t *output)
{
	unsigned long made = PEER_LONGEST_DIGEST;

	if (hash_memory(register_hash(hash), input, length, output, &made) != CRYPT_OK)
		return -1;
	return (int64_t)made;
}

static int64_t run_ecb(const struct ltc_cipher_descriptor *cipher, const struct computation *what,
		       const uint8_t *input, size_t length, uint8_t *output)
{
	symmetric_ECB ecb;

	if (ecb_start(register_cipher(cipher), what->key, (int)what->key_length, 0, &ecb) ||
	    (what->decrypt ? ecb_decrypt : ecb_encrypt)(input, output, length, &ecb) ||
	    ecb_done(&ecb))
		return -1;
	return (int64_t)length;
}

static int64_t run_chacha(const struct computation *what, const uint8_t *input, size_t length,
			  uint8_t *output)
{
	chacha_state chacha;

	if (chacha_setup(&chacha, what->key, what->key_length, 20) ||
	    chacha_ivctr32(&chacha, what->nonce, sizeof(what->nonce), what->counter) ||
	    chacha_crypt(&chacha, input, length, output))
		return -1;
	return (int64_t)length;
}

int64_t tomcrypt_compute(const struct computation *what, const uint8_t *input, size_t length,
			 uint8_t *output)
{
	if (strcmp(what->function, "md5") == 0)
		return run_hash(&md5_desc, input, length, output);
	if (strcmp(what->function, "sha256") == 0)
		return run_hash(&sha256_desc, input, length, output);
	if (strcmp(what->function, "des") == 0)
		return run_ecb(&des_desc, what, input, length, output);
	if (strcmp(what->function, "rc6") == 0)
		return run_ecb(&rc6_desc, what, input, length, output);
	if (strcmp(what->function, "chacha20") == 0)
		return run_chacha(what, input, length, output);
	return -1;
}
