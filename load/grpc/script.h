/* The script of a gRPC op: that of an HTTP op with no body, and the message that becomes its body.
 * It is compiled once, and only read while a run lasts. */
#pragma once

#include "config/value/diagnostics.h"
#include "load/protobuf/input.h"
#include "load/protobuf/types.h"
#include "load/script/script_internal.h"

/* The `origin` of each input of a message. */
struct message_source {
    struct position position, key_position;
    const struct template *template; /* of an INPUT_LATE; NULL if it was refused */
};

struct grpc_script {
    struct script http; /* its checks and captures see an answer as JSON */
    const struct descriptor_set *descriptors;
    const struct protobuf_method *method;
    const struct protobuf_input *message; /* NULL if the request has it as its body already */
    uint32_t passing_codes;               /* a bit for each */
};

static inline const struct grpc_script *grpc_script_of(const struct op *op)
{
    return CONTAINER_OF(op->script, const struct grpc_script, http);
}

static inline void input_set_value(struct protobuf_input *input, struct value value)
{
    input->kind = value.is_json ? INPUT_JSON : INPUT_STRING;
    input->text = value.text;
}
