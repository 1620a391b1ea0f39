#include "load/websocket/print.h"

#include "base/memory.h"
#include "base/strings/base64.h"
#include "load/http/transport.h"
#include "load/websocket/handshake.h"

#include <stdio.h>

static void print_handshake(const struct op *op, struct http_request request,
                            const struct workload *workload)
{
    ARENA(arena, 256);
    struct http_head *head = &request.head;
    if (handshake_complete(head, websocket_script_of(op), &arena) < 0)
        must(NULL);
    if (workload->targets.count > 1)
        (void)printf("# To %s://%s\n", request.is_https ? "wss" : "ws",
                     http_target_of(workload->targets.items[op->target])->url->authority);
    (void)printf("GET %.*s HTTP/1.1\nHost: %.*s\nConnection: Upgrade\nUpgrade: websocket\n",
                 SLICE_FORMAT(head->target), SLICE_FORMAT(head->authority));
    for (size_t i = 0; i < head->fields.count; i++)
        (void)printf("%.*s: %.*s\n", SLICE_FORMAT(head->fields.items[i].name),
                     SLICE_FORMAT(head->fields.items[i].value));
}

static void print_message(enum websocket_opcode kind, struct slice message)
{
    TEXT(shown);
    if (kind == WEBSOCKET_TEXT)
        text_add(&shown, message);
    else
        text_add_base64(&shown, message, BASE64_STANDARD);
    (void)printf("# Sends %s\n%s\n", kind == WEBSOCKET_TEXT ? "text" : "binary, here in base64",
                 shown.data ?: "");
}

void websocket_print(const struct op *op, const void *request, const struct workload *workload)
{
    const struct websocket_script *script = websocket_script_of(op);
    const struct websocket_request *rendered = request;
    if (script->socket_name)
        (void)printf("# On the socket %s\n", script->socket_name);
    if (script->connects)
        print_handshake(op, rendered->handshake, workload);
    if (script->message)
        print_message(script->kind, rendered->message);
    if (script->filter)
        (void)puts("# Waits for a message");
    if (script->close_code)
        (void)printf("# Closes with %u\n", script->close_code);
    (void)putchar('\n');
}

static void trace(const struct tracer *tracer, const struct user_state *user,
                  struct observed_message *message, const struct text *line)
{
    message->first_line = text_slice(line);
    message->body_size = message->body.size;
    tracer->message(tracer, user, message);
}

void websocket_trace_message(const struct user_state *user, struct observed_message message,
                             enum websocket_opcode kind, const char *note)
{
    const struct tracer *tracer = tracer_of(user->workload->observer);
    if (LIKELY(!tracer))
        return;
    TEXT(line);
    text_format(&line, "%s message%s", kind == WEBSOCKET_TEXT ? "text" : "binary", note);
    trace(tracer, user, &message, &line);
}

void websocket_trace_close(const struct user_state *user, struct observed_message reason,
                           unsigned code)
{
    const struct tracer *tracer = tracer_of(user->workload->observer);
    if (!tracer)
        return;
    TEXT(line);
    text_format(&line, "close %u", code);
    trace(tracer, user, &reason, &line);
}
