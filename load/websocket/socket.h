/* A WebSocket that a user keeps. It is a strand of its own, pinned to the user's worker, so it
 * answers pings and takes in messages whatever its user is doing. While nothing arrives it
 * hibernates, and has no stack and no buffer.
 *
 * One fiber of that worker may use it at a time. Calls that park obey the caller's scope, and give
 * -ERROR_CLOSED once the socket has ended. */
#pragma once

#include "http/client/endpoint.h"
#include "load/template/user_state.h"
#include "load/websocket/reader.h"

struct websocket {
    struct kept_socket kept; /* its `release` starts to close the socket, and gives it up */
    struct http_connection connection;
    struct message_reader reader;
    int error;        /* why it has ended, if that was not by a Close frame */
    bool is_reported; /* an op has failed because of its end */

    /* The rest is private. */
    struct strand strand;
    struct condition changed;
    struct scope *draining;
    uint64_t disconnect_at_ns;
    unsigned waiting_pongs;
    bool has_user, has_strand, is_connected, has_sent_close, wants_drain;
};

/* The caller makes the connection and the handshake, and then starts the socket or frees it. NULL
 * when memory is out. */
struct websocket *websocket_create(void);

/* Passes the connection, which must be settled, to a new strand. Returns as supervisor_start. */
MUST_CHECK int websocket_start(struct websocket *socket, struct supervisor *supervisor);

/* For one that was not started. Its connection is the caller's to close. */
void websocket_free(struct websocket *socket);

static inline bool websocket_has_ended(const struct websocket *socket)
{
    return socket->error || socket->reader.close_code;
}

static inline bool websocket_is_open(const struct websocket *socket)
{
    return !websocket_has_ended(socket) && !socket->has_sent_close;
}

/* Queues one message, and returns the size of its frame. Parks only while much is queued already.
 */
MUST_CHECK ssize_t websocket_send(struct websocket *socket, enum websocket_opcode kind,
                                  struct slice payload);

/* Parks until the kernel has all that was queued. */
MUST_CHECK int websocket_drain(struct websocket *socket);

/* The oldest unread message, which the caller frees. Parks if there is none. */
MUST_CHECK int websocket_receive(struct websocket *socket, struct message **message);

/* Sends a Close frame unless the socket has ended, and parks until it has. */
MUST_CHECK int websocket_close(struct websocket *socket, unsigned code);
