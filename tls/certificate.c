#include "tls/certificate.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/strings/base64.h"
#include "metrics/metric.h"
#include "tls/file.h"
#include "tls/openssl.h"

#include <openssl/x509v3.h>
#include <pthread.h>

static void add_name(struct tls_certificate *certificate, const ASN1_STRING *name)
{
    unsigned char *text = NULL;
    int size = ASN1_STRING_to_UTF8(&text, name);
    /* With a NUL inside, it would pass for a name that it is not. */
    if (size > 0 && strlen((char *)text) == (size_t)size) {
        size_t count = ++certificate->name_count;
        certificate->names = must(reallocarray(certificate->names, count, sizeof(char *)));
        certificate->names[count - 1] = must(strdup((char *)text));
    }
    OPENSSL_free(text);
}

static void gather_names(struct tls_certificate *certificate)
{
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate->leaf, NID_subject_alt_name, NULL, NULL);
    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++)
        if (sk_GENERAL_NAME_value(names, i)->type == GEN_DNS)
            add_name(certificate, sk_GENERAL_NAME_value(names, i)->d.dNSName);
    GENERAL_NAMES_free(names);

    const X509_NAME *subject = X509_get_subject_name(certificate->leaf);
    int common_name = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
    if (certificate->name_count == 0 && common_name >= 0)
        add_name(certificate, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, common_name)));
    ERR_clear_error();
}

struct tls_certificate *tls_certificate_create(const char *file, X509 *leaf, EVP_PKEY *key)
{
    struct tls_certificate *certificate = must(malloc(sizeof *certificate));
    *certificate = (struct tls_certificate){.file = must(strdup(file)), .leaf = leaf, .key = key};
    gather_names(certificate);
    return certificate;
}

void tls_certificate_free(struct tls_certificate *certificate)
{
    if (!certificate)
        return;
    X509_free(certificate->leaf);
    sk_X509_pop_free(certificate->chain, X509_free);
    EVP_PKEY_free(certificate->key);
    for (size_t i = 0; i < certificate->name_count; i++)
        free(certificate->names[i]);
    free(certificate->names);
    free(certificate->file);
    free(certificate);
}

static SSL_CTX *scratch_settings;

static void create_scratch_settings(void)
{
    scratch_settings = must(SSL_CTX_new(TLS_method()));
}

/* OpenSSL refuses weak keys and digests. That must show now, and not in some later handshake. */
static int check_usable(const struct tls_file *file, EVP_PKEY *key, struct problem *problem)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_scratch_settings);
    SSL *trial = must(SSL_new(scratch_settings));
    bool usable = SSL_use_cert_and_key(trial, sk_X509_value(file->certificates, 0), key,
                                       file->certificates, 1) == 1;
    SSL_free(trial);
    return usable ? 0
                  : problem_set(problem, -ERROR_TLS_CERTIFICATE,
                                "the certificate in %s cannot be used: %s", file->path,
                                tls_take_error());
}

static int check_pair(const struct tls_file *file, const struct tls_file *key_file,
                      struct problem *problem)
{
    int owner = 0, count = sk_X509_num(file->certificates);
    while (owner < count &&
           !X509_check_private_key(sk_X509_value(file->certificates, owner), key_file->key))
        owner++;
    ERR_clear_error();
    if (owner == count)
        return problem_set(problem, -ERROR_TLS,
                           "the key in %s does not match the certificate in %s", key_file->path,
                           file->path);
    if (owner > 0)
        return problem_set(problem, -ERROR_TLS_CERTIFICATE,
                           "the key in %s does not match the first certificate in %s, but number "
                           "%d: a certificate goes before its chain",
                           key_file->path, file->path, owner + 1);
    return check_usable(file, key_file->key, problem);
}

static void warn_of_date(const char *which, const char *path, const char *flaw,
                         const ASN1_TIME *time)
{
    struct tm parts = {0};
    char date[sizeof "9999-12-31 23:59:59"] = "";
    if (ASN1_TIME_to_tm(time, &parts))
        IGNORE(strftime(date, sizeof date, "%F %T", &parts));
    log_warning("%s in %s %s %s UTC", which, path, flaw, date);
}

static void warn_if_out_of_date(const struct tls_file *file)
{
    for (int i = 0; i < sk_X509_num(file->certificates); i++) {
        const X509 *each = sk_X509_value(file->certificates, i);
        const char *which = i == 0 ? "the certificate" : "a certificate of the chain";
        if (tls_has_expired(each))
            warn_of_date(which, file->path, "expired on", X509_get0_notAfter(each));
        else if (X509_cmp_current_time(X509_get0_notBefore(each)) > 0)
            warn_of_date(which, file->path, "is not valid before", X509_get0_notBefore(each));
    }
}

int tls_certificate_load(struct tls_certificate **certificate, const struct tls_identity *identity,
                         struct problem *problem)
{
    TLS_FILE(file);
    TLS_FILE(second_file);
    if (tls_file_read(&file, identity->certificate_file, problem) < 0 ||
        tls_file_require_certificate(&file, problem) < 0)
        return -ERROR_TLS_CERTIFICATE;

    bool apart = identity->key_file && strcmp(identity->key_file, file.path) != 0;
    struct tls_file *key_file = apart ? &second_file : &file;
    if ((apart && tls_file_read(key_file, identity->key_file, problem) < 0) ||
        tls_file_require_key(key_file, problem) < 0)
        return -ERROR_TLS;
    TRY(check_pair(&file, key_file, problem));
    warn_if_out_of_date(&file);

    *certificate =
        tls_certificate_create(file.path, sk_X509_shift(file.certificates), key_file->key);
    (*certificate)->chain = file.certificates;
    file.certificates = NULL;
    key_file->key = NULL;
    return 0;
}

bool tls_has_expired(const X509 *certificate)
{
    return certificate && X509_cmp_current_time(X509_get0_notAfter(certificate)) < 0;
}

static int64_t seconds_of(const ASN1_TIME *time)
{
    struct tm parts = {0};
    ASN1_TIME_to_tm(time, &parts);
    return timegm(&parts);
}

struct tls_validity tls_certificate_validity(const struct tls_certificate *certificate)
{
    return (struct tls_validity){seconds_of(X509_get0_notBefore(certificate->leaf)),
                                 seconds_of(X509_get0_notAfter(certificate->leaf))};
}

static bool is_for(X509 *leaf, const char *name)
{
    return X509_check_host(leaf, name, 0, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS, NULL) == 1;
}

bool tls_certificate_covers(const struct tls_certificate *certificate, const char *name)
{
    return is_for(certificate->leaf, name);
}

void tls_certificate_file_covers(const char *path, const char *const *names, size_t count,
                                 bool *covered)
{
    TLS_FILE(file);
    if (tls_file_read(&file, path, &(struct problem){0}) < 0 || !file.certificates)
        return;
    for (size_t i = 0; i < count; i++)
        covered[i] = covered[i] || is_for(sk_X509_value(file.certificates, 0), names[i]);
}

void tls_certificate_write_id(const struct tls_certificate *certificate, struct text *into)
{
    enum { HEADER_SIZE = 2, LONGEST_SHORT_FORM = 127 }; /* of a DER INTEGER */
    const ASN1_OCTET_STRING *issuer = X509_get0_authority_key_id(certificate->leaf);
    unsigned char *der = NULL;
    int size = i2d_ASN1_INTEGER(X509_get0_serialNumber(certificate->leaf), &der) - HEADER_SIZE;
    if (issuer && size > 0 && size <= LONGEST_SHORT_FORM) {
        struct slice key = {(const char *)ASN1_STRING_get0_data(issuer),
                            (size_t)ASN1_STRING_length(issuer)};
        text_add_base64(into, key, BASE64_URL);
        text_add(into, SLICE("."));
        text_add_base64(into, (struct slice){(char *)der + HEADER_SIZE, (size_t)size}, BASE64_URL);
    }
    OPENSSL_free(der);
    ERR_clear_error();
}

void tls_certificate_publish(struct tls_certificate *certificate)
{
    if (!certificate->expiry)
        certificate->expiry = METRIC_OPEN(METRIC_TLS_CERTIFICATE_EXPIRY, certificate->file,
                                          certificate->name_count ? certificate->names[0] : "");
    metric_set(certificate->expiry, (double)tls_certificate_validity(certificate).until_s * SECOND);
}
