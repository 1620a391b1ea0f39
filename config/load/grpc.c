#include "config/load/grpc.h"

#include "config/load/workload.h"

static const struct value_type value_message = {"map", sizeof(struct node *), .is_tree = true};

#define GRPC_VALUE(name, type, ...) VALUE_KEY(name, type, struct grpc_config, __VA_ARGS__)

static const struct key grpc_keys[] = {
    GRPC_VALUE("method", &value_name, method, "With its package and service, as `shop.Items/Get`",
               .required = true),
    GRPC_VALUE("descriptors", &value_path, descriptors,
               "A file from `protoc --include_imports --descriptor_set_out`", .required = true),
    GRPC_VALUE("message", &value_message, message,
               "The request's fields, by protobuf's JSON mapping; its strings are templates"),
    SECTION_KEY("metadata", &header_schema, struct grpc_config, metadata,
                "Sent after the headers; the values are templates", .shape = KEY_NAMED,
                .most = MOST_HEADERS),
    GRPC_VALUE("status",
               VALUE_CHOICE("OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED",
                            "NOT_FOUND", "ALREADY_EXISTS", "PERMISSION_DENIED",
                            "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE",
                            "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS",
                            "UNAUTHENTICATED"),
               statuses, "Those that pass; by default only `OK`", .shape = KEY_LIST),
    {0},
};

const struct schema grpc_schema = {sizeof(struct grpc_config), .keys = grpc_keys};

void grpc_check_op(struct decoder *decoder, const struct op_config *op)
{
    op_refuse_keys(decoder, op, "grpc",
                   (const char *const[]){"path", "method", "body", "body_file", "form", "json",
                                         "multipart", "redirects", "compressed", "stream",
                                         "websocket", NULL});
    if (GIVEN(&op->verify, statuses))
        diagnostics_error(
            decoder->diagnostics, POSITION_OF(&op->verify, statuses),
            "these are HTTP's statuses; give gRPC's as grpc.status, such as NOT_FOUND");
    if (GIVEN(&op->grpc, statuses) && !op->grpc.statuses.count && !op->grpc.section.faulty)
        diagnostics_error(decoder->diagnostics, POSITION_OF(&op->grpc, statuses),
                          "status cannot be empty");
}

static bool goes_to(const struct op_config *op, const char *target)
{
    return GIVEN(op, grpc) && strcmp(op->target ?: "", target ?: "") == 0;
}

enum target_protocol grpc_protocol_for(const struct workload_config *config, const char *target,
                                       enum target_protocol otherwise)
{
    for (size_t i = 0; i < config->ops.count && otherwise == SPEAKS_HTTP1; i++)
        if (goes_to(&config->ops.items[i], target))
            return SPEAKS_H2;
    return otherwise;
}

bool workload_config_has_grpc(const struct workload_config *config)
{
    for (size_t i = 0; i < config->ops.count; i++)
        if (GIVEN(&config->ops.items[i], grpc))
            return true;
    return false;
}
