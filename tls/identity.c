/* Certificates and their keys: from files, or made on the spot. */
#include "tls/openssl.h"

#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <unistd.h>

enum { DAY_S = 86400, SELF_SIGNED_DAYS = 365 };

int tls_check_readable(const char *file, struct problem *problem)
{
    if (access(file, R_OK) == 0)
        return 0;
    int error = last_error();
    return problem_set(problem, error, "cannot read %s: %s", file, error_text(error));
}

/* Without this, OpenSSL would prompt on the terminal. */
static int refuse_passphrase(char *into, int capacity, int writing, void *asked)
{
    (void)into, (void)capacity, (void)writing;
    *(bool *)asked = true;
    return -1;
}

static EVP_PKEY *read_key(const char *file, struct problem *problem)
{
    bool encrypted = false;
    BIO *bio = BIO_new_file(file, "r");
    EVP_PKEY *key = bio ? PEM_read_bio_PrivateKey(bio, NULL, refuse_passphrase, &encrypted) : NULL;
    BIO_free(bio);
    ERR_clear_error();
    if (!key)
        problem_set(problem, -ERROR_TLS,
                    encrypted ? "the key in %s is encrypted; `openssl pkey` can decrypt it"
                              : "%s holds no PEM private key",
                    file);
    return key;
}

int tls_use_identity(SSL_CTX *settings, const struct tls_identity *identity,
                     struct problem *problem)
{
    const char *certificate_file = identity->certificate_file;
    const char *key_file = identity->key_file ? identity->key_file : certificate_file;
    TRY(tls_check_readable(certificate_file, problem));
    TRY(tls_check_readable(key_file, problem));
    if (!SSL_CTX_use_certificate_chain_file(settings, certificate_file))
        return problem_set(problem, -ERROR_TLS, "%s holds no usable PEM certificate (%s)",
                           certificate_file, tls_take_error());

    EVP_PKEY *key = read_key(key_file, problem);
    if (!key)
        return -ERROR_TLS;
    bool matches = X509_check_private_key(SSL_CTX_get0_certificate(settings), key) &&
                   SSL_CTX_use_PrivateKey(settings, key);
    EVP_PKEY_free(key);
    ERR_clear_error();
    if (!matches)
        return problem_set(problem, -ERROR_TLS,
                           "the key in %s does not belong to the certificate in %s", key_file,
                           certificate_file);
    return 0;
}

static bool describe_localhost(X509 *certificate)
{
    uint64_t serial;
    X509_NAME *name = X509_get_subject_name(certificate);
    X509_EXTENSION *names =
        X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, "DNS:localhost,IP:127.0.0.1,IP:::1");
    bool described =
        names && X509_add_ext(certificate, names, -1) &&
        X509_set_version(certificate, X509_VERSION_3) &&
        RAND_bytes((unsigned char *)&serial, sizeof serial) == 1 &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial) &&
        X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY_S) &&
        X509_gmtime_adj(X509_getm_notAfter(certificate), (long)SELF_SIGNED_DAYS * DAY_S) &&
        X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const unsigned char *)"localhost", -1,
                                   -1, 0) &&
        X509_set_issuer_name(certificate, name);
    X509_EXTENSION_free(names);
    return described;
}

int tls_use_self_signed(SSL_CTX *settings, struct problem *problem)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    bool made = key && certificate && describe_localhost(certificate) &&
                X509_set_pubkey(certificate, key) && X509_sign(certificate, key, EVP_sha256()) &&
                SSL_CTX_use_cert_and_key(settings, certificate, key, NULL, 1);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return made ? 0
                : problem_set(problem, -ERROR_TLS, "cannot make a self-signed certificate: %s",
                              tls_take_error());
}
