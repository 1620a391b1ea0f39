/* What the contexts of servers and of clients have in common. */
#include "tls/openssl.h"

#include "base/memory.h"
#include "metrics/metric.h"

#include <pthread.h>

/* A tls_context is stored in this ex_data slot of its SSL_CTX, and is freed with it. Each SSL
 * already holds a reference to the SSL_CTX, so a connection needs no second reference count. */
static int context_slot;

const char *tls_take_error(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return reason ? reason : "unknown error";
}

static void destroy(void *settings, void *pointer, CRYPTO_EX_DATA *data, int slot, long number,
                    void *argument)
{
    (void)settings, (void)data, (void)slot, (void)number, (void)argument;
    struct tls_context *context = pointer;
    if (!context)
        return;
    for (size_t i = 0; i < context->certificate_count; i++)
        tls_certificate_free(context->certificates[i]);
    tls_sessions_free(context->sessions);
    tls_slots_release(&context->slots);
    free(context->certificates);
    free(context->names);
    free(context);
}

static void reserve_slot(void)
{
    context_slot = SSL_CTX_get_ex_new_index(0, NULL, NULL, NULL, destroy);
}

struct tls_context *tls_context_create(const SSL_METHOD *method)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, reserve_slot);
    struct tls_context *context = must(calloc(1, sizeof *context));
    SSL_CTX *settings = context->settings = must(SSL_CTX_new(method));
    must(SSL_CTX_set_ex_data(settings, context_slot, context) ? context : NULL);
    SSL_CTX_set_min_proto_version(settings, TLS1_2_VERSION);
    SSL_CTX_set_options(settings, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(settings, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    /* A cache would be a lock that all workers share. Tickets need none. */
    SSL_CTX_set_session_cache_mode(settings, SSL_SESS_CACHE_OFF);
    return context;
}

struct tls_context *tls_context_of(const SSL *ssl)
{
    return SSL_CTX_get_ex_data(SSL_get_SSL_CTX(ssl), context_slot);
}

void tls_context_adopt(struct tls_context *context, struct tls_certificate *certificate)
{
    size_t count = ++context->certificate_count;
    context->certificates =
        must(reallocarray(context->certificates, count, sizeof(struct tls_certificate *)));
    context->certificates[count - 1] = certificate;
}

/* Loading has shown that the certificate is usable, so only memory can fail. */
void tls_context_use(struct tls_context *context, const struct tls_certificate *certificate)
{
    int used = SSL_CTX_use_cert_and_key(context->settings, certificate->leaf, certificate->key,
                                        certificate->chain, 1);
    must(used == 1 ? context : NULL);
}

int tls_context_trust(struct tls_context *context, struct tls_file *file, const char *path,
                      struct problem *problem)
{
    TRY(tls_file_read(file, path, problem));
    TRY(tls_file_require_certificate(file, problem));
    X509_STORE *store = SSL_CTX_get_cert_store(context->settings);
    /* Whoever is listed is trusted, be it a root or not. */
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
    for (int i = 0; i < sk_X509_num(file->certificates); i++)
        must(X509_STORE_add_cert(store, sk_X509_value(file->certificates, i)) ? store : NULL);
    return 0;
}

void tls_context_publish(struct tls_context *context)
{
    for (size_t i = 0; i < context->certificate_count; i++)
        tls_certificate_publish(context->certificates[i]);
}

void tls_context_free(struct tls_context *context)
{
    if (!context)
        return;
    for (size_t i = 0; i < context->certificate_count; i++)
        metric_close(context->certificates[i]->expiry);
    SSL_CTX_free(context->settings);
}

struct tls_context *tls_context_unless_failed(struct tls_context *context, int result)
{
    if (result == 0)
        return context;
    tls_context_free(context);
    return NULL;
}
