/* The servers that a workload names, and how each is spoken to. */
#pragma once

#include "config/yaml/schema.h"

enum { MOST_TARGETS = 64, MOST_REDIRECTS = 100 };

enum target_protocol { SPEAKS_HTTP1, SPEAKS_H2, SPEAKS_H3 };

struct client_tls_config {
    struct section section;
    const char *ca, *cert, *key;
    bool verify;
};

/* One of `targets`. */
struct target_config {
    struct section section;
    const char *name;
    struct url url;
    enum target_protocol protocol; /* in force only if it is GIVEN */
    struct client_tls_config tls;
};

/* The second is for KEY_NAMED. */
extern const struct schema client_tls_schema, target_schema;

/* struct url. ws:// and wss:// are other names for http:// and https://. */
extern const struct value_type value_target_url;

/* The text with ws:// or wss:// replaced so, in `arena`; any other text as it is. */
const char *target_url_as_http(const char *text, struct arena *arena);
