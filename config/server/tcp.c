#include "config/server/tcp.h"

#include "config/route/match.h"
#include "config/yaml/schema.h"

#include <stdlib.h>

static const struct key name_keys[] = {
    VALUE_KEY("", &value_name, struct tcp_name_config, upstream,
              "The upstream for that server name", .required = true),
    {0},
};

static const struct schema name_schema = {
    sizeof(struct tcp_name_config),
    name_keys,
    .shorthand = true,
    .name = VALUE_KEY("name", &value_host_pattern, struct tcp_name_config, name, NULL),
};

/* A name that was refused is NULL. */
static int by_name(const void *left, const void *right)
{
    const struct tcp_name_config *a = left, *b = right;
    return strcmp(a->name ?: "", b->name ?: "");
}

static void check_tcp(struct decoder *decoder, void *settings)
{
    struct tcp_config *tcp = settings;
    tcp->enabled = true;
    if (tcp->names.count == 0) {
        if (!GIVEN(tcp, default_upstream) && !tcp->section.faulty)
            diagnostics_error(decoder->diagnostics, tcp->section.position,
                              "tcp needs an upstream: write its name, or default or by_name");
        return;
    }
    struct tcp_name_config *names = tcp->names.items;
    qsort(names, tcp->names.count, sizeof *names, by_name);
    for (size_t i = 1; i < tcp->names.count; i++)
        if (names[i].name && by_name(&names[i - 1], &names[i]) == 0)
            diagnostics_error(decoder->diagnostics, names[i].section.position,
                              "by_name has \"%s\" twice", names[i].name);
}

static const struct key tcp_keys[] = {
    VALUE_KEY("default", &value_name, struct tcp_config, default_upstream,
              "The upstream for connections that `by_name` does not place"),
    SECTION_KEY("by_name", &name_schema, struct tcp_config, names,
                "Upstreams by the server name that a TLS client asks for; `*.example.com` is every "
                "name below that one",
                .shape = KEY_NAMED),
    {0},
};

const struct schema tcp_schema = {sizeof(struct tcp_config), tcp_keys, .shorthand = true,
                                  .check = check_tcp};

static const struct tcp_name_config *find(const struct tcp_config *tcp, struct slice prefix,
                                          struct slice rest)
{
    char pattern[HOST_SIZE + 2];
    *slice_put(slice_put(pattern, prefix), rest) = '\0';
    return bsearch(&(struct tcp_name_config){.name = pattern}, tcp->names.items, tcp->names.count,
                   sizeof *tcp->names.items, by_name);
}

const struct tcp_name_config *tcp_config_find_name(const struct tcp_config *tcp, struct slice name)
{
    if (tcp->names.count == 0 || name.size == 0 || name.size > HOST_SIZE)
        return NULL;
    const struct tcp_name_config *found = find(tcp, SLICE(""), name);
    for (size_t i = 1; !found && i < name.size; i++)
        if (name.data[i] == '.')
            found = find(tcp, SLICE("*"), slice_after(name, i));
    return found ?: find(tcp, SLICE("*"), SLICE(""));
}
