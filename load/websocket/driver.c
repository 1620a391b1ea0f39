#include "load/websocket/driver.h"

#include "base/strings/base64.h"
#include "load/model/status.h"
#include "load/script/detail.h"
#include "load/websocket/handshake.h"
#include "load/websocket/print.h"

#include <inttypes.h>

#define NOT_OPEN "its WebSocket is not open: no connect has succeeded since the last close"

/* One attempt. Each step returns 0, or a negative code that `explain` puts in the sample. */
struct steps {
    const struct load_attempt *attempt;
    const struct websocket_script *script;
    struct user_state *user;
    struct sample *sample;
    struct websocket *socket; /* NULL while the user has none */
    enum { CONNECTING, SENDING, EXPECTING, CLOSING } at;
    uint64_t passed_over;
    struct message *last; /* that was passed over */
};

static struct websocket *socket_of(const struct op *op, const struct user_state *user)
{
    struct kept_socket *kept = user_state_socket(user, op->socket);
    return kept ? CONTAINER_OF(kept, struct websocket, kept) : NULL;
}

static bool needs_connecting(const struct websocket_script *script, const struct websocket *socket)
{
    return script->connects && !(script->reuses && socket && websocket_is_open(socket));
}

static void give_up_socket(struct steps *steps)
{
    user_state_drop_socket(steps->user, steps->attempt->op->socket);
    steps->socket = NULL;
}

static int connect_socket(struct steps *steps)
{
    give_up_socket(steps);
    if (!user_state_memory(steps->user))
        return -ENOMEM;
    TRY(handshake_perform(steps->attempt, steps->sample, &steps->socket));
    if (steps->socket)
        user_state_keep_socket(steps->user, steps->attempt->op->socket, &steps->socket->kept);
    return 0;
}

/* What has come before a message was sent cannot be the answer to it. */
static int send_message(struct steps *steps)
{
    const struct websocket_script *script = steps->script;
    struct slice message = ((const struct websocket_request *)steps->attempt->request)->message;
    steps->at = SENDING;
    ssize_t size = websocket_send(steps->socket, script->kind, message);
    TRY(size);
    steps->sample->bytes_sent += (uint64_t)size;
    websocket_trace_message(steps->user, (struct observed_message){MESSAGE_SENT, .body = message},
                            script->kind, "");
    if (!script->filter)
        return websocket_drain(steps->socket);
    message_reader_drop_unread(&steps->socket->reader);
    steps->socket->reader.dropped = 0;
    return 0;
}

static int expect_message(struct steps *steps)
{
    const struct websocket_script *script = steps->script;
    steps->at = EXPECTING;
    for (;; steps->passed_over++) {
        struct message *message;
        TRY(websocket_receive(steps->socket, &message));
        message_free(steps->last);
        steps->last = message;
        struct slice payload = message->payload.size ? text_slice(&message->payload) : SLICE("");
        steps->sample->body_bytes_received += payload.size;
        bool is_expected = script_message_passes(script->filter, steps->user, payload);
        websocket_trace_message(steps->user,
                                (struct observed_message){MESSAGE_RECEIVED, .body = payload},
                                message->kind, is_expected ? "" : ", not the expected one");
        if (is_expected) {
            sample_set_inspection(
                steps->sample, script_inspect_message(&script->script, steps->user, NULL, payload));
            return 0;
        }
    }
}

static void count_close_code(const struct steps *steps)
{
    const struct message_reader *reader = &steps->socket->reader;
    steps->sample->status = status_of_close(reader->close_code);
    steps->sample->is_complete = true;
    steps->user->status = reader->close_code;
    websocket_trace_close(
        steps->user,
        (struct observed_message){MESSAGE_RECEIVED, .body = message_reader_close_reason(reader)},
        reader->close_code);
}

/* Many servers answer a Close frame by just ending the connection. */
static int close_socket(struct steps *steps)
{
    struct websocket *socket = steps->socket;
    unsigned sent = steps->script->close_code;
    bool was_open = !websocket_has_ended(socket);
    steps->at = CLOSING;
    if (was_open)
        websocket_trace_close(steps->user, (struct observed_message){.direction = MESSAGE_SENT},
                              sent);
    TRY(websocket_close(socket, sent));
    unsigned code = socket->reader.close_code;
    if (code == sent || code == WEBSOCKET_NORMAL_CLOSURE || code == WEBSOCKET_NO_CODE) {
        count_close_code(steps);
        return 0;
    }
    return was_open && error_kind_of(socket->error) == ERROR_KIND_RESET ? 0 : -ERROR_CLOSED;
}

static int take_steps(struct steps *steps)
{
    const struct load_attempt *attempt = steps->attempt;
    const struct websocket_script *script = steps->script;
    SCOPE(limited, SCOPE_SUPERVISE, MIN(attempt->timeout_at_ns, attempt->deadline_at_ns));
    if (needs_connecting(script, steps->socket)) {
        TRY(connect_socket(steps));
        if (!steps->socket)
            return 0;
    }
    if (!steps->socket) {
        steps->at = SENDING;
        return -ERROR_CLOSED;
    }
    if (script->message)
        TRY(send_message(steps));
    if (script->filter)
        TRY(expect_message(steps));
    return script->close_code && sample_is_ok(steps->sample) ? close_socket(steps) : 0;
}

static void add_passed_over(struct detail *detail, const struct steps *steps)
{
    if (steps->at != EXPECTING || steps->passed_over == 0)
        return;
    text_format(&detail->text, "; %" PRIu64 " did not match, the last being ", steps->passed_over);
    detail_add_value(detail, SLICE(""), text_slice(&steps->last->payload));
}

static void explain_timeout(const struct steps *steps)
{
    static const char *const waits[] = {[SENDING] = "the server did not take the message",
                                        [EXPECTING] = "the expected message did not come",
                                        [CLOSING] = "the server did not answer the Close frame"};
    const struct load_attempt *attempt = steps->attempt;
    struct sample *sample = steps->sample;
    if (steps->at == CONNECTING && sample->connections_opened == 0)
        sample->cause = ERROR_KIND_CONNECT_TIMEOUT;
    else if (attempt->deadline_at_ns < attempt->timeout_at_ns)
        sample->cause = ERROR_KIND_DEADLINE;
    if (steps->at == CONNECTING)
        return;
    struct detail detail = detail_begin(steps->user, NULL);
    text_add(&detail.text, slice_of(waits[steps->at]));
    add_passed_over(&detail, steps);
    if (steps->at == EXPECTING && steps->socket->reader.dropped)
        text_format(&detail.text, "; older ones were dropped, as over %d MiB were unread",
                    UNREAD_LIMIT_MIB);
    sample->detail = detail_end(&detail);
}

static enum error_kind describe_end(struct detail *detail, const struct websocket *socket)
{
    struct slice reason = message_reader_close_reason(&socket->reader);
    if (socket->reader.close_code) {
        text_format(&detail->text, "the server closed the WebSocket with %u%s",
                    socket->reader.close_code, reason.size ? " " : "");
        if (reason.size)
            detail_add_value(detail, SLICE(""), reason);
        return ERROR_KIND_NONE;
    }
    switch (socket->error) {
    case 0:
        text_add(&detail->text, SLICE("an earlier op has begun to close the WebSocket"));
        return ERROR_KIND_SOCKET_CLOSED;
    case -EPROTO:
        text_add(&detail->text, SLICE("a frame was malformed or out of place, or text not UTF-8"));
        return ERROR_KIND_WEBSOCKET_PROTOCOL;
    case -EMSGSIZE:
        text_format(&detail->text, "a message was larger than %d MiB", MESSAGE_LIMIT_MIB);
        return ERROR_KIND_TOO_LARGE;
    case -ENOMEM:
        text_add(&detail->text, SLICE("there was no memory for a message"));
        return ERROR_KIND_MEMORY;
    default:
        text_add(&detail->text, SLICE("the connection ended with no Close frame"));
        return ERROR_KIND_SOCKET_CLOSED;
    }
}

/* Only the first op that meets the end counts its cause, so that causes are counted by socket. */
static void explain_end(const struct steps *steps)
{
    struct sample *sample = steps->sample;
    struct websocket *socket = steps->socket;
    sample->cause = ERROR_KIND_SOCKET_CLOSED;
    sample->detail = NOT_OPEN;
    if (!socket)
        return;
    struct detail detail = detail_begin(steps->user, NULL);
    enum error_kind cause = describe_end(&detail, socket);
    add_passed_over(&detail, steps);
    sample->detail = detail_end(&detail);
    if (socket->is_reported)
        return;
    socket->is_reported = true;
    sample->cause = cause;
    sample->has_bad_status = cause == ERROR_KIND_NONE;
    if (sample->has_bad_status)
        count_close_code(steps);
}

static void explain(const struct steps *steps, int error)
{
    struct sample *sample = steps->sample;
    sample->cause = error_kind_of(error);
    if (error == -ERROR_CLOSED && steps->at != CONNECTING)
        explain_end(steps);
    else if (sample->cause == ERROR_KIND_TIMEOUT)
        explain_timeout(steps);
    else if (sample->cause == ERROR_KIND_OTHER)
        sample->detail = error_text(error);
}

static int make_attempt(const struct load_attempt *attempt, struct sample *sample)
{
    struct steps steps = {attempt, websocket_script_of(attempt->op), attempt->user, sample,
                          .socket = socket_of(attempt->op, attempt->user)};
    uint64_t began_ns = fiber_now();
    int result = take_steps(&steps);
    if (result < 0 && result != -ECANCELED)
        explain(&steps, result);
    message_free(steps.last);
    if (steps.script->close_code)
        give_up_socket(&steps);
    /* An attempt that has not parked must not keep the worker to itself. */
    if (fiber_now() == began_ns)
        IGNORE(fiber_yield());
    return result == -ECANCELED ? result : 0;
}

static int admit(const struct op *op, const struct user_state *user, const char **detail)
{
    const struct websocket_script *script = websocket_script_of(op);
    const struct websocket *socket = socket_of(op, user);
    if (!script->connects && !socket) {
        *detail = NOT_OPEN;
        return -ENODATA;
    }
    if (script->message || script->filter || script->close_code || needs_connecting(script, socket))
        return 0;
    *detail = "its WebSocket is open already";
    return -EALREADY;
}

static int render_message(const struct websocket_script *script, const struct user_state *user,
                          struct arena *arena, struct slice *message, const char **detail)
{
    int result = template_render(script->message, user, arena, message);
    if (result == -EDOM)
        *detail = TEMPLATE_HAS_NO_VALUE;
    TRY(result == -EDOM ? -EINVAL : result);
    if (!script->is_base64)
        return 0;
    char *room = arena_allocate(arena, message->size + 1);
    if (!room)
        return -ENOMEM;
    if (base64_decode(*message, BASE64_STANDARD, room, message))
        return 0;
    *detail = "the message is not valid base64";
    return -EINVAL;
}

static int render(const struct op *op, struct user_state *user, struct arena *arena,
                  const void **request, const char **detail)
{
    const struct websocket_script *script = websocket_script_of(op);
    struct websocket_request *rendered = arena_allocate(arena, sizeof *rendered);
    if (!(*request = rendered))
        return -ENOMEM;
    TRY(script->connects ? script_render(&script->script, user, arena, &rendered->handshake, detail)
                         : script_prepare(&script->script, user, arena, detail));
    user->status = 0;
    return script->message ? render_message(script, user, arena, &rendered->message, detail) : 0;
}

const struct driver websocket_driver = {render, make_attempt, websocket_print, .admit = admit};
