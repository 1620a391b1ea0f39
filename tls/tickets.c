/* Resumption for a server, which keeps nothing: the session travels in the client's ticket. */
#include "base/memory.h"
#include "tls/openssl.h"
#include "tls/ticket_keys.h"

#include <openssl/core_names.h>
#include <openssl/rand.h>
#include <pthread.h>

/* What OpenSSL expects of prepare_ticket. */
enum { TICKET_FAILED = -1, TICKET_NO_KEY, TICKET_READY, TICKET_RENEW };

static EVP_CIPHER *ticket_cipher;

static void fetch_cipher(void)
{
    ticket_cipher = must(EVP_CIPHER_fetch(NULL, "AES-256-CBC", NULL));
}

static bool use_key(const struct ticket_key *key, const unsigned char *iv, EVP_CIPHER_CTX *cipher,
                    EVP_MAC_CTX *mac, int sealing)
{
    OSSL_PARAM digest[] = {OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, (char *)"SHA256", 6),
                           OSSL_PARAM_END};
    return EVP_CipherInit_ex2(cipher, ticket_cipher, key->cipher_key, iv, sealing, NULL) &&
           EVP_MAC_init(mac, key->mac_key, sizeof key->mac_key, digest);
}

static int prepare_ticket(SSL *ssl, unsigned char *name, unsigned char *iv, EVP_CIPHER_CTX *cipher,
                          EVP_MAC_CTX *mac, int sealing)
{
    bool outdated = false;
    const struct ticket_key *key = sealing ? ticket_key_for_sealing(clock_now())
                                           : ticket_key_for_opening(name, clock_now(), &outdated);
    if (!key)
        return TICKET_NO_KEY;
    if (sealing) {
        memcpy(name, key->name, sizeof key->name);
        if (RAND_bytes(iv, EVP_CIPHER_get_iv_length(ticket_cipher)) != 1)
            return TICKET_FAILED;
    }
    if (!use_key(key, iv, cipher, mac, sealing))
        return TICKET_FAILED;
    /* Clients of TLS 1.3 use a ticket only once. */
    bool spent = !sealing && SSL_version(ssl) >= TLS1_3_VERSION;
    return outdated || spent ? TICKET_RENEW : TICKET_READY;
}

/* Each resumption issues a new ticket. Without this check, a client could go on resuming after its
 * certificate has expired. */
static SSL_TICKET_RETURN check_ticket(SSL *ssl, SSL_SESSION *session, const unsigned char *name,
                                      size_t name_size, SSL_TICKET_STATUS status, void *argument)
{
    (void)ssl, (void)name, (void)name_size, (void)argument;
    bool opened = status == SSL_TICKET_SUCCESS || status == SSL_TICKET_SUCCESS_RENEW;
    if (!opened || tls_has_expired(SSL_SESSION_get0_peer(session)))
        return SSL_TICKET_RETURN_IGNORE_RENEW;
    return status == SSL_TICKET_SUCCESS ? SSL_TICKET_RETURN_USE : SSL_TICKET_RETURN_USE_RENEW;
}

void tls_issue_tickets(SSL_CTX *settings)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fetch_cipher);
    SSL_CTX_set_num_tickets(settings, 1);
    SSL_CTX_set_timeout(settings, 2 * TICKET_KEY_PERIOD_NS / SECOND);
    SSL_CTX_set_tlsext_ticket_key_evp_cb(settings, prepare_ticket);
    SSL_CTX_set_session_ticket_cb(settings, NULL, check_ticket, NULL);
}
