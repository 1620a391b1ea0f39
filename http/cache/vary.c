#include "http/cache/vary.h"

#include "base/strings/span.h"
#include "http/cache/directives.h"

/* With a separator for each line. */
static size_t size_of_values(const struct http_fields *fields, struct slice name)
{
    size_t size = 0;
    struct slice value;
    for (uint32_t index = 0; (value = http_fields_next(fields, name, &index)).data;)
        size += value.size + 1;
    return size;
}

static char *put_lower(char *into, struct slice text)
{
    for (size_t i = 0; i < text.size; i++)
        *into++ = ascii_lower(text.data[i]);
    return into;
}

int vary_names(const struct http_fields *response, struct arena *arena, struct slice *names)
{
    char *start = arena_allocate(arena, size_of_values(response, SLICE("Vary")) + 1), *end = start;
    if (!start)
        return -ENOMEM;
    size_t count = 0;
    struct slice list;
    for (uint32_t index = 0; (list = http_fields_next(response, SLICE("Vary"), &index)).data;)
        while (list.size > 0) {
            struct slice name = slice_trim(slice_split(&list, ','));
            if (name.size == 0)
                continue;
            /* A list with other separators would name a header that no request has. */
            if (span_until(name, "*; \t\"") < name.size || ++count > VARY_NAME_LIMIT)
                return -ENOTSUP;
            end = slice_put(put_lower(end, name), SLICE(","));
        }
    *names = slice_chop((struct slice){start, (size_t)(end - start)}, ',');
    return 0;
}

/* Credentials are compared byte for byte. In any other header, lines are joined, and the space
 * around commas does not count. */
static char *put_value(char *into, struct slice name, struct slice value)
{
    if (slice_equals(name, SLICE("cookie")) || slice_equals(name, SLICE("authorization")))
        return slice_put(slice_put(into, value), SLICE("\r"));
    bool ignores_case = slice_equals(name, SLICE("accept-encoding")) ||
                        slice_equals(name, SLICE("accept-language"));
    do {
        struct slice member = http_list_take(&value);
        into = ignores_case ? put_lower(into, member) : slice_put(into, member);
        *into++ = ',';
    } while (value.size > 0);
    return into;
}

struct slice vary_variant(struct slice names, const struct http_fields *request,
                          struct arena *arena)
{
    size_t size = 1;
    for (struct slice rest = names; rest.size > 0;)
        size += size_of_values(request, slice_split(&rest, ',')) + 1;
    char *start = arena_allocate(arena, size), *end = start;
    if (!start)
        return (struct slice){0};
    while (names.size > 0) {
        struct slice name = slice_split(&names, ','), value;
        for (uint32_t index = 0; (value = http_fields_next(request, name, &index)).data;)
            end = put_value(end, name, value);
        *end++ = '\n';
    }
    return (struct slice){start, (size_t)(end - start)};
}
