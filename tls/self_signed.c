/* Certificates made on the spot: for trying things out, and for ACME challenges. */
#include "tls/openssl.h"

#include <openssl/rand.h>
#include <openssl/x509v3.h>

enum { DAY_S = 86400, SELF_SIGNED_DAYS = 365 };

static bool describe(X509 *certificate, const char *common_name, const char *alternative_names)
{
    uint64_t serial;
    X509_NAME *name = X509_get_subject_name(certificate);
    X509_EXTENSION *names =
        X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, alternative_names);
    bool described =
        names && X509_add_ext(certificate, names, -1) &&
        X509_set_version(certificate, X509_VERSION_3) &&
        RAND_bytes((unsigned char *)&serial, sizeof serial) == 1 &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial) &&
        X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY_S) &&
        X509_gmtime_adj(X509_getm_notAfter(certificate), (long)SELF_SIGNED_DAYS * DAY_S) &&
        X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const unsigned char *)common_name, -1,
                                   -1, 0) &&
        X509_set_issuer_name(certificate, name);
    X509_EXTENSION_free(names);
    return described;
}

struct tls_certificate *tls_certificate_make(const char *common_name, const char *alternative_names,
                                             X509_EXTENSION *extra)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *leaf = X509_new();
    if (key && leaf && describe(leaf, common_name, alternative_names) &&
        (!extra || X509_add_ext(leaf, extra, -1)) && X509_set_pubkey(leaf, key) &&
        X509_sign(leaf, key, EVP_sha256()))
        return tls_certificate_create("self-signed", leaf, key);
    X509_free(leaf);
    EVP_PKEY_free(key);
    return NULL;
}

struct tls_certificate *tls_certificate_self_signed(struct problem *problem)
{
    struct tls_certificate *made =
        tls_certificate_make("localhost", "DNS:localhost,IP:127.0.0.1,IP:::1", NULL);
    if (!made)
        problem_set(problem, -ERROR_TLS, "cannot make a self-signed certificate: %s",
                    tls_take_error());
    return made;
}
