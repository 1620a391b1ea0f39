#include "server/origin/websocket.h"

#include "http/websocket.h"
#include "server/request/tunnel.h"

#include <wslay/wslay.h>

enum { MESSAGE_LIMIT = 64 << 20 };

struct echo {
    struct exchange *exchange;
    struct slice unread;
    int error;
};

static ssize_t take_input(wslay_event_context_ptr context, uint8_t *into, size_t capacity,
                          int flags, void *argument)
{
    (void)flags;
    struct echo *echo = argument;
    struct slice bytes = slice_first(echo->unread, capacity);
    slice_put((char *)into, bytes);
    echo->unread = slice_after(echo->unread, bytes.size);
    if (bytes.size > 0)
        return (ssize_t)bytes.size;
    wslay_event_set_error(context, WSLAY_ERR_WOULDBLOCK);
    return -1;
}

static ssize_t give_output(wslay_event_context_ptr context, const uint8_t *bytes, size_t size,
                           int flags, void *argument)
{
    (void)flags;
    struct echo *echo = argument;
    echo->error =
        http_write_body(echo->exchange->channel, (struct slice){(const char *)bytes, size});
    if (echo->error == 0)
        return (ssize_t)size;
    wslay_event_set_error(context, WSLAY_ERR_CALLBACK_FAILURE);
    return -1;
}

/* Sent at once, or a Close that came with the message would overtake its echo. */
static void echo_message(wslay_event_context_ptr context,
                         const struct wslay_event_on_msg_recv_arg *message, void *argument)
{
    struct echo *echo = argument;
    if (wslay_is_ctrl_frame(message->opcode) || echo->error)
        return;
    struct wslay_event_msg reply = {message->opcode, message->msg, message->msg_length};
    if ((wslay_event_queue_msg(context, &reply) < 0 || wslay_event_send(context) < 0) &&
        !echo->error)
        echo->error = -ENOMEM;
}

static int converse(wslay_event_context_ptr context, struct echo *echo)
{
    while (wslay_event_want_read(context)) {
        ssize_t size = tunnel_read(echo->exchange, echo->exchange->channel, &echo->unread);
        if (size < 0)
            tunnel_close_if_going_away(echo->exchange);
        if (size <= 0)
            return (int)size;
        if (wslay_event_recv(context) < 0 || wslay_event_send(context) < 0)
            return -ECONNABORTED;
        TRY(echo->error);
    }
    return 0;
}

static void echo_messages(struct tunnel *tunnel, struct exchange *exchange)
{
    (void)tunnel;
    static const struct wslay_event_callbacks callbacks = {
        .recv_callback = take_input,
        .send_callback = give_output,
        .on_msg_recv_callback = echo_message,
    };
    struct echo echo = {.exchange = exchange};
    wslay_event_context_ptr context;
    if (wslay_event_context_server_init(&context, &callbacks, &echo) < 0)
        return;
    wslay_event_config_set_max_recv_msg_length(context, MESSAGE_LIMIT);
    if (converse(context, &echo) == 0)
        IGNORE(http_write_end(exchange->channel, NULL));
    wslay_event_context_free(context);
}

int origin_websocket(struct exchange *exchange)
{
    const struct http_head *request = &exchange->request;
    struct slice key = http_fields_find(&request->fields, WEBSOCKET_KEY);
    struct slice version = http_fields_find(&request->fields, SLICE("Sec-WebSocket-Version"));
    if (!request->upgrades || key.size != WEBSOCKET_KEY_SIZE ||
        !slice_equals(version, SLICE("13"))) {
        struct http_head refusal = {.status = 400};
        TRY(http_fields_add(&refusal.fields, exchange->arena, SLICE("Sec-WebSocket-Version"),
                            SLICE("13")));
        return exchange_respond(exchange, &refusal, TEXT_PLAIN,
                                SLICE("/ws needs a WebSocket handshake.\n"));
    }

    char storage[WEBSOCKET_ACCEPT_STORAGE];
    struct slice accept = websocket_accept_value(storage, key.data);
    if (!accept.data)
        return -ENOMEM;
    struct http_head response = {.status = 101, .upgrades = true, .protocols = SLICE("websocket")};
    TRY(http_fields_add(&response.fields, exchange->arena, WEBSOCKET_ACCEPT, accept));
    struct tunnel *tunnel = arena_allocate(exchange->arena, sizeof *tunnel);
    if (!tunnel)
        return -ENOMEM;
    tunnel->carry = echo_messages;
    return tunnel_accept(exchange, &response, tunnel);
}
