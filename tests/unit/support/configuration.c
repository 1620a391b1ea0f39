#include "tests/unit/support/configuration.h"

#include "config/server/server_internal.h"

struct server_config *parse_configuration(const char *path, struct slice yaml,
                                          struct diagnostics *diagnostics)
{
    struct server_config *config = server_config_new(path, diagnostics);
    server_config_decode(config, yaml, diagnostics);
    return server_config_finish(config, diagnostics);
}
