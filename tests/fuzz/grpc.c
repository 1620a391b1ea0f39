/* The parts of an input are a descriptor set, a JSON value and a body. Each method's request is
 * encoded from the value, and its answers are decoded from the body. */
#include "load/grpc/framing.h"
#include "load/protobuf/decode.h"
#include "load/protobuf/descriptor_set.h"
#include "load/protobuf/encode.h"
#include "load/util/json_lookup.h"
#include "tests/fuzz/target.h"

enum { MOST_METHODS = 4 };

static int decode(const struct descriptor_set *set, const struct protobuf_type *type,
                  struct slice message)
{
    TEXT(json);
    struct problem problem = {0};
    int result = protobuf_decode(set, type, message, &json, &problem);
    yyjson_doc *document = result == 0 ? json_lookup_parse(text_slice(&json), 0, NULL) : NULL;
    REQUIRE(result == 0 ? document != NULL : *problem.text != '\0');
    yyjson_doc_free(document);
    return result;
}

static void refuse(struct protobuf_encoder *encoder, const struct encoding_mistake *mistake)
{
    REQUIRE(encoder->mistakes > 0 && mistake->input && *mistake->text);
}

static void encode(const struct descriptor_set *set, const struct protobuf_type *type,
                   struct slice json)
{
    AT_EXIT(arena_release) struct arena arena = {0};
    struct protobuf_encoder encoder = {set, &arena, .refuse = refuse};
    TEXT(message);
    if (protobuf_encode(&encoder, type, &(struct protobuf_input){INPUT_JSON, .text = json},
                        &message) == 0)
        REQUIRE(decode(set, type, text_slice(&message)) != -EBADMSG);
}

/* Returns how many messages the body has, which must not depend on the size of its pieces. */
static size_t read_body(const struct descriptor_set *set, const struct protobuf_type *type,
                        struct slice body, size_t piece_size)
{
    AT_EXIT(grpc_deframer_release) struct grpc_deframer deframer = {.keeps_bytes = true};
    struct grpc_message message;
    size_t count = 0;
    for (int result = 0; body.size && result >= 0; body = slice_after(body, piece_size)) {
        struct slice piece = slice_first(body, piece_size);
        for (; (result = grpc_deframe(&deframer, &piece, &message)) > 0; count++)
            decode(set, type, message.bytes);
    }
    return count;
}

void fuzz_grpc(struct slice input)
{
    AT_EXIT(arena_release) struct arena arena = {0};
    struct descriptor_set set;
    struct problem problem = {0};
    if (descriptor_set_read(&set, take_part(&input), &arena, &problem) < 0) {
        REQUIRE(*problem.text && is_printable(slice_of(problem.text), ""));
        return;
    }
    struct slice json = take_part(&input);
    for (size_t i = 0; i < MIN(set.methods.count, MOST_METHODS); i++) {
        const struct protobuf_method *method = set.methods.items[i].item;
        encode(&set, method->request.type, json);
        REQUIRE(read_body(&set, method->response.type, input, 3) ==
                read_body(&set, method->response.type, input, SIZE_MAX));
    }
}
