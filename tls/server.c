/* The context of a server. */
#include "base/memory.h"
#include "base/text.h"
#include "tls/names.h"
#include "tls/openssl.h"

/* For TLS 1.2: forward secrecy and authenticated encryption only. TLS 1.3 has nothing else. */
#define SERVER_CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_size,
                           const unsigned char *offered, unsigned offered_size, void *ours)
{
    if (SSL_get_app_data(ssl)) /* only QUIC sets it */
        ours = "\2h3";
    else if (tls_is_validation(ssl))
        ours = TLS_VALIDATION_PROTOCOL;
    else if (!*(const char *)ours)
        return SSL_TLSEXT_ERR_NOACK;
    int result = SSL_select_next_proto((unsigned char **)chosen, chosen_size, ours,
                                       (unsigned)strlen(ours), offered, offered_size);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

/* Runs in full handshakes only. A connection starts out with the fallback. */
static int choose_certificate(SSL *ssl, void *names)
{
    const struct tls_choice *choice =
        tls_names_find(names, SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name));
    const struct tls_choice *fallback = tls_names_find(names, NULL);
    if (memcmp(choice->items, fallback->items, sizeof choice->items) == 0)
        return 1;
    SSL_certs_clear(ssl);
    for (unsigned i = 0; i < choice->count; i++) {
        const struct tls_certificate *each = choice->items[i];
        if (SSL_use_cert_and_key(ssl, each->leaf, each->key, each->chain, 1) != 1)
            return 0;
    }
    return 1;
}

static int choose_among_slots(SSL *ssl, void *argument)
{
    const struct tls_context *context = argument;
    struct tls_slot *slot =
        tls_slots_find(&context->slots, SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name));
    if (tls_is_validation(ssl))
        return slot && tls_slot_present(slot, TLS_SLOT_CHALLENGE, ssl);
    if (slot && tls_slot_present(slot, TLS_SLOT_SERVING, ssl))
        return 1;
    if (context->names)
        return choose_certificate(ssl, context->names);
    return !slot && tls_slot_present(context->slots.first, TLS_SLOT_SERVING, ssl);
}

static void present_slots(struct tls_context *context, const struct tls_server_options *options)
{
    tls_slots_init(&context->slots, options->slots, options->slot_count);
    SSL_CTX_set_cert_cb(context->settings, choose_among_slots, context);
    tls_validation_set_up(context->settings);
}

static int present(struct tls_context *context, const struct tls_server_options *options,
                   struct problem *problem)
{
    for (size_t i = 0; i < options->certificate_count; i++)
        tls_context_adopt(context, options->certificates[i]);
    if (options->certificate_count == 0) {
        struct tls_certificate *made = tls_certificate_self_signed(problem);
        if (!made)
            return -ERROR_TLS;
        tls_context_adopt(context, made);
    }
    context->names = tls_names_create(context->certificates, context->certificate_count);
    const struct tls_choice *fallback = tls_names_find(context->names, NULL);
    for (unsigned i = 0; i < fallback->count; i++)
        tls_context_use(context, fallback->items[i]);
    if (context->certificate_count > 1)
        SSL_CTX_set_cert_cb(context->settings, choose_certificate, context->names);
    return 0;
}

static void verify_clients(SSL_CTX *settings, const struct tls_file *authorities,
                           enum tls_client_auth auth)
{
    int demand = auth == TLS_CLIENT_AUTH_REQUIRED ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0;
    SSL_CTX_set_verify(settings, SSL_VERIFY_PEER | demand, NULL);

    /* Their names help a client to pick its certificate, but too many would break the handshake. */
    enum { NAMED_LIMIT = 100 };
    int count = sk_X509_num(authorities->certificates);
    for (int i = 0; count <= NAMED_LIMIT && i < count; i++)
        SSL_CTX_add_client_CA(settings, sk_X509_value(authorities->certificates, i));
}

/* Resuming skips verification, and every listener can open every ticket. OpenSSL resumes a session
 * only under the ID context that it began with, so that has to cover all that was verified. */
static void set_session_id_context(SSL_CTX *settings, const char *realm,
                                   const struct tls_file *authorities)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    TEXT(terms);
    text_format(&terms, "%d %s\n", SSL_CTX_get_verify_mode(settings), realm ? realm : "");
    for (int i = 0; i < sk_X509_num(authorities->certificates); i++) {
        const X509 *authority = sk_X509_value(authorities->certificates, i);
        must(X509_digest(authority, EVP_sha256(), digest, NULL) ? digest : NULL);
        text_add(&terms, (struct slice){(char *)digest, sizeof digest});
    }
    must(terms.failed ? NULL : SHA256((unsigned char *)terms.data, terms.size, digest));
    SSL_CTX_set_session_id_context(settings, digest, sizeof digest);
}

static int set_up(struct tls_context *context, const struct tls_server_options *options,
                  struct problem *problem)
{
    SSL_CTX *settings = context->settings;
    TLS_FILE(authorities);
    if (options->certificate_count > 0 || options->slot_count == 0 || options->self_signed)
        TRY(present(context, options, problem));
    if (options->slot_count > 0)
        present_slots(context, options);
    if (options->client_ca_file) {
        TRY(tls_context_trust(context, &authorities, options->client_ca_file, problem));
        verify_clients(settings, &authorities, options->client_auth);
    }
    set_session_id_context(settings, options->realm, &authorities);
    tls_issue_tickets(settings);
    SSL_CTX_set_cipher_list(settings, SERVER_CIPHERS);
    SSL_CTX_set_alpn_select_cb(settings, choose_protocol, (void *)options->protocols);
    return 0;
}

struct tls_context *tls_server_context(const struct tls_server_options *options,
                                       struct problem *problem)
{
    struct tls_context *context = tls_context_create(TLS_server_method());
    return tls_context_unless_failed(context, set_up(context, options, problem));
}
