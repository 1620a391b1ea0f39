#include "config/route/cache.h"

#include "config/route/route.h"
#include "config/yaml/schema.h"

enum { LEAST_SIZE = 1 << 20 };

static VALUE_PARSER(parse_key)
{
    if (source->variables.count == 0)
        return value_refuse(source, "has no variable, so every URL would get the same response; "
                                    "write one such as ${request.path}");
    return text_template_parse(source, slice_of(source->text), into);
}

static VALUE_PARSER(parse_bypass)
{
    struct text_template *bypass = into;
    TRY(text_template_parse(source, slice_of(source->text), bypass));
    bool has_text = bypass->tail.size > 0;
    for (size_t i = 0; i < bypass->parts.count; i++)
        has_text |= bypass->parts.items[i].text.size > 0;
    if (has_text || bypass->parts.count == 0)
        return value_refuse(source, "is not a variable such as ${cookie.session}, or a list of "
                                    "them; a request that has a value for one skips the cache");
    return 0;
}

static VALUE_PARSER(parse_switch)
{
    if (value_bool.parse(&value_bool, source, into) < 0)
        return value_refuse(source, "is not true, false or a map, as in cache: {ttl: 1s}");
    return 0;
}

static const struct value_type value_switch = {"boolean", sizeof(bool), .parse = parse_switch};
static const struct value_type value_key = {"text with variables", sizeof(struct text_template),
                                            .parse = parse_key, .takes_variables = true};
static const struct value_type value_bypass = {"variable", sizeof(struct text_template),
                                               .parse = parse_bypass, .takes_variables = true};

static void check_cache(__attribute__((unused)) struct decoder *decoder, void *settings)
{
    struct cache_config *cache = settings;
    cache->enabled |= !GIVEN(cache, enabled);
}

static const struct key cache_keys[] = {
    VALUE_KEY("", &value_switch, struct cache_config, enabled,
              "`true` or `false` may stand for the map"),
    VALUE_KEY("ttl", &value_duration, struct cache_config, ttl_ns,
              "How long a response stays fresh if it does not say so itself"),
    VALUE_KEY("key", &value_key, struct cache_config, key,
              "What tells responses apart, beside the scheme, the host and `Vary`; by default the "
              "path and query that the upstream sees"),
    VALUE_KEY("bypass", &value_bypass, struct cache_config, bypass,
              "A request with a value for any of these, as in `${cookie.session}`, is neither "
              "answered from the cache nor stored",
              .shape = KEY_LIST),
    VALUE_KEY("stale_if_error", &value_duration, struct cache_config, stale_if_error_ns,
              "How long a stale response may stand in for an error, if it does not say so itself"),
    {0},
};

const struct schema cache_schema = {sizeof(struct cache_config), cache_keys, .shorthand = true,
                                    .check = check_cache};

static bool varies_by_url(const struct text_template *key)
{
    for (size_t i = 0; i < key->parts.count; i++) {
        enum variable_kind kind = key->parts.items[i].variable.kind;
        if (kind == VARIABLE_REQUEST_PATH || kind == VARIABLE_REQUEST_TARGET ||
            kind == VARIABLE_MATCH)
            return true;
    }
    return false;
}

void cache_check_route(struct decoder *decoder, struct route_config *route)
{
    struct cache_config *cache = &route->cache;
    if (cache->enabled && !route_has_upstream(route) && WRITTEN(route, cache))
        diagnostics_error(decoder->diagnostics, POSITION_OF(route, cache),
                          "cache has no effect on a route without proxy or php");
    cache->enabled &= route_has_upstream(route);
    if (!cache->enabled || route->match.section.faulty)
        return;
    if (cache->key.parts.count > 0 && !varies_by_url(&cache->key) && route->match.paths.count != 1)
        diagnostics_warning(decoder->diagnostics, POSITION_OF(cache, key),
                            "key has no path, so all the paths of this route share one response; "
                            "add ${request.target} or ${request.path}");
    text_template_check_groups(&cache->key, route->match.regex, POSITION_OF(cache, key),
                               decoder->diagnostics);
    for (size_t i = 0; i < cache->bypass.count; i++)
        text_template_check_groups(&cache->bypass.items[i], route->match.regex,
                                   POSITION_OF(cache, bypass), decoder->diagnostics);
}

static VALUE_PARSER(parse_size)
{
    bool is_on;
    if (value_bool.parse(&value_bool, source, &is_on) == 0)
        return value_refuse(source, "is not a size such as 256MiB; to turn caching on or off, "
                                    "write cache on a route or in defaults");
    TRY(value_size.parse(&value_size, source, into));
    return *(uint64_t *)into < LEAST_SIZE ? value_refuse(source, "must be at least 1MiB") : 0;
}

static const struct value_type value_store_size = {"size", sizeof(uint64_t), .parse = parse_size};

static void check_store(struct decoder *decoder, void *settings)
{
    struct cache_store_config *store = settings;
    if (store->section.faulty || !GIVEN(store, max_object))
        return;
    if (store->max_object == 0)
        diagnostics_error(decoder->diagnostics, POSITION_OF(store, max_object),
                          "max_object: 0 would store nothing; leave it out for the default");
    else if (store->max_object > store->size)
        diagnostics_error(decoder->diagnostics, POSITION_OF(store, max_object),
                          "max_object is larger than the size of the whole cache");
}

static const struct key store_keys[] = {
    VALUE_KEY("size", &value_store_size, struct cache_store_config, size,
              "The memory for all stored responses, with their keys and headers; at least 1MiB",
              .fallback = "256MiB"),
    VALUE_KEY("max_object", &value_size, struct cache_store_config, max_object,
              "A larger body is relayed and not stored; so is one of over half of `size`",
              .fallback = "16MiB"),
    {0},
};

const struct schema cache_store_schema = {sizeof(struct cache_store_config), store_keys,
                                          .shorthand = true, .check = check_store};
