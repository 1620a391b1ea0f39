#include "tls/private_key.h"

#include "tls/openssl.h"

#include <openssl/core_names.h>
#include <openssl/x509v3.h>

/* A private_key is an EVP_PKEY under a name that may show outside this folder. */
static EVP_PKEY *unwrap(const struct private_key *key)
{
    return (EVP_PKEY *)key;
}

static bool conclude(bool has_worked)
{
    ERR_clear_error();
    return has_worked;
}

struct private_key *private_key_generate(void)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    ERR_clear_error();
    return (struct private_key *)key;
}

struct private_key *private_key_load(const char *path, struct problem *problem)
{
    TLS_FILE(file);
    if (tls_file_read(&file, path, problem) < 0 || tls_file_require_key(&file, problem) < 0)
        return NULL;
    char group[sizeof SN_X9_62_prime256v1];
    if (!conclude(EVP_PKEY_get_group_name(file.key, group, sizeof group, NULL)) ||
        strcmp(group, SN_X9_62_prime256v1) != 0) {
        problem_set(problem, -ERROR_TLS, "the key in %s is not an ECDSA key on P-256", path);
        return NULL;
    }
    EVP_PKEY *key = file.key;
    file.key = NULL;
    return (struct private_key *)key;
}

void private_key_free(struct private_key *key)
{
    EVP_PKEY_free(unwrap(key));
}

bool private_key_write_pem(const struct private_key *key, struct text *into)
{
    BIO *memory = BIO_new(BIO_s_secmem());
    char *pem = NULL;
    long size = memory && PEM_write_bio_PrivateKey(memory, unwrap(key), NULL, NULL, 0, NULL, NULL)
                    ? BIO_get_mem_data(memory, &pem)
                    : 0;
    if (size > 0)
        text_add(into, (struct slice){pem, (size_t)size});
    BIO_free(memory);
    return conclude(size > 0 && !into->failed);
}

static bool put_pair(const BIGNUM *first, const BIGNUM *second, char *into)
{
    return BN_bn2binpad(first, (unsigned char *)into, P256_SIZE) > 0 &&
           BN_bn2binpad(second, (unsigned char *)into + P256_SIZE, P256_SIZE) > 0;
}

bool private_key_point(const struct private_key *key, char into[static 2 * P256_SIZE])
{
    BIGNUM *x = NULL, *y = NULL;
    bool is_put = EVP_PKEY_get_bn_param(unwrap(key), OSSL_PKEY_PARAM_EC_PUB_X, &x) &&
                  EVP_PKEY_get_bn_param(unwrap(key), OSSL_PKEY_PARAM_EC_PUB_Y, &y) &&
                  put_pair(x, y, into);
    BN_free(x);
    BN_free(y);
    return conclude(is_put);
}

bool private_key_sign(const struct private_key *key, struct slice message,
                      char into[static 2 * P256_SIZE])
{
    unsigned char der[4 * P256_SIZE];
    const unsigned char *cursor = der;
    size_t size = sizeof der;
    EVP_MD_CTX *signer = EVP_MD_CTX_new();
    bool is_signed =
        signer && EVP_DigestSignInit(signer, NULL, EVP_sha256(), NULL, unwrap(key)) == 1 &&
        EVP_DigestSign(signer, der, &size, (const unsigned char *)message.data, message.size) == 1;
    ECDSA_SIG *pair = is_signed ? d2i_ECDSA_SIG(NULL, &cursor, (long)size) : NULL;
    bool is_put = pair && put_pair(ECDSA_SIG_get0_r(pair), ECDSA_SIG_get0_s(pair), into);
    ECDSA_SIG_free(pair);
    EVP_MD_CTX_free(signer);
    return conclude(is_put);
}

static bool request_name(X509_REQ *request, const char *name)
{
    TEXT(value);
    text_format(&value, "DNS:%s", name);
    X509_EXTENSION *names =
        value.failed ? NULL : X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, value.data);
    STACK_OF(X509_EXTENSION) *extensions = NULL;
    bool is_added = names && X509v3_add_ext(&extensions, names, -1) &&
                    X509_REQ_add_extensions(request, extensions);
    sk_X509_EXTENSION_pop_free(extensions, X509_EXTENSION_free);
    X509_EXTENSION_free(names);
    return is_added;
}

bool private_key_write_request(const struct private_key *key, const char *name, struct text *into)
{
    X509_REQ *request = X509_REQ_new();
    unsigned char *der = NULL;
    bool is_signed = request && request_name(request, name) &&
                     X509_REQ_set_pubkey(request, unwrap(key)) &&
                     X509_REQ_sign(request, unwrap(key), EVP_sha256()) > 0;
    int size = is_signed ? i2d_X509_REQ(request, &der) : 0;
    if (size > 0)
        text_add(into, (struct slice){(char *)der, (size_t)size});
    OPENSSL_free(der);
    X509_REQ_free(request);
    return conclude(size > 0 && !into->failed);
}
