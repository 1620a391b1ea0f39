#include "config/load/table.h"

#define TABLE(key, type, ...) VALUE_KEY(#key, type, struct table_config, key, __VA_ARGS__)

static const struct key table_keys[] = {
    TABLE(file, &value_path, "CSV with a header, JSON Lines or a JSON array", .required = true),
    TABLE(per, VALUE_CHOICE("stanza", "user"), "Who gets a row", .fallback = "stanza"),
    TABLE(order, VALUE_CHOICE("sequential", "unique", "random"),
          "`sequential` wraps round; `unique` gives no row twice in a run",
          .fallback = "sequential"),
    {0},
};

const struct schema table_schema = {sizeof(struct table_config), table_keys, .shorthand = true,
                                    .name = TABLE(name, &value_name, NULL)};
