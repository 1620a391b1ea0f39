/* Compiles the message of a gRPC op, and checks it against its type. */
#include "load/compile/compile_grpc.h"

#include "load/grpc/framing.h"
#include "load/protobuf/encode.h"

enum { LONGEST_VALUE_SHOWN = 100 };

struct message_compiler {
    struct protobuf_encoder encoder;
    struct op_compiler *compiler;
    bool varies;
};

static void compile_scalar(struct message_compiler *message, const struct node *node,
                           struct message_source *source, struct protobuf_input *input)
{
    struct op_compiler *compiler = message->compiler;
    if (node->variables.count)
        diagnostics_error(compiler->diagnostics, node->position,
                          "a message takes no request variables; write ${NAME} for the "
                          "environment, or $${ for a literal ${");
    input->kind = node->is_plain ? INPUT_PLAIN : INPUT_STRING;
    input->text = slice_of(node->text);
    if (!strstr(node->text, "{{"))
        return;
    input->kind = INPUT_LATE;
    source->template = op_compile_template(compiler, node->text, ESCAPE_NOTHING, node->position);
    struct value value;
    if (source->template && !source->template->varies &&
        template_evaluate(source->template, NULL, compiler->scope.arena, &value) == 0)
        input_set_value(input, value);
    message->varies |= input->kind == INPUT_LATE;
}

static struct protobuf_input compile_input(struct message_compiler *message, const struct node *key,
                                           const struct node *node)
{
    static const enum input_kind kinds[] = {[NODE_NULL] = INPUT_NULL,
                                            [NODE_LIST] = INPUT_LIST,
                                            [NODE_MAP] = INPUT_MAP,
                                            [NODE_FAULTY] = INPUT_LATE};
    struct arena *arena = message->compiler->scope.arena;
    struct message_source *source = must(arena_allocate(arena, sizeof *source));
    *source = (struct message_source){node->position, .key_position = (key ?: node)->position};
    struct protobuf_input input = {kinds[node->kind], slice_of(key ? key->text : ""),
                                   .origin = source};
    if (node->kind == NODE_SCALAR)
        compile_scalar(message, node, source, &input);
    if (node->kind != NODE_LIST && node->kind != NODE_MAP)
        return input;
    NEW_ITEMS(arena, input.members, node->count);
    for (const struct entry *entry = node->first; entry; entry = entry->next)
        input.members.items[input.members.count++] =
            compile_input(message, entry->key, entry->value);
    return input;
}

static int leave_for_later(struct protobuf_encoder *encoder, struct protobuf_input *input)
{
    (void)encoder;
    (void)input;
    return 0;
}

static void refuse(struct protobuf_encoder *encoder, const struct encoding_mistake *mistake)
{
    const struct message_compiler *message =
        CONTAINER_OF(encoder, struct message_compiler, encoder);
    const struct message_source *source = mistake->input->origin;
    TEXT(got);
    if (mistake->quotes_value)
        text_format(&got, ", got \"%.*s\"",
                    SLICE_FORMAT(slice_first(mistake->input->text, LONGEST_VALUE_SHOWN)));
    diagnostics_error(message->compiler->diagnostics,
                      mistake->part == MISTAKE_IN_KEY ? source->key_position : source->position,
                      "%s%s%s", mistake->text, got.data ?: "", mistake->hint);
}

void grpc_compile_message(struct op_compiler *compiler, struct grpc_script *script)
{
    const struct grpc_config *config = &compiler->config->grpc;
    const struct protobuf_type *type = script->method->request.type;
    struct arena *arena = compiler->scope.arena;
    AT_EXIT(arena_release) struct arena scratch = {0};
    struct message_compiler message = {
        {script->descriptors, &scratch, leave_for_later, .refuse = refuse}, .compiler = compiler};

    const struct node *root = config->message;
    struct node empty = {NODE_MAP, .position = config->section.position};
    struct protobuf_input *input = must(arena_allocate(arena, sizeof *input));
    *input = compile_input(&message, NULL, root && root->kind != NODE_NULL ? root : &empty);

    TEXT(body);
    grpc_frame_begin(&body);
    bool is_default = !root && !type_is_ordinary(type); /* such as a Timestamp, which is no map */
    if (!is_default && protobuf_encode(&message.encoder, type, input, &body) == -ENOMEM)
        must(NULL);
    grpc_frame_end(&body);
    script->message = message.varies ? input : NULL;
    script->http.request.body =
        (struct slice){must(arena_string(arena, text_slice(&body))), body.size};
}
