#include <endian.h>
#include <limits.h>
#include <openssl/evp.h>
#include <openssl/provider.h>
#include <string.h>

#include "bench/peer/peer.h"

static int64_t run_cipher(const EVP_CIPHER *cipher, const struct computation *what,
			  const uint8_t *input, int length, uint8_t *output)
{
	const uint32_t counter = htole32(what->counter);
	EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
	uint8_t vector[sizeof(counter) + sizeof(what->nonce)];
	int made = 0;
	int rest = 0;
	bool done;

	memcpy(mempcpy(vector, &counter, sizeof(counter)), what->nonce, sizeof(what->nonce));
	done = context &&
	       EVP_CipherInit_ex(context, cipher, NULL, what->key, vector, !what->decrypt) &&
	       EVP_CIPHER_CTX_set_padding(context, 0) &&
	       EVP_CipherUpdate(context, output, &made, input, length) &&
	       EVP_CipherFinal_ex(context, output + made, &rest);
	EVP_CIPHER_CTX_free(context);
	return done ? made + rest : -1;
}

/* DES is in a provider that is not loaded by default. */
static const EVP_CIPHER *legacy_des(void)
{
	if (!OSSL_PROVIDER_available(NULL, "legacy"))
		OSSL_PROVIDER_try_load(NULL, "legacy", true);
	return EVP_des_ecb();
}

int64_t openssl_compute(const struct computation *what, const uint8_t *input, size_t length,
			uint8_t *output)
{
	size_t made = 0;

	if (length > INT_MAX)
		return -1;
	if (strcmp(what->function, "des") == 0)
		return run_cipher(legacy_des(), what, input, (int)length, output);
	if (strcmp(what->function, "chacha20") == 0)
		return run_cipher(EVP_chacha20(), what, input, (int)length, output);
	if (!EVP_Q_digest(NULL, what->function, NULL, input, length, output, &made))
		return -1;
	return (int64_t)made;
}
