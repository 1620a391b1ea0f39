/* The `grpc` key of an op, as it was written. */
#pragma once

#include "config/common/header.h"
#include "config/load/target.h"

struct grpc_config {
    struct section section;
    const char *method, *descriptors;
    const struct node *message; /* NULL unless given. It points into the document. */
    ARRAY_OF(struct header_config) metadata;
    ARRAY_OF(unsigned) statuses; /* gRPC's codes */
};

extern const struct schema grpc_schema;

struct op_config;
struct workload_config;

/* For an op that has the key: refuses those that are for HTTP requests. */
void grpc_check_op(struct decoder *decoder, const struct op_config *op);

/* gRPC has no form in HTTP/1.1, so a target that a gRPC op uses speaks HTTP/2 in its place.
 * `target` is a name, or NULL for the main one. */
enum target_protocol grpc_protocol_for(const struct workload_config *config, const char *target,
                                       enum target_protocol otherwise);

bool workload_config_has_grpc(const struct workload_config *config);
