#include "http/cache/directives.h"

static const struct slice names[DIRECTIVE_COUNT] = {
    [DIRECTIVE_MAX_AGE] = SLICE_INIT("max-age"),
    [DIRECTIVE_S_MAXAGE] = SLICE_INIT("s-maxage"),
    [DIRECTIVE_MAX_STALE] = SLICE_INIT("max-stale"),
    [DIRECTIVE_MIN_FRESH] = SLICE_INIT("min-fresh"),
    [DIRECTIVE_STALE_WHILE_REVALIDATE] = SLICE_INIT("stale-while-revalidate"),
    [DIRECTIVE_STALE_IF_ERROR] = SLICE_INIT("stale-if-error"),
    [DIRECTIVE_NO_CACHE] = SLICE_INIT("no-cache"),
    [DIRECTIVE_NO_STORE] = SLICE_INIT("no-store"),
    [DIRECTIVE_PRIVATE] = SLICE_INIT("private"),
    [DIRECTIVE_PUBLIC] = SLICE_INIT("public"),
    [DIRECTIVE_MUST_REVALIDATE] = SLICE_INIT("must-revalidate"),
    [DIRECTIVE_PROXY_REVALIDATE] = SLICE_INIT("proxy-revalidate"),
    [DIRECTIVE_MUST_UNDERSTAND] = SLICE_INIT("must-understand"),
    [DIRECTIVE_ONLY_IF_CACHED] = SLICE_INIT("only-if-cached"),
};

struct slice http_list_take(struct slice *list)
{
    size_t size = 0;
    for (bool is_quoted = false; size < list->size && (is_quoted || list->data[size] != ',');
         size++) {
        if (is_quoted && list->data[size] == '\\')
            size++;
        else if (list->data[size] == '"')
            is_quoted = !is_quoted;
    }
    struct slice member = slice_trim(slice_first(*list, size));
    *list = slice_after(*list, size + 1);
    return member;
}

bool delta_seconds_parse(struct slice text, uint32_t *seconds)
{
    uint64_t value = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] < '0' || text.data[i] > '9')
            return false;
        value = MIN(value * 10 + (uint64_t)(text.data[i] - '0'), DELTA_SECONDS_LIMIT);
    }
    *seconds = (uint32_t)value;
    return text.size > 0;
}

static uint32_t seconds_of(enum cache_directive directive, struct slice argument)
{
    if (directive == DIRECTIVE_MAX_STALE && argument.size == 0)
        return DELTA_SECONDS_LIMIT;
    if (slice_starts_with(argument, SLICE("\"")))
        argument = slice_chop(slice_after(argument, 1), '"');
    uint32_t seconds;
    return delta_seconds_parse(argument, &seconds) ? seconds : 0;
}

static void add_directive(struct cache_directives *directives, struct slice member)
{
    struct slice name = slice_trim(slice_split(&member, '='));
    for (enum cache_directive directive = 0; directive < DIRECTIVE_COUNT; directive++) {
        if (!slice_equals_ignoring_case(name, names[directive]) ||
            directives_have(directives, directive))
            continue;
        directives->present |= 1U << directive;
        if (directive < DIRECTIVES_WITH_SECONDS)
            directives->seconds[directive] = seconds_of(directive, member);
    }
}

/* A semicolon for a comma, or a quote that is never closed, must not hide what keeps a response
 * private. */
static void add_hidden_refusals(struct cache_directives *directives, struct slice member)
{
    size_t quotes = 0;
    for (size_t i = 0; i < member.size; i++)
        quotes += member.data[i] == '"';
    if (quotes % 2 == 1)
        directives->present |= 1U << DIRECTIVE_NO_CACHE | 1U << DIRECTIVE_PRIVATE;
    while (quotes == 0 && member.size > 0) {
        struct slice part = slice_trim(slice_split(&member, ';'));
        for (unsigned refusal = DIRECTIVE_NO_CACHE; refusal <= DIRECTIVE_PRIVATE; refusal++)
            if (slice_equals_ignoring_case(part, names[refusal]))
                directives->present |= 1U << refusal;
    }
}

struct cache_directives cache_directives_parse(const struct http_fields *fields)
{
    struct cache_directives directives = {0};
    struct slice list;
    for (uint32_t index = 0; (list = http_fields_next(fields, CACHE_CONTROL, &index)).data;)
        while (list.size > 0) {
            struct slice member = http_list_take(&list);
            add_directive(&directives, member);
            add_hidden_refusals(&directives, member);
        }
    return directives;
}
