/* One QUIC connection, of a server or a client, on ngtcp2. It belongs to one strand, which is
 * pinned to its worker.
 *
 * Datagrams queue until quic_read takes them in, and that calls the application. Output is pulled
 * from the application at the end of the strand's turn, so all that the turn has written shares
 * packets and one send. Timers need no fiber.
 *
 * The application opens and resets streams, and extends windows and the peer's number of
 * bidirectional streams, with ngtcp2's own calls. It then calls quic_send_soon. */
#pragma once

#include "base/slice.h"
#include "net/address.h"

#include <ngtcp2/ngtcp2.h>

struct quic_connection;

/* What the peer may send at first. No window grows by itself. */
enum {
    QUIC_STREAM_LIMIT = 128, /* bidirectional, from a client */
    QUIC_UNIDIRECTIONAL_LIMIT = 16,
    QUIC_STREAM_WINDOW = 256 << 10,
    QUIC_CONNECTION_WINDOW = 16 << 20,
};

/* Bytes of one stream. They must stay in place until they are acknowledged or the stream closes. */
struct quic_output {
    int64_t id; /* -1 if there is nothing to send */
    bool fin;
    size_t count;
    ngtcp2_vec pieces[16];
};

/* None of these can park. `stream` is ngtcp2's stream_user_data. One that returns a negative number
 * ends the connection, and should first give the reason to quic_set_close_code. */
struct quic_application {
    int (*received)(void *context, int64_t id, void *stream, struct slice bytes, bool fin);
    int (*acknowledged)(void *context, int64_t id, void *stream, uint64_t size);
    /* `code` is QUIC_NO_CODE if neither side has reset the stream. */
    int (*closed)(void *context, int64_t id, void *stream, uint64_t code);
    int (*reset)(void *context, int64_t id, void *stream, uint64_t code);
    /* ngtcp2's stream_stop_sending: this side no longer reads the stream. */
    int (*stopped_reading)(void *context, int64_t id, void *stream, uint64_t code);
    int (*unblocked)(void *context, int64_t id, void *stream);
    int (*more_streams)(void *context); /* this side may open more; may be NULL */

    /* These run while a packet is being built, and must not call ngtcp2. `output` comes empty. */
    int (*next_output)(void *context, struct quic_output *output);
    int (*wrote)(void *context, int64_t id, size_t size);
    void (*blocked)(void *context, int64_t id);    /* by the stream's window */
    void (*write_shut)(void *context, int64_t id); /* it was reset, or the peer sent STOP_SENDING */

    /* After each round of sending, when ngtcp2 may be called again. May be NULL. */
    void (*sent)(void *context);
};

#define QUIC_NO_CODE UINT64_MAX

/* Call this after the handshake and before quic_read: no stream's data is taken in until then. NULL
 * detaches the application, after which only quic_close may be called, without parking first. */
void quic_attach(struct quic_connection *connection, const struct quic_application *application,
                 void *context);

ngtcp2_conn *quic_transport(const struct quic_connection *connection);

/* Sends what there is to send, at the end of the strand's turn. Any strand of the worker may call
 * it. */
void quic_send_soon(struct quic_connection *connection);

/* Sends now what congestion control allows. Not from the application's callbacks. */
void quic_send_now(struct quic_connection *connection);

/* Parks until there are datagrams, or until quic_interrupt, and takes them in. Only one fiber may
 * read. Returns 0, a failure of the wait, or quic_failure. */
MUST_CHECK int quic_read(struct quic_connection *connection, uint64_t until_ns);

/* Makes a quic_read that is parked return 0, or resumes the strand if it hibernates. */
void quic_interrupt(struct quic_connection *connection);

/* For the root fiber, in place of quic_read. False if quic_read would return at once. Otherwise the
 * strand hibernates until that is so, or until `until_ns`. */
MUST_CHECK bool quic_hibernate(struct quic_connection *connection, uint64_t until_ns);

/* 0 while the connection lives. Then -ERROR_CLOSED if the peer has closed it, -ECONNRESET after a
 * stateless reset, -ECONNABORTED if the peer fell silent, -ECONNREFUSED, -ERROR_MALFORMED if either
 * layer's protocol was broken, -ERROR_TLS, -ERROR_TLS_CERTIFICATE or -ENOMEM. */
int quic_failure(const struct quic_connection *connection);

/* Gives it that failure, unless it has one, and interrupts its reader. `cause` may be NULL. */
void quic_fail(struct quic_connection *connection, int failure, const char *cause);

/* A static string that says more about the failure, or NULL. */
const char *quic_failure_cause(const struct quic_connection *connection);

/* The application's error code for CONNECTION_CLOSE. The first one stays. */
void quic_set_close_code(struct quic_connection *connection, uint64_t code);

/* Whether to send PINGs, so that a quiet connection does not reach the idle timeout. */
void quic_keep_alive(struct quic_connection *connection, bool is_wanted);

/* For the functions of tls/stream.h that describe a connection, and nothing else. */
const struct stream *quic_tls(const struct quic_connection *connection);

/* The peer's changes when it migrates, once it has answered at the new address. */
struct ip_port quic_peer(const struct quic_connection *connection);
struct ip_port quic_local(const struct quic_connection *connection);

/* Sends CONNECTION_CLOSE, unless the peer has gone, and frees the connection. The application is
 * not called. May park, but only for a moment, and is not cut short. */
void quic_close(struct quic_connection *connection);
