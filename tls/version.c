#include "tls/version.h"

#include <openssl/crypto.h>

const char *tls_library_description(void)
{
#ifdef WEFT_BUNDLED_OPENSSL
    return OPENSSL_VERSION_TEXT ", built in: the system's updates do not reach it";
#else
    return OpenSSL_version(OPENSSL_VERSION);
#endif
}
