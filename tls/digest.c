#include "tls/digest.h"

#include "base/strings/base64.h"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

static bool succeeded(bool result)
{
    if (!result)
        ERR_clear_error();
    return result;
}

static bool hash(const EVP_MD *algorithm, struct slice bytes, char *into)
{
    return succeeded(
        EVP_Digest(bytes.data, bytes.size, (unsigned char *)into, NULL, algorithm, NULL));
}

bool digest_sha256(struct slice bytes, char into[static SHA256_SIZE])
{
    return hash(EVP_sha256(), bytes, into);
}

bool digest_md5(struct slice bytes, char into[static MD5_SIZE])
{
    return hash(EVP_md5(), bytes, into);
}

bool digest_hmac_sha256(struct slice key, struct slice bytes, char into[static SHA256_SIZE])
{
    return succeeded(EVP_Q_mac(NULL, "HMAC", NULL, "SHA256", NULL, key.size ? key.data : "",
                               key.size, (const unsigned char *)bytes.data, bytes.size,
                               (unsigned char *)into, SHA256_SIZE, NULL));
}

bool digest_sha1_base64(struct slice bytes, char into[static SHA1_BASE64_SIZE + 1])
{
    char digest[SHA_DIGEST_LENGTH];
    if (!hash(EVP_sha1(), bytes, digest))
        return false;
    *base64_put(into, (struct slice){digest, sizeof digest}, BASE64_STANDARD) = '\0';
    return true;
}

bool digest_secrets_equal(struct slice a, struct slice b)
{
    char first[SHA256_SIZE], second[SHA256_SIZE];
    return digest_sha256(a, first) && digest_sha256(b, second) &&
           CRYPTO_memcmp(first, second, SHA256_SIZE) == 0;
}
