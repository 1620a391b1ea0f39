/* After RFC 6265, section 5. */
#include "load/template/cookie_jar.h"

#include "http/cookie.h"

#include <errno.h>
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
    struct http_set_cookie set;
    if (set_cookie.size > COOKIE_SIZE_LIMIT || !http_set_cookie_parse(set_cookie, now_s, &set))
        return 0;
    struct cookie cookie = {.name = set.name,
                            .value = set.value,
                            .path = set.path.size ? set.path : folder_of(path_of(target)),
                            .expires_s = set.expires_s};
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
