#include "tls/public_key.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/param_build.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>

/* RFC 7518 sets the least. The most bounds what one check costs. */
enum { RSA_LEAST_BITS = 2048, RSA_MOST_BITS = 8192, RSA_EXPONENT_LIMIT = 8, COORDINATE_LIMIT = 66 };

static const struct curve {
    const char *name, *openssl_name;
    unsigned hash_bits;
    size_t coordinate_size;
} curves[] = {
    {"P-256", "prime256v1", 256, 32},
    {"P-384", "secp384r1", 384, 48},
    {"P-521", "secp521r1", 512, 66},
};

struct public_key {
    EVP_PKEY *key;
    bool is_rsa, is_edwards;
    const struct curve *curve; /* NULL unless it is for ECDSA */
};

static const unsigned char *bytes_of(struct slice slice)
{
    return (const unsigned char *)slice.data;
}

static const struct curve *find_curve(const char *name)
{
    for (const struct curve *curve = curves; curve < curves + COUNT_OF(curves); curve++)
        if (strcmp(curve->name, name) == 0 || strcmp(curve->openssl_name, name) == 0)
            return curve;
    return NULL;
}

/* Takes over `key`, which may be NULL. */
static struct public_key *adopt(EVP_PKEY *key)
{
    struct public_key own = {.key = key}, *copy = NULL;
    char group[32];
    if (key && EVP_PKEY_is_a(key, "RSA"))
        own.is_rsa =
            EVP_PKEY_get_bits(key) >= RSA_LEAST_BITS && EVP_PKEY_get_bits(key) <= RSA_MOST_BITS;
    else if (key && EVP_PKEY_is_a(key, "EC"))
        own.curve =
            EVP_PKEY_get_group_name(key, group, sizeof group, NULL) ? find_curve(group) : NULL;
    else if (key)
        own.is_edwards = EVP_PKEY_is_a(key, "ED25519") || EVP_PKEY_is_a(key, "ED448");

    if ((own.is_rsa || own.curve || own.is_edwards) && (copy = malloc(sizeof *copy)))
        *copy = own;
    else
        EVP_PKEY_free(key);
    ERR_clear_error();
    return copy;
}

static EVP_PKEY *from_parameters(const char *type, OSSL_PARAM *parameters)
{
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, type, NULL);
    if (parameters && context && EVP_PKEY_fromdata_init(context) > 0)
        EVP_PKEY_fromdata(context, &key, EVP_PKEY_PUBLIC_KEY, parameters);
    EVP_PKEY_CTX_free(context);
    return key;
}

/* With an exponent of 1, anybody could sign. */
struct public_key *public_key_from_rsa(struct slice modulus, struct slice exponent)
{
    if (modulus.size > RSA_MOST_BITS / 8 + 1 || exponent.size > RSA_EXPONENT_LIMIT)
        return NULL;
    BIGNUM *n = BN_bin2bn(bytes_of(modulus), (int)modulus.size, NULL);
    BIGNUM *e = BN_bin2bn(bytes_of(exponent), (int)exponent.size, NULL);
    OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();
    OSSL_PARAM *parameters = NULL;
    if (n && e && builder && BN_is_odd(e) && !BN_is_one(e) &&
        OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, n) &&
        OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_E, e))
        parameters = OSSL_PARAM_BLD_to_param(builder);
    EVP_PKEY *key = from_parameters("RSA", parameters);
    OSSL_PARAM_free(parameters);
    OSSL_PARAM_BLD_free(builder);
    BN_free(e);
    BN_free(n);
    return adopt(key);
}

/* Some libraries leave out a coordinate's leading zeroes. */
struct public_key *public_key_from_point(const char *curve_name, struct slice x, struct slice y)
{
    const struct curve *curve = find_curve(curve_name);
    if (!curve || x.size > curve->coordinate_size || y.size > curve->coordinate_size)
        return NULL;
    char point[1 + 2 * COORDINATE_LIMIT] = {POINT_CONVERSION_UNCOMPRESSED};
    size_t size = 1 + 2 * curve->coordinate_size;
    slice_put(point + 1 + curve->coordinate_size - x.size, x);
    slice_put(point + size - y.size, y);
    OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, (char *)curve->name, 0),
        OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PUB_KEY, point, size),
        OSSL_PARAM_END,
    };
    return adopt(from_parameters("EC", parameters));
}

struct public_key *public_key_from_edwards(const char *curve, struct slice bytes)
{
    return adopt(EVP_PKEY_new_raw_public_key_ex(NULL, curve, NULL, bytes_of(bytes), bytes.size));
}

static EVP_PKEY *from_der(const char *label, const unsigned char *der, long size)
{
    if (strcmp(label, PEM_STRING_PUBLIC) == 0)
        return d2i_PUBKEY(NULL, &der, size);
    if (strcmp(label, PEM_STRING_RSA_PUBLIC) == 0)
        return d2i_PublicKey(EVP_PKEY_RSA, NULL, &der, size);
    X509 *certificate = strcmp(label, PEM_STRING_X509) == 0 ? d2i_X509(NULL, &der, size) : NULL;
    EVP_PKEY *key = certificate ? X509_get_pubkey(certificate) : NULL;
    X509_free(certificate);
    return key;
}

struct public_key *public_key_from_pem(struct slice block)
{
    BIO *source = BIO_new_mem_buf(block.data, (int)block.size);
    char *label = NULL, *headers = NULL;
    unsigned char *der = NULL;
    long size;
    bool is_read = source && PEM_read_bio(source, &label, &headers, &der, &size);
    EVP_PKEY *key = is_read ? from_der(label, der, size) : NULL;
    OPENSSL_free(label);
    OPENSSL_free(headers);
    OPENSSL_free(der);
    BIO_free(source);
    return adopt(key);
}

void public_key_free(struct public_key *key)
{
    if (key)
        EVP_PKEY_free(key->key);
    free(key);
}

bool public_key_suits(const struct public_key *key, struct signature_algorithm algorithm)
{
    switch (algorithm.scheme) {
    case SIGNATURE_ECDSA:
        return key->curve && key->curve->hash_bits == algorithm.hash_bits;
    case SIGNATURE_EDDSA:
        return key->is_edwards;
    default:
        return key->is_rsa;
    }
}

static bool verify(EVP_PKEY *key, struct signature_algorithm algorithm, struct slice message,
                   struct slice signature)
{
    const EVP_MD *hash = algorithm.hash_bits == 256   ? EVP_sha256()
                         : algorithm.hash_bits == 384 ? EVP_sha384()
                         : algorithm.hash_bits == 512 ? EVP_sha512()
                                                      : NULL;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    EVP_PKEY_CTX *settings;
    bool is_good = context && EVP_DigestVerifyInit(context, &settings, hash, NULL, key) == 1;
    if (is_good && algorithm.scheme == SIGNATURE_RSA_PSS)
        is_good = EVP_PKEY_CTX_set_rsa_padding(settings, RSA_PKCS1_PSS_PADDING) > 0 &&
                  EVP_PKEY_CTX_set_rsa_pss_saltlen(settings, RSA_PSS_SALTLEN_DIGEST) > 0;
    is_good = is_good && EVP_DigestVerify(context, bytes_of(signature), signature.size,
                                          bytes_of(message), message.size) == 1;
    EVP_MD_CTX_free(context);
    return is_good;
}

/* OpenSSL takes R and S in DER. */
static bool verify_ecdsa(const struct public_key *key, struct signature_algorithm algorithm,
                         struct slice message, struct slice signature)
{
    size_t half = key->curve->coordinate_size;
    if (signature.size != 2 * half)
        return false;
    ECDSA_SIG *pair = ECDSA_SIG_new();
    BIGNUM *r = BN_bin2bn(bytes_of(signature), (int)half, NULL);
    BIGNUM *s = BN_bin2bn(bytes_of(signature) + half, (int)half, NULL);
    unsigned char *der = NULL;
    int size = 0;
    if (pair && ECDSA_SIG_set0(pair, r, s)) {
        size = i2d_ECDSA_SIG(pair, &der);
    } else {
        BN_free(r);
        BN_free(s);
    }
    bool is_good =
        size > 0 && verify(key->key, algorithm, message, (struct slice){(char *)der, (size_t)size});
    OPENSSL_free(der);
    ECDSA_SIG_free(pair);
    return is_good;
}

bool public_key_verify(const struct public_key *key, struct signature_algorithm algorithm,
                       struct slice message, struct slice signature)
{
    bool is_good = algorithm.scheme == SIGNATURE_ECDSA
                       ? verify_ecdsa(key, algorithm, message, signature)
                       : verify(key->key, algorithm, message, signature);
    ERR_clear_error();
    return is_good;
}
