#include "tls/quic.h"

#include "tls/openssl.h"

#include <ngtcp2/ngtcp2_crypto.h>
#include <ngtcp2/ngtcp2_crypto_ossl.h>
#include <openssl/rand.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/random.h>

struct tls_quic {
    ngtcp2_crypto_conn_ref reference; /* the SSL's app data */
    ngtcp2_crypto_ossl_ctx *crypto;
    SSL *ssl;
    struct stream *description;
};

static ngtcp2_conn *transport_of(ngtcp2_crypto_conn_ref *reference)
{
    return reference->user_data;
}

static void fetch_algorithms(void)
{
    ngtcp2_crypto_ossl_init();
}

static struct tls_quic *create(ngtcp2_conn *transport, struct tls_context *context,
                               int (*configure)(SSL *ssl))
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fetch_algorithms);
    struct tls_quic *tls = malloc(sizeof *tls);
    if (!tls)
        return NULL;
    *tls = (struct tls_quic){{transport_of, transport}, .ssl = SSL_new(context->settings)};
    if (!tls->ssl || ngtcp2_crypto_ossl_ctx_new(&tls->crypto, tls->ssl) != 0 ||
        configure(tls->ssl) != 0 || !SSL_set_app_data(tls->ssl, &tls->reference)) {
        tls_quic_free(tls);
        return NULL;
    }
    SSL_set_min_proto_version(tls->ssl, TLS1_3_VERSION);
    ngtcp2_conn_set_tls_native_handle(transport, tls->crypto);
    return tls;
}

struct tls_quic *tls_quic_accept(ngtcp2_conn *transport, struct tls_context *context)
{
    struct tls_quic *tls = create(transport, context, ngtcp2_crypto_ossl_configure_server_session);
    if (tls)
        SSL_set_accept_state(tls->ssl);
    return tls;
}

struct tls_quic *tls_quic_connect(ngtcp2_conn *transport, struct tls_context *context,
                                  const struct tls_peer *peer, int fd)
{
    struct tls_quic *tls = create(transport, context, ngtcp2_crypto_ossl_configure_client_session);
    if (!tls)
        return NULL;
    SSL_set_connect_state(tls->ssl);
    if (tls_expect_peer(tls->ssl, peer) && tls_session_offer(tls->ssl, fd, peer->name) == 0)
        return tls;
    tls_quic_free(tls);
    return NULL;
}

int tls_quic_conclude(struct tls_quic *tls, int result)
{
    if (!SSL_is_server(tls->ssl))
        tls_session_conclude(tls->ssl, result);
    TRY(result);
    tls->description = tls_stream_describing(tls->ssl);
    if (!tls->description)
        return -ENOMEM;
    return tls_protocol(tls->description).size > 0 ? 0 : -ERROR_TLS_PROTOCOL;
}

const struct stream *tls_quic_description(const struct tls_quic *tls)
{
    return tls->description;
}

int tls_quic_failure(const struct tls_quic *tls, const char **cause)
{
    bool is_distrusted = ERR_GET_REASON(ERR_peek_last_error()) == SSL_R_CERTIFICATE_VERIFY_FAILED;
    *cause = tls_take_error();
    if (!is_distrusted)
        return -ERROR_TLS;
    *cause = X509_verify_cert_error_string(SSL_get_verify_result(tls->ssl));
    return -ERROR_TLS_CERTIFICATE;
}

int tls_quic_alert_failure(uint8_t alert, const char **cause)
{
    *cause = ERR_reason_error_string(ERR_PACK(ERR_LIB_SSL, 0, SSL_AD_REASON_OFFSET + alert));
    return alert == SSL_AD_NO_APPLICATION_PROTOCOL ? -ERROR_TLS_PROTOCOL : -ERROR_TLS;
}

void tls_quic_clear_errors(void)
{
    if (UNLIKELY(ERR_peek_error()))
        ERR_clear_error();
}

void tls_quic_free(struct tls_quic *tls)
{
    if (!tls)
        return;
    if (tls->description)
        tls_stream_forget(tls->description);
    if (tls->ssl) {
        SSL_set_app_data(tls->ssl, NULL);
        SSL_set_shutdown(tls->ssl, SSL_SENT_SHUTDOWN); /* which keeps its session resumable */
        SSL_free(tls->ssl);
    }
    ngtcp2_crypto_ossl_ctx_del(tls->crypto);
    free(tls);
    tls_quic_clear_errors();
}

void tls_quic_random(void *into, size_t size)
{
    /* OpenSSL allocates at a thread's first call, and a packet must not end the process. */
    if (RAND_bytes(into, (int)size) != 1 && getrandom(into, size, 0) != (ssize_t)size)
        abort();
}

void tls_quic_derive_secret(const struct tls_context *context, struct slice label,
                            char into[static SHA256_SIZE])
{
    unsigned char *der = NULL;
    const EVP_PKEY *key = SSL_CTX_get0_privatekey(context->settings);
    int size = key ? i2d_PrivateKey(key, &der) : 0;
    if (size <= 0 || !digest_hmac_sha256((struct slice){(char *)der, (size_t)size}, label, into))
        tls_quic_random(into, SHA256_SIZE);
    OPENSSL_clear_free(der, (size_t)MAX(size, 0));
    tls_quic_clear_errors();
}
