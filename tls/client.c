/* The context of a client. */
#include "base/memory.h"
#include "tls/openssl.h"

#include <pthread.h>

static X509_STORE *system_authorities;

static void load_system_authorities(void)
{
    system_authorities = must(X509_STORE_new());
    X509_STORE_set_default_paths(system_authorities);
    ERR_clear_error();
}

static int verify_servers(struct tls_context *context, const char *ca_file, struct problem *problem)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    TLS_FILE(authorities);
    SSL_CTX_set_verify(context->settings, SSL_VERIFY_PEER, NULL);
    if (ca_file)
        return tls_context_trust(context, &authorities, ca_file, problem);
    pthread_once(&once, load_system_authorities);
    SSL_CTX_set1_cert_store(context->settings, system_authorities);
    return 0;
}

void tls_client_present(struct tls_context *context, struct tls_certificate *certificate)
{
    tls_context_adopt(context, certificate);
    tls_context_use(context, certificate);
}

static int set_up(struct tls_context *context, const struct tls_client_options *options,
                  struct problem *problem)
{
    if (!options->insecure)
        TRY(verify_servers(context, options->ca_file, problem));
    if (options->identity.certificate_file) {
        struct tls_certificate *certificate;
        TRY(tls_certificate_load(&certificate, &options->identity, problem));
        tls_client_present(context, certificate);
    }
    if (options->renegotiates)
        SSL_CTX_clear_options(context->settings, SSL_OP_NO_RENEGOTIATION);
    if (options->resumes)
        context->sessions = tls_sessions_create(context->settings);
    return 0;
}

struct tls_context *tls_client_context(const struct tls_client_options *options,
                                       struct problem *problem)
{
    struct tls_context *context = tls_context_create(TLS_client_method());
    return tls_context_unless_failed(context, set_up(context, options, problem));
}
