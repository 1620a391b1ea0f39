/* Compiles the steps of a WebSocket op. */
#include "load/compile/compile_internal.h"

#include "base/strings/base64.h"
#include "load/websocket/driver.h"
#include "load/websocket/script.h"

/* A socket is known by the first op that names it. */
static void find_socket(const struct op_compiler *compiler, struct op *op,
                        struct websocket_script *script)
{
    const struct op_config *ops = compiler->sources->names.ops.items;
    for (size_t i = 0; i < compiler->sources->names.ops.count; i++) {
        const struct websocket_config *other = &ops[i].websocket;
        if (strcmp(other->socket ?: "", script->socket_name ?: "") != 0 ||
            !GIVEN(&ops[i], websocket))
            continue;
        op->socket = op->socket ?: (unsigned)i + 1;
        script->keeps_messages |= GIVEN(other, expect);
    }
}

static struct slice join_protocols(const struct websocket_config *config, struct arena *arena)
{
    TEXT(list);
    for (size_t i = 0; i < config->protocols.count; i++)
        text_format(&list, "%s%s", i ? ", " : "", config->protocols.items[i] ?: "");
    return slice_of(must(arena_string(arena, text_slice(&list))));
}

static const struct template *compile_file(struct op_compiler *compiler,
                                           const struct websocket_send_config *send)
{
    const struct body_file *file = op_open_file(compiler, send->file, POSITION_OF(send, file));
    if (file && body_file_is_held(file))
        return template_of_literal(text_slice(&file->contents), compiler->scope.arena);
    if (file)
        diagnostics_error(compiler->diagnostics, POSITION_OF(send, file),
                          "%s is too large: a file that is sent as a message has at most %d MiB",
                          send->file, HELD_FILE_LIMIT_MIB);
    return NULL;
}

/* Constant base64 is decoded now. */
static void compile_base64(struct op_compiler *compiler, const struct websocket_send_config *send,
                           struct websocket_script *script)
{
    struct arena *arena = compiler->scope.arena;
    script->message =
        op_compile_template(compiler, send->base64, ESCAPE_NOTHING, POSITION_OF(send, base64));
    script->is_base64 = script->message && script->message->varies;
    if (!script->message || script->is_base64)
        return;
    struct slice text, bytes;
    if (template_render(script->message, NULL, arena, &text) < 0)
        must(NULL);
    if (base64_decode(slice_trim(text), BASE64_STANDARD, must(arena_allocate(arena, text.size + 1)),
                      &bytes))
        script->message = template_of_literal(bytes, arena);
    else
        diagnostics_error(compiler->diagnostics, POSITION_OF(send, base64),
                          "this is not base64, which has letters, digits, + and /, on one line");
}

static void compile_message(struct op_compiler *compiler, const struct websocket_send_config *send,
                            struct websocket_script *script)
{
    script->kind = send->base64 || send->file ? WEBSOCKET_BINARY : WEBSOCKET_TEXT;
    if (send->text)
        script->message = op_compile_template(
            compiler, send->text, op_escaping_of_text(send->text, ""), POSITION_OF(send, text));
    else if (send->json.root)
        script->message = op_compile_json(compiler, send->json.root);
    else if (send->base64)
        compile_base64(compiler, send, script);
    else if (send->file)
        script->message = compile_file(compiler, send);
}

static const struct script *compile_filter(struct op_compiler *compiler,
                                           const struct websocket_expect_config *expect)
{
    struct script *own = compiler->script;
    struct script *filter = must(arena_array(compiler->scope.arena, 1, sizeof *filter));
    compiler->script = filter;
    NEW_ITEMS(compiler->scope.arena, filter->expectations, 1 + expect->json.count);
    op_compile_expectations(compiler, PROBE_BODY, &expect->message, 1);
    op_compile_expectations(compiler, PROBE_JSON, expect->json.items, expect->json.count);
    compiler->script = own;
    return filter;
}

void op_compile_websocket(struct op_compiler *compiler, struct op *op)
{
    const struct websocket_config *config = &compiler->config->websocket;
    struct websocket_script *script = must(arena_array(compiler->scope.arena, 1, sizeof *script));
    *script = (struct websocket_script){
        .socket_name = config->socket,
        .connects = GIVEN(config, connect),
        .reuses = config->reuses,
        .protocols = join_protocols(config, compiler->scope.arena),
        .close_code = config->close_code,
    };
    op_compile_begin(compiler, op);
    if (script->connects)
        op_compile_request(compiler);
    compile_message(compiler, &config->send, script);
    if (GIVEN(config, expect))
        script->filter = compile_filter(compiler, &config->expect);
    op_compile_end(compiler, op);
    script->script = *compiler->script;

    find_socket(compiler, op, script);
    op->opens_socket = script->connects;
    op->driver = &websocket_driver;
    op->script = script;
    op->needs_flow = true;
}
