/* After RFC 6265, section 5. */
#include "load/template/cookie_jar.h"

#include "load/template/cookie_date.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

struct cookie {
    struct cookie *next;
    struct slice name, value, path;
    double expires_s;
    char storage[];
};

static struct slice path_of(struct slice target)
{
    return slice_split(&target, '?');
}

static struct slice folder_of(struct slice path)
{
    const char *slash = memrchr(path.data, '/', path.size);
    return slash && slash != path.data ? slice_first(path, (size_t)(slash - path.data))
                                       : SLICE("/");
}

/* This and cookie_date_parse leave `*expires_s` alone if the text is malformed. */
static bool read_age(struct slice text, double now_s, double *expires_s)
{
    bool is_negative = slice_starts_with(text, SLICE("-"));
    double age_s = 0;
    for (size_t i = is_negative; i < text.size; i++) {
        if (text.data[i] < '0' || text.data[i] > '9')
            return false;
        age_s = age_s * 10 + (text.data[i] - '0');
    }
    if (text.size == is_negative)
        return false;
    *expires_s = is_negative ? now_s : now_s + age_s;
    return true;
}

static void read_attributes(struct cookie *cookie, struct slice rest, double now_s)
{
    struct slice usual_path = cookie->path;
    bool has_age = false;
    while (rest.size) {
        struct slice value = slice_split(&rest, ';'), name = slice_trim(slice_split(&value, '='));
        value = slice_trim(value);
        if (slice_equals_ignoring_case(name, SLICE("Path")))
            cookie->path = slice_starts_with(value, SLICE("/")) ? value : usual_path;
        else if (slice_equals_ignoring_case(name, SLICE("Expires")) && !has_age)
            cookie_date_parse(value, &cookie->expires_s);
        else if (slice_equals_ignoring_case(name, SLICE("Max-Age")))
            has_age |= read_age(value, now_s, &cookie->expires_s);
    }
}

static struct cookie *copy_of(const struct cookie *cookie)
{
    struct cookie *copy =
        malloc(sizeof *copy + cookie->name.size + cookie->value.size + cookie->path.size);
    if (!copy)
        return NULL;
    *copy = *cookie;
    copy->name.data = copy->storage;
    char *value = slice_put(copy->storage, cookie->name), *path = slice_put(value, cookie->value);
    slice_put(path, cookie->path);
    copy->value.data = value;
    copy->path.data = path;
    return copy;
}

static bool is_same(const struct cookie *a, const struct cookie *b)
{
    return slice_equals(a->name, b->name) && slice_equals(a->path, b->path);
}

static void drop(struct cookie_jar *jar, struct cookie **link)
{
    struct cookie *cookie = *link;
    *link = cookie->next;
    jar->count--;
    free(cookie);
}

static int store(struct cookie_jar *jar, struct cookie *cookie, double now_s)
{
    struct cookie **link = &jar->first;
    while (*link && (*link)->path.size >= cookie->path.size && !is_same(*link, cookie))
        link = &(*link)->next;
    if (*link && is_same(*link, cookie))
        drop(jar, link);
    if (cookie->expires_s <= now_s || jar->count == COOKIE_LIMIT)
        return 0;
    cookie->next = *link;
    struct cookie *copy = copy_of(cookie);
    if (!copy)
        return -ENOMEM;
    *link = copy;
    jar->count++;
    return 0;
}

int cookie_jar_take(struct cookie_jar *jar, struct slice set_cookie, struct slice target,
                    double now_s)
{
    struct slice attributes = set_cookie, pair = slice_split(&attributes, ';');
    struct slice value = pair, name = slice_split(&value, '=');
    struct cookie cookie = {.name = slice_trim(name),
                            .value = slice_trim(value),
                            .path = folder_of(path_of(target)),
                            .expires_s = INFINITY};
    if (name.size == pair.size || !cookie.name.size || set_cookie.size > COOKIE_SIZE_LIMIT)
        return 0;
    read_attributes(&cookie, attributes, now_s);
    return store(jar, &cookie, now_s);
}

static bool applies(const struct cookie *cookie, struct slice path, double now_s)
{
    size_t size = cookie->path.size;
    return now_s < cookie->expires_s && slice_starts_with(path, cookie->path) &&
           (path.size == size || path.data[size - 1] == '/' || path.data[size] == '/');
}

int cookie_jar_write(const struct cookie_jar *jar, struct slice target, double now_s,
                     struct arena *arena, struct slice *value)
{
    size_t room = value->size;
    for (const struct cookie *cookie = jar->first; cookie; cookie = cookie->next)
        room += cookie->name.size + cookie->value.size + strlen("; =");
    char *start = arena_allocate(arena, room);
    if (!start)
        return -ENOMEM;
    char *end = slice_put(start, *value);
    struct slice path = path_of(target);
    for (const struct cookie *cookie = jar->first; cookie; cookie = cookie->next) {
        if (!applies(cookie, path, now_s))
            continue;
        if (end != start)
            end = slice_put(end, SLICE("; "));
        end = slice_put(slice_put(slice_put(end, cookie->name), SLICE("=")), cookie->value);
    }
    *value = (struct slice){start, (size_t)(end - start)};
    return 0;
}

void cookie_jar_release(struct cookie_jar *jar)
{
    while (jar->first)
        drop(jar, &jar->first);
}
