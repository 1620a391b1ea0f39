#include "tests/unit/support/configuration.h"

#include "config/server/server_internal.h"

struct server_config *parse_configuration(const char *path, struct slice yaml,
                                          struct mistakes *mistakes)
{
    struct server_config *config = server_config_new(path, mistakes);
    server_config_decode(config, yaml, mistakes);
    return server_config_finish(config, mistakes);
}
