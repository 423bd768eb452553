/* Encrypts with OpenSSL's usual cipher, whose assembly keeps its frame's address in rax. */
#include <openssl/evp.h>

#include "../spin.h"

static unsigned char in[16384], out[16400], key[32];

static NOINLINE void seal(EVP_CIPHER_CTX *cipher)
{
	int bytes = 0;

	for (int i = 0; i < 100; i++)
		EVP_EncryptUpdate(cipher, out, &bytes, in, sizeof(in));
}

int main(void)
{
	EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();

	EVP_EncryptInit_ex(cipher, EVP_aes_128_gcm(), NULL, key, key);
	while (thread_cpu_seconds() < 0.3)
		seal(cipher);
	return 0;
}
