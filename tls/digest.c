#include "tls/digest.h"

#include <openssl/err.h>
#include <openssl/evp.h>

bool digest_sha1_base64(struct slice bytes, char into[static SHA1_BASE64_SIZE + 1])
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size;
    if (!EVP_Digest(bytes.data, bytes.size, digest, &size, EVP_sha1(), NULL)) {
        ERR_clear_error();
        return false;
    }
    EVP_EncodeBlock((unsigned char *)into, digest, (int)size);
    return true;
}
