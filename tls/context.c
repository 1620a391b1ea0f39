#include "tls/openssl.h"

#include "base/memory.h"

#include <string.h>

/* For TLS 1.2: forward secrecy and authenticated encryption only. TLS 1.3 has nothing else. */
#define SERVER_CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"

const char *tls_take_error(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return reason ? reason : "unknown error";
}

static struct tls_context *context_create(const SSL_METHOD *method)
{
    struct tls_context *context = must(calloc(1, sizeof *context));
    SSL_CTX *settings = context->settings = must(SSL_CTX_new(method));
    SSL_CTX_set_min_proto_version(settings, TLS1_2_VERSION);
    SSL_CTX_set_options(settings, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(settings, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    /* A cache would be a lock that all workers share. Tickets need none. */
    SSL_CTX_set_session_cache_mode(settings, SSL_SESS_CACHE_OFF);
    return context;
}

void tls_context_free(struct tls_context *context)
{
    if (context)
        SSL_CTX_free(context->settings);
    free(context);
}

static struct tls_context *unless_failed(struct tls_context *context, int result)
{
    if (result == 0)
        return context;
    tls_context_free(context);
    return NULL;
}

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_size,
                           const unsigned char *offered, unsigned offered_size, void *ours)
{
    (void)ssl;
    int result = SSL_select_next_proto((unsigned char **)chosen, chosen_size, ours,
                                       (unsigned)strlen(ours), offered, offered_size);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

struct tls_context *tls_server_context(const struct tls_server_options *options,
                                       struct problem *problem)
{
    size_t count = options->identity_count;
    struct tls_context *context = context_create(TLS_server_method());
    SSL_CTX_set_cipher_list(context->settings, SERVER_CIPHERS);
    SSL_CTX_set_num_tickets(context->settings, 1);
    SSL_CTX_set_alpn_select_cb(context->settings, choose_protocol, (void *)options->protocols);

    int result = count ? 0 : tls_use_self_signed(context->settings, problem);
    /* Of two with the same type of key, the one that is loaded last is used. */
    while (result == 0 && count > 0)
        result = tls_use_identity(context->settings, &options->identities[--count], problem);
    return unless_failed(context, result);
}

static int trust(SSL_CTX *settings, const char *ca_file, struct problem *problem)
{
    SSL_CTX_set_verify(settings, SSL_VERIFY_PEER, NULL);
    if (!ca_file) {
        SSL_CTX_set_default_verify_paths(settings);
        return 0;
    }
    TRY(tls_check_readable(ca_file, problem));
    if (!SSL_CTX_load_verify_file(settings, ca_file))
        return problem_set(problem, -ERROR_TLS, "%s holds no PEM certificate (%s)", ca_file,
                           tls_take_error());
    return 0;
}

struct tls_context *tls_client_context(const struct tls_client_options *options,
                                       struct problem *problem)
{
    struct tls_context *context = context_create(TLS_client_method());
    int result = options->insecure ? 0 : trust(context->settings, options->ca_file, problem);
    if (result == 0 && options->identity.certificate_file)
        result = tls_use_identity(context->settings, &options->identity, problem);
    return unless_failed(context, result);
}
