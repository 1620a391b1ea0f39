#include "server/log/redact.h"

#include "http/query.h"

#include <strings.h>

#define REDACTED SLICE("REDACTED")

static bool is_among(struct slice name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (slice_equals_ignoring_case(name, slice_of(names[i])))
            return true;
    return false;
}

#define IS_LISTED(name, list) is_among(name, (list).items, (list).count)

/* How the name=value pairs of a text are written. */
struct pair_syntax {
    const char *before_name;
    char after_value;
    bool is_encoded;
};

/* Some servers split a query at a semicolon, and a value may be a URL with a query of its own. */
static const struct pair_syntax query_syntax = {"?&;#", '&', true};
static const struct pair_syntax cookie_syntax = {";", ';', false};

static struct slice hide_pairs(struct slice text, const struct pair_syntax *syntax,
                               const char *const *names, size_t count, struct arena *arena)
{
    if (count == 0 || text.size == 0 || !memchr(text.data, '=', text.size))
        return text;
    char *decoded = arena_allocate(arena, text.size);
    if (!decoded)
        return REDACTED;
    TEXT(shown);
    size_t shown_to = 0;
    for (size_t at = 0, name_at = 0; at < text.size; at++) {
        if (strchr(syntax->before_name, text.data[at]))
            name_at = at + 1;
        if (text.data[at] != '=')
            continue;
        struct slice name = slice_trim((struct slice){text.data + name_at, at - name_at});
        name_at = at + 1;
        if (!is_among(syntax->is_encoded ? http_query_decode(name, decoded) : name, names, count))
            continue;
        text_add(&shown, (struct slice){text.data + shown_to, at + 1 - shown_to});
        text_add(&shown, REDACTED);
        struct slice rest = slice_after(text, at + 1);
        at += slice_split(&rest, syntax->after_value).size;
        shown_to = at + 1;
    }
    if (shown_to == 0)
        return text;
    struct slice whole = ARENA_JOIN(arena, text_slice(&shown), slice_after(text, shown_to));
    return whole.data && !shown.failed ? whole : REDACTED;
}

static struct slice hide_parameters(const struct redact_config *config, struct slice text,
                                    struct arena *arena)
{
    return hide_pairs(text, &query_syntax, config->query.items, config->query.count, arena);
}

static struct slice hide_in_header(const struct redact_config *config, const char *name,
                                   struct slice value, struct arena *arena)
{
    if (IS_LISTED(slice_of(name), config->headers))
        return REDACTED;
    if (strcasecmp(name, "Cookie") == 0)
        return hide_pairs(value, &cookie_syntax, config->cookies.items, config->cookies.count,
                          arena);
    return hide_parameters(config, value, arena);
}

struct slice redact(const struct redact_config *config, const struct variable *variable,
                    struct slice value, struct arena *arena)
{
    if (LIKELY(!config->section.key_positions) || value.size == 0)
        return value;
    switch (variable->kind) {
    case VARIABLE_REQUEST_TARGET:
    case VARIABLE_REQUEST_PATH:
    case VARIABLE_REQUEST_QUERY:
        return hide_parameters(config, value, arena);
    case VARIABLE_QUERY:
        return IS_LISTED(slice_of(variable->name), config->query)
                   ? REDACTED
                   : hide_parameters(config, value, arena);
    case VARIABLE_HEADER:
        return hide_in_header(config, variable->name, value, arena);
    case VARIABLE_COOKIE:
        return IS_LISTED(slice_of(variable->name), config->cookies) ||
                       IS_LISTED(SLICE("Cookie"), config->headers)
                   ? REDACTED
                   : value;
    case VARIABLE_REQUEST_AUTHORITY:
    case VARIABLE_REQUEST_HOST:
        return IS_LISTED(SLICE("Host"), config->headers) ? REDACTED : value;
    case VARIABLE_REQUEST_ID:
        return IS_LISTED(SLICE("X-Request-Id"), config->headers) ? REDACTED : value;
    default:
        return value;
    }
}

struct slice redact_signatures(struct slice target, struct arena *arena)
{
    static const char *const names[] = {
        "AWSAccessKeyId",   "Signature",           "sig", "X-Goog-Signature", "X-Amz-Signature",
        "X-Amz-Credential", "X-Amz-Security-Token"};
    return hide_pairs(target, &query_syntax, names, COUNT_OF(names), arena);
}
