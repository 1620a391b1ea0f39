#include "config/server/server_internal.h"

static const struct key admin_keys[] = {
    VALUE_KEY("address", &value_admin, struct admin_config, address, "Where to listen",
              .fallback = DEFAULT_ADMIN_ADDRESS),
    VALUE_KEY("token_file", &value_path, struct admin_config, token_file,
              "Its first line is the bearer token that all but `/metrics` and the health checks "
              "then need"),
    {0},
};

const struct schema admin_schema = {sizeof(struct admin_config), admin_keys, .shorthand = true};

static const struct key shutdown_keys[] = {
    VALUE_KEY("delay", &value_duration, struct shutdown_config, delay_ns,
              "How long to go on serving after SIGTERM, while `/readyz` fails", .fallback = "0s"),
    VALUE_KEY("drain", &value_duration, struct shutdown_config, drain_ns,
              "How long requests then have to finish, as they do on a listener that is removed",
              .fallback = "20s"),
    {0},
};

const struct schema shutdown_schema = {sizeof(struct shutdown_config), .keys = shutdown_keys};
