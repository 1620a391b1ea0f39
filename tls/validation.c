/* The handshakes in which an ACME authority checks a TLS-ALPN-01 challenge (RFC 8737). */
#include "tls/openssl.h"

#include <pthread.h>

/* A connection's ex_data points to one of these, or is NULL. */
static char allowed, under_way;
static int state_index;

static void reserve_index(void)
{
    state_index = SSL_get_ex_new_index(0, NULL, NULL, NULL, NULL);
}

static bool offers_only_acme(SSL *ssl)
{
    const unsigned char *list;
    size_t size;
    return SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_application_layer_protocol_negotiation, &list,
                                     &size) &&
           slice_equals((struct slice){(const char *)list, size},
                        SLICE("\x00\x0b" TLS_VALIDATION_PROTOCOL));
}

/* The authority has no client certificate. So that nobody gets past client_ca this way, the session
 * yields no ticket, and has an ID context under which nothing else resumes. */
static int inspect_hello(SSL *ssl, int *alert, void *argument)
{
    (void)argument;
    if (!SSL_get_ex_data(ssl, state_index) || !offers_only_acme(ssl))
        return SSL_CLIENT_HELLO_SUCCESS;
    static const unsigned char realm[] = "validation";
    *alert = SSL_AD_INTERNAL_ERROR;
    if (!SSL_set_ex_data(ssl, state_index, &under_way) ||
        !SSL_set_session_id_context(ssl, realm, sizeof realm))
        return SSL_CLIENT_HELLO_ERROR;
    SSL_set_options(ssl, SSL_OP_NO_TICKET);
    SSL_set_num_tickets(ssl, 0);
    SSL_set_verify(ssl, SSL_VERIFY_NONE, NULL);
    return SSL_CLIENT_HELLO_SUCCESS;
}

void tls_validation_set_up(SSL_CTX *settings)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, reserve_index);
    SSL_CTX_set_client_hello_cb(settings, inspect_hello, NULL);
}

void tls_validation_allow(SSL *ssl)
{
    /* Without memory for this, the validation merely fails. */
    if (!SSL_set_ex_data(ssl, state_index, &allowed))
        ERR_clear_error();
}

bool tls_is_validation(const SSL *ssl)
{
    return tls_context_of(ssl)->slots.count > 0 && SSL_get_ex_data(ssl, state_index) == &under_way;
}
