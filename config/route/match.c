#include "config/route/match.h"

#include "base/memory.h"
#include "base/strings/token.h"
#include "base/strings/url_path.h"
#include "config/common/header.h"
#include "config/yaml/schema.h"

#include <strings.h>

/* The router's index has an entry for each host with each path. */
enum { HOST_PATH_LIMIT = 100000 };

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

static VALUE_PARSER(parse_cookie_name)
{
    if (!is_token(slice_of(source->text)))
        return value_refuse(source, "is not a cookie's name");
    return value_text.parse(&value_text, source, into);
}

static const struct value_type value_cookie_name = {"text", sizeof(char *),
                                                    .parse = parse_cookie_name};
const struct value_type value_host_pattern = {"host", sizeof(char *), .parse = parse_host_pattern};
static const struct value_type value_url_path = {"text", sizeof(char *), .parse = parse_path};
static const struct value_type value_method = {"text", sizeof(char *), .parse = parse_method};
const struct value_type value_scheme = {"`http` or `https`", sizeof(enum scheme),
                                        .parse = parse_scheme};

static void check_condition(struct decoder *decoder, const struct named_condition *condition,
                            const char *subject)
{
    if (GIVEN(condition, equals) + GIVEN(condition, regex) + GIVEN(condition, present) != 1)
        diagnostics_error(decoder->diagnostics, condition->section.position,
                          "a %s's condition takes exactly one of equals, regex and present",
                          subject);
}

static void check_header(struct decoder *decoder, void *settings)
{
    const struct named_condition *header = settings;
    check_condition(decoder, header, "header");
    if (header->name && strcasecmp(header->name, "Host") == 0)
        diagnostics_error(decoder->diagnostics, header->section.position,
                          "Host can never match as a header: use the key host");
}

static void check_parameter(struct decoder *decoder, void *settings)
{
    check_condition(decoder, settings, "parameter");
}

static void check_cookie(struct decoder *decoder, void *settings)
{
    check_condition(decoder, settings, "cookie");
}

#define CONDITION_KEYS(subject, value_type)                                \
    VALUE_KEY("equals", value_type, struct named_condition, equals,        \
              "A " subject " of that name has exactly this value"),        \
        VALUE_KEY("regex", &value_regex, struct named_condition, regex,    \
                  "Or this pattern is found in the " subject "'s value"),  \
        VALUE_KEY("present", &value_bool, struct named_condition, present, \
                  "Or the " subject " is present; with `false`, it is absent", .fallback = "true")

static const struct key header_keys[] = {CONDITION_KEYS("header", &value_header_value), {0}};
static const struct key parameter_keys[] = {CONDITION_KEYS("parameter", &value_text), {0}};
static const struct key cookie_keys[] = {CONDITION_KEYS("cookie", &value_header_value), {0}};

static const struct schema header_condition_schema = {
    sizeof(struct named_condition),
    header_keys,
    .shorthand = true,
    .name = VALUE_KEY("name", &value_header_name, struct named_condition, name, NULL),
    .check = check_header,
};

static const struct schema parameter_condition_schema = {
    sizeof(struct named_condition),
    parameter_keys,
    .shorthand = true,
    .name = VALUE_KEY("name", &value_name, struct named_condition, name, NULL),
    .check = check_parameter,
};

static const struct schema cookie_condition_schema = {
    sizeof(struct named_condition),
    cookie_keys,
    .shorthand = true,
    .name = VALUE_KEY("name", &value_cookie_name, struct named_condition, name, NULL),
    .check = check_cookie,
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
    for (size_t i = 0; i < match->paths.count; i++)
        warn_of_pattern(decoder, "path", match->paths.items[i], POSITION_OF(match, paths));
    for (size_t i = 0; i < match->prefixes.count; i++)
        warn_of_pattern(decoder, "prefix", match->prefixes.items[i], POSITION_OF(match, prefixes));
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

static void refuse_empty(struct decoder *decoder, const struct match_config *match, const char *key,
                         const void *list, size_t count)
{
    if (count == 0 && section_given(&match->section, list) && !match->section.faulty)
        diagnostics_error(decoder->diagnostics, section_position(&match->section, list),
                          "%s cannot be empty", key);
}

/* A path that was refused is NULL. */
static int by_text(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left ?: "", *(const char *const *)right ?: "");
}

static void sort_paths(const char **paths, size_t count)
{
    if (count > 1)
        qsort(paths, count, sizeof *paths, by_text);
}

static void check_match(struct decoder *decoder, void *settings)
{
    struct match_config *match = settings;
    if (GIVEN(match, paths) && GIVEN(match, prefixes))
        diagnostics_error(decoder->diagnostics, POSITION_OF(match, prefixes),
                          "prefix has no effect beside path");
    refuse_empty(decoder, match, "host", &match->hosts, match->hosts.count);
    refuse_empty(decoder, match, "path", &match->paths, match->paths.count);
    refuse_empty(decoder, match, "prefix", &match->prefixes, match->prefixes.count);
    refuse_empty(decoder, match, "method", &match->methods, match->methods.count);
    refuse_empty(decoder, match, "client", &match->clients, match->clients.count);
    size_t paths = match->paths.count + match->prefixes.count;
    if (paths > 1 && match->hosts.count > 1 && paths * match->hosts.count > HOST_PATH_LIMIT)
        diagnostics_error(decoder->diagnostics, match->section.position,
                          "%zu hosts with %zu paths each are more than the %d that a route takes",
                          match->hosts.count, paths, HOST_PATH_LIMIT);
    warn_of_habits(decoder, match);
    if (match->clients.count > 0)
        ip_set_init(&match->client_set, match->clients.items, match->clients.count, decoder->arena);
    sort_paths(match->paths.items, match->paths.count);
    sort_paths(match->prefixes.items, match->prefixes.count);
}

static const struct key match_keys[] = {
    VALUE_KEY("host", &value_host_pattern, struct match_config, hosts,
              "The request's host, with no port; `*.example.com` is every name below that one",
              .shape = KEY_LIST),
    VALUE_KEY("path", &value_url_path, struct match_config, paths, "The request's whole path",
              .shape = KEY_LIST),
    VALUE_KEY("prefix", &value_url_path, struct match_config, prefixes,
              "Or the first segments of the path", .shape = KEY_LIST),
    VALUE_KEY("regex", &value_regex, struct match_config, regex,
              "A pattern to search for in the path"),
    VALUE_KEY("method", &value_method, struct match_config, methods, "The request's method",
              .shape = KEY_LIST),
    SECTION_KEY("header", &header_condition_schema, struct match_config, headers,
                "The request's headers", .shape = KEY_NAMED),
    SECTION_KEY("query", &parameter_condition_schema, struct match_config, parameters,
                "The parameters of the request's query, decoded", .shape = KEY_NAMED),
    SECTION_KEY("cookie", &cookie_condition_schema, struct match_config, cookies,
                "The request's cookies", .shape = KEY_NAMED),
    VALUE_KEY("client", &value_ip_range, struct match_config, clients,
              "The client has one of these addresses, CIDR ranges or `unix`", .shape = KEY_LIST),
    VALUE_KEY("scheme", &value_scheme, struct match_config, scheme, "What the client used"),
    VALUE_KEY("listener", &value_name, struct match_config, listener,
              "The listener that received the request"),
    {0},
};

const struct schema match_schema = {sizeof(struct match_config), match_keys, .check = check_match};

static int compare_path(const void *key, const void *item)
{
    const struct slice *path = key;
    const char *text = *(const char *const *)item;
    return strncmp(path->data, text, path->size) ?: -(text[path->size] != '\0');
}

static long find_path(const char *const *paths, size_t count, struct slice path)
{
    const char *const *found =
        count ? bsearch(&path, paths, count, sizeof *paths, compare_path) : NULL;
    return found ? found - paths : -ENOENT;
}

long match_find_prefix(const struct match_config *match, struct slice path)
{
    long found = -ENOENT;
    for (size_t size = path.size; size > 0 && found < 0; size--)
        if (size == path.size || path.data[size] == '/' || path.data[size - 1] == '/')
            found =
                find_path(match->prefixes.items, match->prefixes.count, slice_first(path, size));
    return found;
}

bool match_has_path(const struct match_config *match, struct slice path)
{
    return find_path(match->paths.items, match->paths.count, path) >= 0;
}
