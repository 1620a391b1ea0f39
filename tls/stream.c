#include "tls/stream.h"

#include "net/socket.h"
#include "tls/openssl.h"

#include <openssl/x509v3.h>
#include <stdlib.h>

enum { RECORD_SIZE = 16 << 10, RECORD_OVERHEAD = 32 };

/* Each request to renegotiate gets a refusal, and those would pile up for a peer that does not
 * read. */
enum { REFUSAL_LIMIT = 8 };

/* Handshake messages with no data between them, once the first handshake is over: tickets, key
 * updates and renegotiations. Each costs far more than its size, and may need a reply. */
enum { MESSAGE_LIMIT = 256 };

struct tls_stream {
    struct stream stream;
    struct stream *lower;
    SSL *ssl;
    struct tls_credentials *client; /* NULL unless a client has proved who it is */
    const char *cause;              /* of a failure after the handshake */
    int read_status;                /* -EAGAIN while it is open, then 0 or the failure */
    unsigned messages, refusals;
    bool has_just_refused; /* to renegotiate, and no data has come since */
    bool renegotiates;
};

static struct tls_stream *tls_of(const struct stream *stream)
{
    return CONTAINER_OF(stream, struct tls_stream, stream);
}

/* What a failed call means: -EAGAIN for more input, 0 for the peer's close_notify, or a failure. */
static int classify(SSL *ssl, int returned, const char **cause)
{
    int error = SSL_get_error(ssl, returned);
    if (error == SSL_ERROR_WANT_READ)
        return -EAGAIN;
    bool distrusted = ERR_GET_REASON(ERR_peek_last_error()) == SSL_R_CERTIFICATE_VERIFY_FAILED;
    bool mismatched =
        ERR_GET_REASON(ERR_peek_last_error()) == SSL_R_TLSV1_ALERT_NO_APPLICATION_PROTOCOL;
    const char *reason = tls_take_error();
    if (error == SSL_ERROR_ZERO_RETURN)
        return 0;
    if (cause)
        *cause = distrusted ? X509_verify_cert_error_string(SSL_get_verify_result(ssl)) : reason;
    if (mismatched && !SSL_is_server(ssl) && !SSL_is_init_finished(ssl))
        return -ERROR_TLS_PROTOCOL;
    return distrusted ? -ERROR_TLS_CERTIFICATE : -ERROR_TLS;
}

static void fail(struct tls_stream *tls, const char *cause)
{
    tls->read_status = -ERROR_TLS;
    tls->cause = cause;
}

static bool is_flooded(const struct tls_stream *tls)
{
    return tls->messages > MESSAGE_LIMIT || tls->refusals > REFUSAL_LIMIT;
}

/* OpenSSL deals with these inside a read, and goes on for as long as there is input. */
static void count_message(int is_sent, int version, int type, const void *bytes, size_t size,
                          SSL *ssl, void *argument)
{
    (void)version, (void)ssl;
    struct tls_stream *tls = argument;
    if (type == SSL3_RT_HANDSHAKE && !is_sent) {
        tls->messages++;
    } else if (type == SSL3_RT_ALERT && is_sent && size == 2 &&
               ((const uint8_t *)bytes)[1] == SSL_AD_NO_RENEGOTIATION) {
        tls->refusals++;
        tls->has_just_refused = true;
    }
    if (UNLIKELY(is_flooded(tls)))
        stream_consume(tls->lower, stream_input(tls->lower).size);
}

/* OpenSSL cannot encrypt meanwhile, so the output waits for the reader to finish the handshake. */
static bool is_renegotiating(const struct tls_stream *tls)
{
    return UNLIKELY(tls->renegotiates) && tls->read_status == -EAGAIN && SSL_in_init(tls->ssl);
}

static bool can_decrypt(const struct tls_stream *tls)
{
    return tls->read_status == -EAGAIN &&
           (stream_input(tls->lower).size > 0 || SSL_pending(tls->ssl) > 0);
}

/* Application data does not reset the count while the peer leaves our replies unread. */
static void note_data(struct tls_stream *tls)
{
    tls->has_just_refused = false;
    if (UNLIKELY(tls->messages) && stream_backlog(tls->lower) <= STREAM_BACKLOG_LIMIT)
        tls->messages = 0;
}

/* Decrypts all the whole records that have arrived. Returns their size. */
static ssize_t decrypt(struct tls_stream *tls)
{
    size_t total = 0;
    /* SSL_get_error would blame this connection for whatever was left in the thread's queue. */
    if (can_decrypt(tls) && ERR_peek_error())
        ERR_clear_error();
    while (can_decrypt(tls)) {
        /* A record that began in an earlier read may give more than has just arrived. */
        size_t size, capacity = MAX(stream_input(tls->lower).size, total ? 0 : RECORD_SIZE) +
                                (size_t)SSL_pending(tls->ssl);
        char *room = buffer_reserve(&tls->stream.input, capacity);
        if (!room)
            return -ENOMEM;
        if (SSL_read_ex(tls->ssl, room, capacity, &size)) {
            tls->stream.input->end += (uint32_t)size;
            total += size;
            note_data(tls);
        } else {
            tls->read_status = classify(tls->ssl, 0, &tls->cause);
        }
        if (UNLIKELY(is_flooded(tls)))
            fail(tls, "Too many TLS key updates, tickets or renegotiations");
    }
    if (UNLIKELY(tls->renegotiates) && tls->stream.output)
        stream_commit(&tls->stream, 0); /* what has waited may go now */
    return (ssize_t)total;
}

static bool is_inside_record(const SSL *ssl)
{
    return SSL_has_pending(ssl) || strcmp(SSL_rstate_string(ssl), "RB") == 0;
}

static ssize_t await_data(struct tls_stream *tls, uint64_t until_ns)
{
    for (;;) {
        ssize_t size = decrypt(tls);
        if (size != 0)
            return size;
        if (tls->read_status != -EAGAIN)
            return tls->read_status;
        size = stream_fill(tls->lower, until_ns);
        /* Many peers close without a close_notify, but a healthy one never closes inside a
         * record. */
        if (size == 0 && (is_inside_record(tls->ssl) || is_renegotiating(tls)))
            return -ECONNRESET;
        if (size <= 0)
            return size;
    }
}

/* A server that insists on renegotiating ends the connection: with an alert, a close or a reset. */
static ssize_t fill(struct stream *stream, uint64_t until_ns)
{
    struct tls_stream *tls = tls_of(stream);
    ssize_t result = await_data(tls, until_ns);
    if (LIKELY(!tls->has_just_refused) || SSL_is_server(tls->ssl) ||
        (result != 0 && result != -ECONNRESET && result != -ERROR_TLS))
        return result;
    fail(tls, "The server asked to renegotiate TLS, which an upstream allows only with "
              "tls.renegotiate");
    return tls->read_status;
}

static bool holds_input(const struct stream *stream)
{
    const struct tls_stream *tls = tls_of(stream);
    return tls->read_status != -EAGAIN || can_decrypt(tls) || is_renegotiating(tls) ||
           tls->lower->type->holds_input(tls->lower);
}

/* A server may send tickets and key updates at any time, also to a connection that is idle. */
static bool read_while_idle(struct stream *stream)
{
    struct tls_stream *tls = tls_of(stream);
    char *room = buffer_reserve(&tls->lower->input, RECORD_SIZE);
    ssize_t size = room ? recv(stream->socket->fd, room, RECORD_SIZE, MSG_DONTWAIT) : 0;
    if (size <= 0)
        return false;
    tls->lower->input->end += (uint32_t)size;
    return decrypt(tls) == 0 && stream_release_buffers(stream);
}

static int encrypt(struct stream *stream, struct slice bytes)
{
    struct tls_stream *tls = tls_of(stream);
    struct socket *socket = stream->socket;
    size_t written, records = bytes.size / RECORD_SIZE + 1;
    if (socket->send_error || bytes.size == 0)
        return socket->send_error;
    if (is_renegotiating(tls))
        return stream_append(stream, bytes);
    tls->messages = 0; /* a writer waits for room, so the peer is reading */
    if (!stream_reserve(tls->lower, bytes.size + records * RECORD_OVERHEAD)) {
        socket_fail(socket, -ENOMEM);
    } else if (!SSL_write_ex(tls->ssl, bytes.data, bytes.size, &written)) {
        ERR_clear_error();
        socket_fail(socket, -ERROR_TLS);
    }
    return socket->send_error;
}

static void push(struct stream *stream)
{
    if (is_renegotiating(tls_of(stream)))
        return;
    encrypt(stream, buffer_slice(stream->output));
    buffer_give(&stream->output);
}

static int write_through(struct stream *stream, struct slice bytes)
{
    push(stream);
    return encrypt(stream, bytes);
}

static void send_close_notify(struct stream *stream)
{
    struct tls_stream *tls = tls_of(stream);
    if (tls->read_status != -ERROR_TLS && SSL_shutdown(tls->ssl) < 0)
        ERR_clear_error();
}

static void destroy(struct tls_stream *tls)
{
    /* Otherwise OpenSSL would lock the context to remove the session from a cache that weft does
     * not use. */
    SSL_set_shutdown(tls->ssl, SSL_SENT_SHUTDOWN);
    SSL_free(tls->ssl);
    free(tls->client);
    free(tls);
}

static void close_tls(struct stream *stream)
{
    struct stream *lower = tls_of(stream)->lower;
    destroy(tls_of(stream));
    stream_close(lower, STREAM_DROP);
}

static const struct stream_type tls_type = {
    .fill = fill,
    .holds_input = holds_input,
    .absorb = read_while_idle,
    .push = push,
    .write_through = write_through,
    .shutdown = send_close_notify,
    .close = close_tls,
};

static struct tls_stream *create(struct stream *lower, struct tls_context *context)
{
    struct tls_stream *tls = malloc(sizeof *tls);
    SSL *ssl = tls ? SSL_new(context->settings) : NULL;
    BIO *bio = ssl ? tls_bio_over(lower) : NULL;
    if (!bio) {
        ERR_clear_error();
        SSL_free(ssl);
        free(tls);
        return NULL;
    }
    SSL_set_bio(ssl, bio, bio);
    *tls = (struct tls_stream){
        .lower = lower,
        .ssl = ssl,
        .read_status = -EAGAIN,
        .renegotiates = !(SSL_get_options(ssl) & SSL_OP_NO_RENEGOTIATION),
    };
    stream_init(&tls->stream, &tls_type, lower->socket);
    return tls;
}

static int handshake(struct tls_stream *tls, uint64_t until_ns, const char **cause)
{
    for (int returned; (returned = SSL_do_handshake(tls->ssl)) != 1;) {
        ssize_t result = classify(tls->ssl, returned, cause);
        if (result == -EAGAIN)
            result = stream_fill(tls->lower, until_ns);
        if (result <= 0)
            return result ? (int)result : -ERROR_CLOSED;
    }
    ERR_clear_error();
    return 0;
}

static int conclude(struct stream **stream, struct tls_stream *tls, int result)
{
    if (result < 0) {
        destroy(tls);
        return result;
    }
    SSL_set_msg_callback(tls->ssl, count_message);
    SSL_set_msg_callback_arg(tls->ssl, tls);
    *stream = &tls->stream;
    return 0;
}

/* A resumed session brings along the certificate that was verified when it began. */
static int identify_client(struct tls_stream *tls)
{
    const X509 *certificate = SSL_get0_peer_certificate(tls->ssl);
    if (!certificate)
        return 0;
    tls->client = tls_credentials_of(certificate);
    return tls->client ? 0 : -ENOMEM;
}

/* The client has proved nothing, and gets no further. In TLS 1.2 it still awaits our Finished,
 * which goes out during the wait for its close. */
static int end_validation(struct tls_stream *tls, uint64_t until_ns)
{
    IGNORE(stream_fill(tls->lower, MIN(until_ns, clock_now() + SECOND)));
    return -ERROR_CLOSED;
}

int tls_accept(struct stream **stream, struct tls_context *context, uint64_t until_ns,
               const char **cause)
{
    *cause = NULL;
    struct tls_stream *tls = create(*stream, context);
    if (!tls)
        return -ENOMEM;
    SSL_set_accept_state(tls->ssl);
    if (context->slots.count > 0)
        tls_validation_allow(tls->ssl);
    int result = handshake(tls, until_ns, cause);
    if (result == 0 && tls_is_validation(tls->ssl))
        result = end_validation(tls, until_ns);
    return conclude(stream, tls, result < 0 ? result : identify_client(tls));
}

/* An IP address is checked, but may not be sent as a server name. A name's final dot is in neither
 * that (RFC 6066, section 3) nor a certificate. */
static bool expect_name(SSL *ssl, const char *host)
{
    char name[TLSEXT_MAXLEN_host_name + 2];
    *slice_put(name, slice_first(slice_chop(slice_of(host), '.'), sizeof name - 1)) = '\0';
    struct address address;
    if (address_parse(&address, name, 0))
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name);
    SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set_tlsext_host_name(ssl, name) && SSL_set1_host(ssl, name);
}

static bool ask_for(SSL *ssl, const char *protocol)
{
    char list[1 + UINT8_MAX];
    struct slice name = slice_first(slice_of(protocol), UINT8_MAX);
    list[0] = (char)name.size;
    slice_put(list + 1, name);
    return SSL_set_alpn_protos(ssl, (unsigned char *)list, (unsigned)name.size + 1) == 0;
}

bool tls_expect_peer(SSL *ssl, const struct tls_peer *peer)
{
    return expect_name(ssl, peer->name) && (!peer->protocol || ask_for(ssl, peer->protocol));
}

static int client_handshake(struct tls_stream *tls, const struct tls_peer *peer, uint64_t until_ns,
                            const char **cause)
{
    if (!tls_expect_peer(tls->ssl, peer)) {
        *cause = tls_take_error();
        return -ERROR_TLS;
    }
    TRY(tls_session_offer(tls->ssl, tls->stream.socket->fd, peer->name));
    int result = handshake(tls, until_ns, cause);
    tls_session_conclude(tls->ssl, result);
    if (result == -ETIME || result == -ETIMEDOUT)
        *cause = TLS_HANDSHAKE_TIMED_OUT;
    return result;
}

int tls_connect(struct stream **stream, struct tls_context *context, const struct tls_peer *peer,
                uint64_t until_ns, const char **cause)
{
    *cause = NULL;
    struct tls_stream *tls = create(*stream, context);
    if (!tls)
        return -ENOMEM;
    SSL_set_connect_state(tls->ssl);
    return conclude(stream, tls, client_handshake(tls, peer, until_ns, cause));
}

struct stream *tls_stream_describing(SSL *ssl)
{
    struct tls_stream *tls = malloc(sizeof *tls);
    if (!tls)
        return NULL;
    *tls = (struct tls_stream){.stream.type = &tls_type, .ssl = ssl};
    if (!SSL_is_server(ssl) || identify_client(tls) == 0)
        return &tls->stream;
    free(tls);
    return NULL;
}

void tls_stream_forget(struct stream *description)
{
    free(tls_of(description)->client);
    free(tls_of(description));
}

const char *tls_failure_cause(const struct stream *stream)
{
    return stream->type == &tls_type ? tls_of(stream)->cause : NULL;
}

struct slice tls_protocol(const struct stream *stream)
{
    const unsigned char *name;
    unsigned size;
    SSL_get0_alpn_selected(tls_of(stream)->ssl, &name, &size);
    return (struct slice){(const char *)name, size};
}

struct slice tls_version(const struct stream *stream)
{
    return slice_of(SSL_get_version(tls_of(stream)->ssl));
}

struct slice tls_cipher(const struct stream *stream)
{
    return slice_of(SSL_get_cipher_name(tls_of(stream)->ssl));
}

struct slice tls_server_name(const struct stream *stream)
{
    const char *name = SSL_get_servername(tls_of(stream)->ssl, TLSEXT_NAMETYPE_host_name);
    return slice_of(name ? name : "");
}

bool tls_was_resumed(const struct stream *stream)
{
    return SSL_session_reused(tls_of(stream)->ssl);
}

struct slice tls_client_subject(const struct stream *stream)
{
    const struct tls_credentials *client = tls_of(stream)->client;
    return client ? client->subject : (struct slice){0};
}

struct slice tls_client_certificate(const struct stream *stream)
{
    const struct tls_credentials *client = tls_of(stream)->client;
    return client ? client->certificate : (struct slice){0};
}
