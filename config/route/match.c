#include "config/route/match.h"

#include "base/memory.h"
#include "base/strings/url_path.h"
#include "config/common/header.h"
#include "config/yaml/schema.h"

#include <strings.h>

static VALUE_PARSER(parse_host_pattern)
{
    if (strcmp(source->text, "*") == 0)
        return value_text.parse(&value_text, source, into);
    bool is_wildcard = slice_starts_with(slice_of(source->text), SLICE("*."));
    struct value_source name = *source;
    name.text += is_wildcard ? strlen("*.") : 0;
    if (strchr(name.text, '*'))
        return value_refuse(source, "can have * only as its first label, as in *.example.com");
    const char **host = into;
    TRY(value_host.parse(&value_host, &name, host));
    if (is_wildcard)
        *host =
            must((void *)ARENA_JOIN(source->arena, SLICE("*."), slice_of(*host), SLICE("\0")).data);
    return 0;
}

static VALUE_PARSER(parse_path)
{
    if (*source->text != '/')
        return value_refuse(source, "must start with a slash");
    for (const unsigned char *at = (const unsigned char *)source->text; *at; at++)
        if (*at <= ' ' || *at == '?' || *at == '#')
            return value_refuse(source, "can never match: a path has no space, ? or #");
    struct slice raw = slice_of(source->text);
    char *storage = must(arena_allocate(source->arena, raw.size + 1));
    struct path path;
    if (path_normalise(raw, 0, storage, &path) < 0)
        return problem_set(source->problem, -EINVAL, "\"%.200s\" can never match. %s", source->text,
                           path.cause);
    storage[path.text.size] = '\0';
    *(const char **)into = storage;
    return 0;
}

static VALUE_PARSER(parse_method)
{
    if (!*source->text || source->text[strspn(source->text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_")])
        return value_refuse(source, "is not a method: write one in capitals, or a list of them");
    return value_text.parse(&value_text, source, into);
}

static VALUE_PARSER(parse_scheme)
{
    bool is_secure = strcmp(source->text, "https") == 0;
    if (!is_secure && strcmp(source->text, "http") != 0)
        return value_refuse(source, "is not http or https");
    *(enum scheme *)into = is_secure ? SCHEME_HTTPS : SCHEME_HTTP;
    return 0;
}

static const struct value_type value_host_pattern = {"host", sizeof(char *),
                                                     .parse = parse_host_pattern};
static const struct value_type value_url_path = {"text", sizeof(char *), .parse = parse_path};
static const struct value_type value_method = {"text", sizeof(char *), .parse = parse_method};
const struct value_type value_scheme = {"`http` or `https`", sizeof(enum scheme),
                                        .parse = parse_scheme};

static void check_condition(struct decoder *decoder, void *settings)
{
    const struct header_condition *header = settings;
    if (GIVEN(header, equals) + GIVEN(header, regex) + GIVEN(header, present) != 1)
        diagnostics_error(decoder->diagnostics, header->section.position,
                          "a header's condition takes exactly one of equals, regex and present");
    if (header->name && strcasecmp(header->name, "Host") == 0)
        diagnostics_error(decoder->diagnostics, header->section.position,
                          "Host can never match as a header: use the key host");
}

static const struct key condition_keys[] = {
    VALUE_KEY("equals", &value_header_value, struct header_condition, equals,
              "A header of that name has exactly this value"),
    VALUE_KEY("regex", &value_regex, struct header_condition, regex,
              "Or this pattern is found in the header's value"),
    VALUE_KEY("present", &value_bool, struct header_condition, present,
              "Or the header is present; with `false`, it is absent", .fallback = "true"),
    {0},
};

static const struct schema condition_schema = {
    sizeof(struct header_condition),
    condition_keys,
    .shorthand = true,
    .name = VALUE_KEY("name", &value_header_name, struct header_condition, name, NULL),
    .check = check_condition,
};

static bool looks_like_pattern(const char *path)
{
    static const char *const signs[] = {"*", "/:", "/{", "(.", "[^", "]+", "\\.", "\\d", "\\w"};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strstr(path, signs[i]))
            return true;
    return path[strlen(path) - 1] == '$';
}

static void warn_of_pattern(struct decoder *decoder, const char *key, const char *path,
                            struct position position)
{
    if (!path || !looks_like_pattern(path))
        return;
    struct slice start = slice_of(path);
    while (start.data[start.size - 1] == '*')
        start.size--;
    bool is_starred = start.size < strlen(path);
    const char *prefix = must(arena_string(decoder->arena, slice_chop(start, '.')));
    if (is_starred && !looks_like_pattern(prefix))
        diagnostics_warning(
            decoder->diagnostics, position,
            "%s: a * matches only itself; for all paths below, write prefix: %.200s", key, prefix);
    else
        diagnostics_warning(
            decoder->diagnostics, position,
            "%s: \"%.200s\" matches only those very characters; for a pattern, use regex", key,
            path);
}

static void warn_of_habits(struct decoder *decoder, const struct match_config *match)
{
    warn_of_pattern(decoder, "path", match->path, POSITION_OF(match, path));
    warn_of_pattern(decoder, "prefix", match->prefix, POSITION_OF(match, prefix));
    const char *regex = match->regex ? regex_text(match->regex) : "";
    if (slice_starts_with(slice_of(regex), SLICE("~ ")) ||
        slice_starts_with(slice_of(regex), SLICE("~* ")))
        diagnostics_warning(
            decoder->diagnostics, POSITION_OF(match, regex),
            "regex: write the pattern with no ~ before it, and (?i) in place of ~*");
    for (size_t i = 0; i < match->hosts.count; i++)
        if (match->hosts.items[i] && strcmp(match->hosts.items[i], "_") == 0)
            diagnostics_warning(decoder->diagnostics, POSITION_OF(match, hosts),
                                "host: _ matches only itself; for every host, leave the key out");
    for (size_t i = 0; i < match->methods.count; i++) {
        const char *method = match->methods.items[i] ?: "";
        if (strcmp(method, "ANY") == 0 || strcmp(method, "ALL") == 0)
            diagnostics_warning(
                decoder->diagnostics, POSITION_OF(match, methods),
                "method: %s matches only itself; for every method, leave the key out", method);
    }
}

static void check_match(struct decoder *decoder, void *settings)
{
    const struct match_config *match = settings;
    if (GIVEN(match, path) && GIVEN(match, prefix))
        diagnostics_error(decoder->diagnostics, POSITION_OF(match, prefix),
                          "prefix has no effect beside path");
    if (GIVEN(match, hosts) && !match->hosts.count && !match->section.faulty)
        diagnostics_error(decoder->diagnostics, POSITION_OF(match, hosts), "host cannot be empty");
    if (GIVEN(match, methods) && !match->methods.count && !match->section.faulty)
        diagnostics_error(decoder->diagnostics, POSITION_OF(match, methods),
                          "method cannot be empty");
    warn_of_habits(decoder, match);
}

static const struct key match_keys[] = {
    VALUE_KEY("host", &value_host_pattern, struct match_config, hosts,
              "The request's host, with no port; `*.example.com` is every name below that one",
              .shape = KEY_LIST),
    VALUE_KEY("path", &value_url_path, struct match_config, path, "The request's whole path"),
    VALUE_KEY("prefix", &value_url_path, struct match_config, prefix,
              "Or the first segments of the path"),
    VALUE_KEY("regex", &value_regex, struct match_config, regex,
              "A pattern to search for in the path"),
    VALUE_KEY("method", &value_method, struct match_config, methods, "The request's method",
              .shape = KEY_LIST),
    SECTION_KEY("header", &condition_schema, struct match_config, headers, "The request's headers",
                .shape = KEY_NAMED),
    VALUE_KEY("scheme", &value_scheme, struct match_config, scheme, "What the client used"),
    VALUE_KEY("listener", &value_name, struct match_config, listener,
              "The listener that received the request"),
    {0},
};

const struct schema match_schema = {sizeof(struct match_config), match_keys, .check = check_match};
