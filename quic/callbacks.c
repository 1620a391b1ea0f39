/* What ngtcp2 calls, passed on to the application or to the connection's side. */
#include "quic/internal.h"

#include <ngtcp2/ngtcp2_crypto.h>

static int outcome(int result)
{
    return result < 0 ? NGTCP2_ERR_CALLBACK_FAILURE : 0;
}

/* No stream has events before the application is attached, and this does not rely on it. */
#define TELL(connection, event, ...)                                                   \
    outcome((connection)->application                                                  \
                ? (connection)->application->event((connection)->context, __VA_ARGS__) \
                : -ENOTCONN)

static int on_data(ngtcp2_conn *transport, uint32_t flags, int64_t id, uint64_t offset,
                   const uint8_t *data, size_t size, void *user, void *stream)
{
    (void)transport, (void)offset;
    struct quic_connection *connection = user;
    struct slice bytes = {(const char *)data, size};
    quic_delay_ack(connection);
    return TELL(connection, received, id, stream, bytes, flags & NGTCP2_STREAM_DATA_FLAG_FIN);
}

static int on_acknowledged(ngtcp2_conn *transport, int64_t id, uint64_t offset, uint64_t size,
                           void *user, void *stream)
{
    (void)transport, (void)offset;
    struct quic_connection *connection = user;
    return TELL(connection, acknowledged, id, stream, size);
}

static int on_close(ngtcp2_conn *transport, uint32_t flags, int64_t id, uint64_t code, void *user,
                    void *stream)
{
    (void)transport;
    struct quic_connection *connection = user;
    bool has_code = flags & NGTCP2_STREAM_CLOSE_FLAG_APP_ERROR_CODE_SET;
    return TELL(connection, closed, id, stream, has_code ? code : QUIC_NO_CODE);
}

static int on_reset(ngtcp2_conn *transport, int64_t id, uint64_t final_size, uint64_t code,
                    void *user, void *stream)
{
    (void)transport, (void)final_size;
    struct quic_connection *connection = user;
    return TELL(connection, reset, id, stream, code);
}

static int on_stop_sending(ngtcp2_conn *transport, int64_t id, uint64_t code, void *user,
                           void *stream)
{
    (void)transport;
    struct quic_connection *connection = user;
    return TELL(connection, stopped_reading, id, stream, code);
}

static int on_window(ngtcp2_conn *transport, int64_t id, uint64_t limit, void *user, void *stream)
{
    (void)transport, (void)limit;
    struct quic_connection *connection = user;
    return TELL(connection, unblocked, id, stream);
}

static int on_more_streams(ngtcp2_conn *transport, uint64_t limit, void *user)
{
    (void)transport, (void)limit;
    const struct quic_connection *connection = user;
    const struct quic_application *application = connection->application;
    return application && application->more_streams
               ? outcome(application->more_streams(connection->context))
               : 0;
}

static int on_stateless_reset(ngtcp2_conn *transport, const ngtcp2_pkt_stateless_reset2 *reset,
                              void *user)
{
    (void)transport, (void)reset;
    quic_fail(user, -ECONNRESET, "The peer no longer knows the QUIC connection");
    return 0;
}

/* ngtcp2 takes requests from a new address at once, but a client could forge that to get past rules
 * about addresses. */
static int on_path_validation(ngtcp2_conn *transport, uint32_t flags, const ngtcp2_path *path,
                              const ngtcp2_path *fallback, ngtcp2_path_validation_result result,
                              void *user)
{
    (void)flags, (void)fallback;
    if (result == NGTCP2_PATH_VALIDATION_RESULT_SUCCESS &&
        ngtcp2_path_eq(path, ngtcp2_conn_get_path(transport)))
        quic_adopt_peer(user);
    return 0;
}

static int issue_id(ngtcp2_conn *transport, ngtcp2_cid *id, ngtcp2_stateless_reset_token *token,
                    size_t size, void *user)
{
    (void)transport;
    struct quic_connection *connection = user;
    return outcome(connection->side->issue_id(connection, id, size, token->data));
}

static int retire_id(ngtcp2_conn *transport, const ngtcp2_cid *id, void *user)
{
    (void)transport;
    struct quic_connection *connection = user;
    if (connection->side->retire_id)
        connection->side->retire_id(connection, id);
    return 0;
}

static void fill_randomly(uint8_t *into, size_t size, const ngtcp2_rand_ctx *context)
{
    (void)context;
    tls_quic_random(into, size);
}

const ngtcp2_callbacks quic_callbacks = {
    .recv_stream_data = on_data,
    .acked_stream_data_offset = on_acknowledged,
    .stream_close = on_close,
    .stream_reset = on_reset,
    .stream_stop_sending = on_stop_sending,
    .extend_max_stream_data = on_window,
    .extend_max_local_streams_bidi = on_more_streams,
    .recv_stateless_reset2 = on_stateless_reset,
    .path_validation = on_path_validation,
    .get_new_connection_id2 = issue_id,
    .remove_connection_id = retire_id,
    .rand = fill_randomly,

    .client_initial = ngtcp2_crypto_client_initial_cb,
    .recv_client_initial = ngtcp2_crypto_recv_client_initial_cb,
    .recv_retry = ngtcp2_crypto_recv_retry_cb,
    .recv_crypto_data = ngtcp2_crypto_recv_crypto_data_cb,
    .encrypt = ngtcp2_crypto_encrypt_cb,
    .decrypt = ngtcp2_crypto_decrypt_cb,
    .hp_mask = ngtcp2_crypto_hp_mask_cb,
    .update_key = ngtcp2_crypto_update_key_cb,
    .delete_crypto_aead_ctx = ngtcp2_crypto_delete_crypto_aead_ctx_cb,
    .delete_crypto_cipher_ctx = ngtcp2_crypto_delete_crypto_cipher_ctx_cb,
    .get_path_challenge_data2 = ngtcp2_crypto_get_path_challenge_data2_cb,
    .version_negotiation = ngtcp2_crypto_version_negotiation_cb,
};
