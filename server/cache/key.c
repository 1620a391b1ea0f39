#include "server/cache/key.h"

#include "base/hash/fingerprint.h"
#include "base/memory.h"
#include "base/strings/span.h"
#include "http/cache/directives.h"
#include "server/variable/variable.h"

/* What a proxy says of the URL that its client asked for. Applications make links of these. */
#define URL_NAMES                                                                                 \
    (HTTP_BIT(HTTP_FORWARDED_HOST) | HTTP_BIT(HTTP_FORWARDED_PROTO) | HTTP_BIT(HTTP_URL_SCHEME) | \
     HTTP_BIT(HTTP_FRONT_END_HTTPS) | HTTP_BIT(HTTP_FORWARDED_OTHER))

/* The URL is in the key already. The other variables tell how a request came, not what it wants. */
static bool selects_content(enum variable_kind kind)
{
    return kind == VARIABLE_HEADER || kind == VARIABLE_COOKIE || kind == VARIABLE_AUTH_USER ||
           kind == VARIABLE_JWT || kind == VARIABLE_TLS_SERVER_NAME ||
           kind == VARIABLE_TLS_CLIENT_SUBJECT;
}

/* Only counts while the rules have no array. */
static void add_variables(struct cache_key_rules *rules, const struct text_template *template)
{
    for (size_t i = 0; i < template->parts.count; i++) {
        const struct variable *variable = &template->parts.items[i].variable;
        if (!selects_content(variable->kind))
            continue;
        if (rules->variables.items)
            rules->variables.items[rules->variables.count] = variable;
        rules->variables.count++;
    }
}

static void find_variables(struct cache_key_rules *rules)
{
    const struct route_config *route = rules->route;
    const struct header_rules *headers = &route->headers.request;
    rules->variables.count = 0;
    for (size_t i = 0; i < headers->set.count; i++)
        add_variables(rules, &headers->set.items[i].value);
    for (size_t i = 0; i < headers->add.count; i++)
        add_variables(rules, &headers->add.items[i].value);
    for (size_t i = 0; i < route->php.params.count; i++)
        add_variables(rules, &route->php.params.items[i].value);
    add_variables(rules, &route->rewrite);
}

static uint64_t add_template(uint64_t fingerprint, const struct text_template *template)
{
    for (size_t i = 0; i < template->parts.count; i++) {
        const struct template_part *part = &template->parts.items[i];
        fingerprint = fingerprint_add(fingerprint, part->text);
        fingerprint = fingerprint_add_number(fingerprint, part->variable.kind);
        fingerprint = fingerprint_add(fingerprint, slice_of(part->variable.name ?: ""));
    }
    return fingerprint_add(fingerprint, template->tail);
}

static uint64_t fingerprint_of(const struct route_config *route, const char *upstream)
{
    const struct section *sections[] = {&route->match.section, &route->auth.section,
                                        &route->headers.request.section, &route->php.section};
    uint64_t fingerprint = fingerprint_add(0, slice_of(upstream));
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        fingerprint = fingerprint_add_number(fingerprint, sections[i]->digest);
    fingerprint = fingerprint_add(fingerprint, slice_of(route->replace_prefix ?: ""));
    return add_template(add_template(fingerprint, &route->rewrite), &route->cache.key);
}

struct cache_key_rules cache_key_rules_build(struct route_builder *builder)
{
    const struct route_config *route = builder->config;
    size_t shares = MAX(route->split.count, 1);
    uint64_t *fingerprints = must(arena_array(builder->arena, shares, sizeof *fingerprints));
    for (size_t i = 0; i < shares; i++) {
        size_t upstream =
            route->split.count > 0 ? route->split.items[i].upstream_index : route->upstream_index;
        fingerprints[i] = fingerprint_of(route, builder->server->upstreams.items[upstream].name);
    }
    struct cache_key_rules rules = {route, .fingerprints = fingerprints};
    find_variables(&rules);
    rules.variables.items =
        must(arena_array(builder->arena, rules.variables.count + 1, sizeof(struct variable *)));
    find_variables(&rules);
    return rules;
}

static struct slice without_own_port(struct slice authority, bool secure)
{
    struct slice port = secure ? SLICE(":443") : SLICE(":80");
    size_t size = authority.size - MIN(port.size, authority.size);
    return slice_equals(slice_after(authority, size), port) ? slice_first(authority, size)
                                                            : authority;
}

struct slice cache_public_url(struct arena *arena, bool secure, struct slice authority,
                              struct slice target)
{
    struct slice scheme = secure ? SLICE("https://") : SLICE("http://");
    struct slice host = without_own_port(authority, secure);
    char *start = arena_allocate(arena, scheme.size + host.size + target.size);
    if (!start)
        return (struct slice){0};
    char *end = slice_put(start, scheme);
    for (size_t i = 0; i < host.size; i++)
        *end++ = ascii_lower(host.data[i]);
    return (struct slice){start, (size_t)(slice_put(end, target) - start)};
}

struct slice cache_url_of(const struct exchange *exchange, struct slice target)
{
    if (exchange->route->config->cache.key.parts.count > 0)
        target =
            ARENA_JOIN(exchange->arena, slice_first(target, span_until(target, "?")), SLICE("#"));
    return target.data ? cache_public_url(exchange->arena, exchange->forwarding.secure,
                                          exchange->original.authority, target)
                       : target;
}

/* A key that is being made. Each part has its size before it, so no value can pass for two. */
struct key_writer {
    struct arena *arena;
    char *data; /* NULL once memory is out */
    size_t size, capacity;
};

enum { USUAL_KEY_SIZE = 192 };

static void add(struct key_writer *key, char label, struct slice part)
{
    uint32_t size = (uint32_t)part.size;
    size_t needed = key->size + sizeof label + sizeof size + size;
    if (key->data && needed > key->capacity) {
        char *larger = arena_allocate(key->arena, key->capacity = 2 * needed);
        key->data = larger ? memcpy(larger, key->data, key->size) : NULL;
    }
    if (!key->data)
        return;
    char *at = key->data + key->size;
    *at++ = label;
    memcpy(at, &size, sizeof size);
    slice_put(at + sizeof size, part);
    key->size = needed;
}

/* Frameworks let these replace a request's method, host or path, and do not name them in Vary. */
static bool overrides_request(struct slice name)
{
    static const struct slice names[] = {SLICE_INIT("X-HTTP-Method-Override"),
                                         SLICE_INIT("X-HTTP-Method"),
                                         SLICE_INIT("X-Method-Override"),
                                         SLICE_INIT("X-Original-URL"),
                                         SLICE_INIT("X-Rewrite-URL"),
                                         SLICE_INIT("X-Original-Host"),
                                         SLICE_INIT("X-Host")};
    if (name.size == 0 || ascii_lower(name.data[0]) != 'x')
        return false;
    for (const struct slice *known = names; known < names + COUNT_OF(names); known++) {
        size_t same = 0;
        /* To a CGI-style server, an underscore is a hyphen. */
        while (name.size == known->size && same < name.size &&
               ascii_lower(name.data[same] == '_' ? '-' : name.data[same]) ==
                   ascii_lower(known->data[same]))
            same++;
        if (same == name.size)
            return true;
    }
    return false;
}

/* All of Forwarded but the addresses. */
static void add_forwarded(struct key_writer *key, struct slice list)
{
    while (list.size > 0)
        for (struct slice pairs = http_list_take(&list); pairs.size > 0;) {
            struct slice pair = slice_trim(slice_split(&pairs, ';')), value = pair;
            struct slice name = slice_split(&value, '=');
            if (!slice_equals_ignoring_case(name, SLICE("for")) &&
                !slice_equals_ignoring_case(name, SLICE("by")))
                add(key, 'f', pair);
        }
}

static bool repeats_url(const struct exchange *exchange, const struct http_field *field)
{
    if (field->known == HTTP_FORWARDED_HOST)
        return slice_equals(field->value, exchange->original.authority);
    return field->known == HTTP_FORWARDED_PROTO &&
           slice_equals(field->value, exchange->forwarding.secure ? SLICE("https") : SLICE("http"));
}

static void add_fields(struct key_writer *key, const struct exchange *exchange)
{
    const struct http_fields *fields = &exchange->request.fields;
    for (uint32_t i = 0; i < fields->count; i++) {
        const struct http_field *field = &fields->items[i];
        if (field->known == HTTP_FORWARDED) {
            add_forwarded(key, field->value);
        } else if (HTTP_BIT(field->known) & URL_NAMES
                       ? !repeats_url(exchange, field)
                       : field->known == HTTP_OTHER && overrides_request(field->name)) {
            add(key, 'n', field->name);
            add(key, '=', field->value);
        }
    }
}

static int add_variable(struct key_writer *key, struct exchange *exchange,
                        const struct variable *variable)
{
    struct slice value;
    TRY(variable_read(variable, exchange, &exchange->original, &value));
    add(key, 'v', value);
    return 0;
}

static int add_target(struct key_writer *key, struct exchange *exchange)
{
    const struct text_template *own = &exchange->route->config->cache.key;
    for (size_t i = 0; i < own->parts.count; i++)
        TRY(add_variable(key, exchange, &own->parts.items[i].variable));
    if (own->parts.count > 0)
        return 0;
    /* PHP and a rule can tell the upstream the client's target, and a purge names only that one. */
    add(key, 't', exchange->original.target);
    if (exchange->request.target.data != exchange->original.target.data ||
        exchange->request.target.size != exchange->original.target.size)
        add(key, 'r', exchange->request.target);
    return 0;
}

int cache_key_make(const struct cache_key_rules *rules, struct exchange *exchange, size_t share,
                   struct slice *key)
{
    struct arena *arena = exchange->arena;
    struct key_writer writer = {arena, arena_allocate(arena, USUAL_KEY_SIZE),
                                .capacity = USUAL_KEY_SIZE};
    struct slice origin = cache_public_url(arena, exchange->forwarding.secure,
                                           exchange->original.authority, SLICE(""));
    if (!origin.data)
        return -ENOMEM;
    add(&writer, 's', (struct slice){(const char *)&rules->fingerprints[share], sizeof(uint64_t)});
    add(&writer, 'o', origin);
    if (!slice_equals(exchange->request.authority, exchange->original.authority))
        add(&writer, 'h', exchange->request.authority);
    TRY(add_target(&writer, exchange));
    add_fields(&writer, exchange);
    for (size_t i = 0; i < rules->variables.count; i++)
        TRY(add_variable(&writer, exchange, rules->variables.items[i]));
    *key = (struct slice){writer.data, writer.size};
    return writer.data ? 0 : -ENOMEM;
}
