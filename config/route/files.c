#include "config/route/route.h"

#include "config/yaml/schema.h"

#include <limits.h>

enum { INDEX_LIMIT = 8 };

static VALUE_PARSER(parse_index)
{
    const char *name = source->text;
    if (!name[0] || name[0] == '.' || strchr(name, '/') || strlen(name) > NAME_MAX)
        return value_refuse(source, "is not the name of a file in a folder, such as index.html");
    *(const char **)into = name;
    return 0;
}

static VALUE_PARSER(parse_fallback)
{
    struct slice text = slice_of(source->text);
    const char *slash = slice_starts_with(text, SLICE("/")) ? "" : "/";
    const char *path = ARENA_JOIN(source->arena, slice_of(slash), text, SLICE("\0")).data;
    if (!path)
        return -ENOMEM;
    if (strstr(path, "/.") || strstr(path, "//") || !strrchr(path, '/')[1])
        return value_refuse(source, "is not the path of a file under the root, as /index.html is");
    *(const char **)into = path;
    return 0;
}

static const struct value_type value_index = {"file name", sizeof(char *), .parse = parse_index};
static const struct value_type value_fallback = {"path", sizeof(char *), .parse = parse_fallback};

static const struct key keys[] = {
    VALUE_KEY("root", &value_path, struct files_config, root, "The folder that holds the files",
              .required = true),
    VALUE_KEY("index", &value_index, struct files_config, index,
              "The first of these in a folder stands for the folder; by default `index.html`",
              .shape = KEY_LIST, .most = INDEX_LIMIT),
    VALUE_KEY("fallback", &value_fallback, struct files_config, fallback,
              "The file under the root for every path that has none, as for a single-page app"),
    VALUE_KEY("listing", &value_bool, struct files_config, listing,
              "List a folder that has no index file", .fallback = "false"),
    VALUE_KEY("precompressed", &value_bool, struct files_config, precompressed,
              "Send `FILE.br`, `FILE.zst` or `FILE.gz` for `FILE` to a client that accepts it",
              .fallback = "true"),
    {0},
};

const struct schema files_schema = {sizeof(struct files_config), keys, .shorthand = true};

void files_check_route(struct decoder *decoder, struct route_config *route)
{
    if (route->action == ROUTE_PROXY && route->files.fallback)
        diagnostics_warning(decoder->diagnostics, POSITION_OF(&route->files, fallback),
                            "the fallback answers every GET that has no file, so none reaches the "
                            "upstream; give the upstream's paths a route of their own");
}
