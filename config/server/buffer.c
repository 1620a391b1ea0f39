#include "config/server/buffer.h"

#include "base/environment.h"
#include "config/yaml/schema.h"

static VALUE_PARSER(parse_limit)
{
    bool is_on;
    if (value_bool.parse(&value_bool, source, &is_on) < 0)
        return value_size.parse(&value_size, source, into);
    *(uint64_t *)into = is_on ? BUFFER_DEFAULT_LIMIT : 0;
    return 0;
}

static const struct value_type value_limit = {"size or `off`", sizeof(uint64_t),
                                              .parse = parse_limit};

static const struct key buffer_keys[] = {
    VALUE_KEY("request", &value_limit, struct buffer_config, request,
              "A request with a larger body gets 413; `off` passes requests straight through",
              .fallback = "1GiB"),
    VALUE_KEY("response", &value_limit, struct buffer_config, response,
              "How far weft reads ahead of the client; `off` passes responses straight through",
              .fallback = "1GiB"),
    VALUE_KEY("memory", &value_size, struct buffer_config, memory,
              "How much of one body stays in memory; the rest goes to a file", .fallback = "64KiB"),
    {0},
};

const struct schema buffer_schema = {sizeof(struct buffer_config), .keys = buffer_keys};

static const struct key storage_keys[] = {
    VALUE_KEY("directory", &value_path, struct buffer_storage_config, directory,
              "For the files, which have no names; by default `TMPDIR`, or else `/tmp`"),
    VALUE_KEY("memory", &value_size, struct buffer_storage_config, memory,
              "For all bodies together; beyond it, they go to files", .fallback = "256MiB"),
    VALUE_KEY("disk", &value_size, struct buffer_storage_config, disk,
              "For all files together; beyond it, requests get 507 and responses go at the "
              "client's pace",
              .fallback = "4GiB"),
    {0},
};

const struct schema buffer_storage_schema = {sizeof(struct buffer_storage_config),
                                             .keys = storage_keys};

const char *buffer_storage_directory(const struct buffer_storage_config *storage)
{
    return storage->directory ?: environment_get("TMPDIR") ?: "/tmp";
}
