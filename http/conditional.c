#include "http/conditional.h"

#include "http/date.h"

enum comparison { STRONG, WEAK };

enum condition { ABSENT, HOLDS, FAILS };

bool http_may_be_conditional(const struct http_fields *request)
{
    for (uint32_t i = 0; i < request->count; i++) {
        struct slice name = request->items[i].name;
        if (name.size > 0 && (ascii_lower(name.data[0]) == 'i' || ascii_lower(name.data[0]) == 'r'))
            return true;
    }
    return false;
}

/* A tag may hold commas, and has no escapes. */
static struct slice next_tag(struct slice *list)
{
    size_t size = 0;
    for (bool quoted = false; size < list->size && (quoted || list->data[size] != ','); size++)
        quoted ^= list->data[size] == '"';
    struct slice tag = slice_trim(slice_first(*list, size));
    *list = slice_after(*list, size + 1);
    return tag;
}

static enum condition names_etag(const struct http_fields *request, struct slice name,
                                 struct slice etag, enum comparison comparison)
{
    enum condition result = ABSENT;
    uint32_t index = 0;
    for (struct slice list; (list = http_fields_next(request, name, &index)).data; result = FAILS)
        while (list.size > 0) {
            struct slice tag = next_tag(&list);
            if (comparison == WEAK && slice_starts_with(tag, SLICE("W/")))
                tag = slice_after(tag, strlen("W/"));
            if (slice_equals(tag, etag) || slice_equals(tag, SLICE("*")))
                return HOLDS;
        }
    return result;
}

/* A header that is not exactly one date is ignored. */
static enum condition is_modified_since(const struct http_fields *request, struct slice name,
                                        int64_t modified_s)
{
    uint32_t index = 0;
    int64_t since_s;
    struct slice date = http_fields_next(request, name, &index);
    if (!date.data || http_fields_next(request, name, &index).data ||
        !http_date_parse(date, &since_s))
        return ABSENT;
    return modified_s > since_s ? HOLDS : FAILS;
}

unsigned http_check_preconditions(const struct http_fields *request,
                                  const struct http_validators *current)
{
    enum condition is_expected = names_etag(request, SLICE("If-Match"), current->etag, STRONG);
    if (is_expected == FAILS ||
        (is_expected == ABSENT &&
         is_modified_since(request, SLICE("If-Unmodified-Since"), current->modified_s) == HOLDS))
        return 412;
    enum condition is_known = names_etag(request, SLICE("If-None-Match"), current->etag, WEAK);
    if (is_known == HOLDS ||
        (is_known == ABSENT &&
         is_modified_since(request, SLICE("If-Modified-Since"), current->modified_s) == FAILS))
        return 304;
    return 200;
}

bool http_check_if_range(const struct http_fields *request, const struct http_validators *current)
{
    struct slice value = http_fields_find(request, SLICE("If-Range"));
    int64_t date_s;
    return !value.data || slice_equals(value, current->etag) ||
           (http_date_parse(value, &date_s) && date_s == current->modified_s);
}
