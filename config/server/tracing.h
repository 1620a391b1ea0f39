/* The settings of tracing: the file's, with OpenTelemetry's environment variables laid over them.
 */
#pragma once

#include "config/common/header.h"

struct decoder;

struct resource_attribute {
    struct slice key, value;
};

struct tracing_config {
    struct section section;
    struct url to; /* with the whole path */
    double sample;
    uint64_t slower_than_ns;
    bool errors;
    const char *service;
    ARRAY_OF(struct header_config) headers;

    /* These come from the environment, or have their defaults. */
    bool is_on;
    bool follows_parent; /* a traceparent's sampled flag counts, in place of `sample` */
    uint64_t delay_ns, timeout_ns;
    ARRAY_OF(struct resource_attribute) resource; /* but for service.name */
};

#define OTLP_TRACES_PATH "/v1/traces"

extern const struct schema tracing_schema;

/* Reads the environment. A variable that makes no sense is ignored, with a warning. */
void tracing_config_resolve(struct tracing_config *config, struct decoder *decoder);
