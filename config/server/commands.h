/* `weft files`, and the flags of `weft check`. config/server/server.h has the other commands. */
#pragma once

#include "config/server/server.h"

extern const struct syntax files_syntax;

struct server_config *server_config_for_files(const struct arguments *arguments,
                                              struct diagnostics *diagnostics);

struct check_options {
    bool is_strict;
    /* The request to explain, as it was typed. `request` is NULL for none. */
    const char *request;
    ARRAY_OF(const char *) headers;
    const char *client, *listener;
};
