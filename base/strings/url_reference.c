#include "base/strings/url_reference.h"

#include "base/error.h"
#include "base/strings/percent.h"

/* Takes what stands before the first of the `stops`. */
static struct slice take_until(struct slice *rest, const char *stops)
{
    size_t size = 0;
    while (size < rest->size && !(rest->data[size] && strchr(stops, rest->data[size])))
        size++;
    struct slice taken = slice_first(*rest, size);
    *rest = slice_after(*rest, size);
    return taken;
}

static bool is_scheme(struct slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        char letter = ascii_lower(text.data[i]);
        bool may_follow = (letter >= '0' && letter <= '9') || (letter && strchr("+-.", letter));
        if ((letter < 'a' || letter > 'z') && !(i > 0 && may_follow))
            return false;
    }
    return text.size > 0;
}

static void take_origin(struct slice *rest, struct url_reference *resolved)
{
    struct slice after = *rest, scheme = take_until(&after, ":");
    if (after.size && is_scheme(scheme)) {
        resolved->scheme = scheme;
        *rest = slice_after(after, 1);
    }
    if (slice_starts_with(*rest, SLICE("//"))) {
        *rest = slice_after(*rest, 2);
        resolved->authority = take_until(rest, "/?");
    }
}

/* `path` starts with a slash, and `into` is as large. Returns the end of what it wrote. */
static char *remove_dot_segments(struct slice path, char *into)
{
    char *end = into;
    while (path.size) {
        path = slice_after(path, 1);
        struct slice segment = take_until(&path, "/");
        bool goes_up = slice_equals(segment, SLICE(".."));
        if (goes_up)
            end = memrchr(into, '/', (size_t)(end - into)) ?: into;
        if (!goes_up && !slice_equals(segment, SLICE(".")))
            end = slice_put(slice_put(end, SLICE("/")), segment);
        else if (!path.size)
            *end++ = '/';
    }
    return end;
}

static struct slice up_to_last_slash(struct slice path)
{
    const char *slash = memrchr(path.data, '/', path.size);
    return slash ? slice_first(path, (size_t)(slash - path.data) + 1) : SLICE("/");
}

int url_reference_resolve(struct slice text, struct slice base, struct arena *arena,
                          struct url_reference *resolved)
{
    *resolved = (struct url_reference){0};
    struct slice query = take_until(&text, "#");
    take_origin(&query, resolved);
    struct slice path = take_until(&query, "?"), base_path = take_until(&base, "?");
    if (!path.size && resolved->authority.data) {
        path = SLICE("/");
    } else if (!path.size) {
        path = base_path;
        query = query.size ? query : base;
    } else if (*path.data != '/') {
        path = ARENA_JOIN(arena, up_to_last_slash(base_path), path);
    }
    char *target = path.data ? arena_allocate(arena, path.size + query.size) : NULL;
    if (!target)
        return -ENOMEM;
    char *end = slice_put(remove_dot_segments(path, target), query);
    resolved->target = (struct slice){target, (size_t)(end - target)};
    return percent_encode(&resolved->target, PERCENT_URL, arena);
}
