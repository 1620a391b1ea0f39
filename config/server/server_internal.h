/* What the files behind config/server/server.h share. */
#pragma once

#include "config/server/server.h"
#include "config/yaml/schema.h"

#define DEFAULT_ADMIN_ADDRESS "127.0.0.1:9901"

extern const struct schema listener_schema, certificate_schema;
extern const struct schema upstream_schema, upstream_server_schema;

/* Nothing but the defaults. `source` is the file's path, or a name for its absence. */
struct server_config *server_config_new(const char *source, struct diagnostics *diagnostics);

/* Lay over the defaults the file at that path, or text in its stead. */
void server_config_read(struct server_config *config, struct diagnostics *diagnostics);
void server_config_decode(struct server_config *config, struct slice yaml,
                          struct diagnostics *diagnostics);

/* Names what has no name, and follows references by name. */
void server_config_resolve(struct server_config *config, struct decoder *decoder);

/* Links, and checks the rules that span sections.
 * Returns `config`; if there is any error by then, frees it and returns NULL. */
struct server_config *server_config_finish(struct server_config *config,
                                           struct diagnostics *diagnostics);
