/* After RFC 6265, section 5. */
#include "load/template/cookie_jar.h"

#include "base/log.h"
#include "http/cookie.h"

#include <errno.h>
#include <libpsl.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { LONGEST_DOMAIN = 255 };

struct cookie {
    struct cookie *next;
    struct slice name, value, path, domain;
    double expires_s;
    unsigned stored_at; /* by the jar's count of stores */
    bool is_secure, is_for_subdomains;
    char storage[];
};

static struct slice host_of(struct slice authority)
{
    return slice_split(&authority, slice_starts_with(authority, SLICE("[")) ? ']' : ':');
}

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

/* No name ends in a label of digits alone. */
static bool is_address(struct slice host)
{
    size_t size = host.size;
    while (size > 0 && host.data[size - 1] >= '0' && host.data[size - 1] <= '9')
        size--;
    return size == 0 || *host.data == '[' || (size < host.size && host.data[size - 1] == '.');
}

static bool is_subdomain(struct slice host, struct slice domain)
{
    return host.size > domain.size && host.data[host.size - domain.size - 1] == '.' &&
           slice_equals_ignoring_case(slice_after(host, host.size - domain.size), domain) &&
           !is_address(host);
}

static bool is_public_suffix(struct slice domain)
{
    char name[LONGEST_DOMAIN + 1] = "";
    if (domain.size > LONGEST_DOMAIN)
        return true;
    for (size_t i = 0; i < domain.size; i++)
        name[i] = ascii_lower(domain.data[i]);
    return psl_is_public_suffix(psl_builtin(), name);
}

/* Returns false if the host may not set a cookie for that domain. */
static bool set_domain(struct cookie *cookie, struct slice host, struct slice domain)
{
    cookie->domain = domain.size ? domain : host;
    cookie->is_for_subdomains = domain.size && !is_public_suffix(domain);
    return slice_equals_ignoring_case(host, cookie->domain) ||
           (cookie->is_for_subdomains && is_subdomain(host, domain));
}

static struct cookie *copy_of(const struct cookie *cookie)
{
    struct cookie *copy = malloc(sizeof *copy + cookie->name.size + cookie->value.size +
                                 cookie->path.size + cookie->domain.size);
    if (!copy)
        return NULL;
    *copy = *cookie;
    copy->next = NULL;
    struct slice *texts[] = {&copy->name, &copy->value, &copy->path, &copy->domain};
    char *end = copy->storage;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        char *start = end;
        end = slice_put(start, *texts[i]);
        texts[i]->data = start;
    }
    return copy;
}

static bool is_same(const struct cookie *a, const struct cookie *b)
{
    return slice_equals(a->name, b->name) && slice_equals(a->path, b->path) &&
           slice_equals_ignoring_case(a->domain, b->domain);
}

static void drop(struct cookie_jar *jar, struct cookie **link)
{
    struct cookie *cookie = *link;
    *link = cookie->next;
    jar->count--;
    free(cookie);
}

/* One that has expired goes first. Otherwise it is the one that was set longest ago, in the domain
 * of the newest if that fills half the jar, so that one site cannot push out the others. */
static void evict(struct cookie_jar *jar, const struct cookie *newest, double now_s)
{
    struct cookie **oldest = &jar->first, **oldest_alike = NULL;
    unsigned alike = 0;
    for (struct cookie **link = &jar->first; *link; link = &(*link)->next) {
        if ((*link)->expires_s <= now_s) {
            drop(jar, link);
            return;
        }
        if ((*link)->stored_at < (*oldest)->stored_at)
            oldest = link;
        if (!slice_equals_ignoring_case((*link)->domain, newest->domain))
            continue;
        alike++;
        if (!oldest_alike || (*link)->stored_at < (*oldest_alike)->stored_at)
            oldest_alike = link;
    }
    drop(jar, alike > COOKIE_LIMIT / 2 ? oldest_alike : oldest);
}

static int store(struct cookie_jar *jar, const struct cookie *cookie, double now_s)
{
    struct cookie **link = &jar->first;
    while (*link && (*link)->path.size >= cookie->path.size && !is_same(*link, cookie))
        link = &(*link)->next;
    if (*link && is_same(*link, cookie))
        drop(jar, link);
    if (cookie->expires_s <= now_s)
        return 0;
    struct cookie *copy = copy_of(cookie);
    if (!copy)
        return -ENOMEM;
    copy->stored_at = jar->stores++;
    copy->next = *link;
    *link = copy;
    if (++jar->count > COOKIE_LIMIT)
        evict(jar, copy, now_s);
    return 0;
}

/* It is easy to miss, when a server is tested without the proxy that gives it TLS. */
static void warn_of_secure_cookie(void)
{
    static atomic_bool is_told;
    if (!is_told && !atomic_exchange(&is_told, true))
        log_warning(
            "a cookie was set with Secure over http://, and is sent back only over https://");
}

int cookie_jar_take(struct cookie_jar *jar, struct slice set_cookie, const struct cookie_url *url,
                    double now_s)
{
    struct http_set_cookie set;
    if (set_cookie.size > COOKIE_SIZE_LIMIT || !http_set_cookie_parse(set_cookie, now_s, &set))
        return 0;
    if (set.is_secure && !url->is_https)
        warn_of_secure_cookie();
    struct cookie cookie = {.name = set.name,
                            .value = set.value,
                            .path = set.path.size ? set.path : folder_of(path_of(url->target)),
                            .expires_s = set.expires_s,
                            .is_secure = set.is_secure};
    return set_domain(&cookie, host_of(url->authority), set.domain) ? store(jar, &cookie, now_s)
                                                                    : 0;
}

static bool is_for_host(const struct cookie *cookie, struct slice host)
{
    return slice_equals_ignoring_case(host, cookie->domain) ||
           (cookie->is_for_subdomains && is_subdomain(host, cookie->domain));
}

static bool is_for_path(const struct cookie *cookie, struct slice path)
{
    size_t size = cookie->path.size;
    return slice_starts_with(path, cookie->path) &&
           (path.size == size || path.data[size - 1] == '/' || path.data[size] == '/');
}

int cookie_jar_write(const struct cookie_jar *jar, const struct cookie_url *url, double now_s,
                     struct arena *arena, struct slice *value)
{
    size_t room = value->size;
    for (const struct cookie *cookie = jar->first; cookie; cookie = cookie->next)
        room += cookie->name.size + cookie->value.size + strlen("; =");
    char *start = arena_allocate(arena, room);
    if (!start)
        return -ENOMEM;
    char *end = slice_put(start, *value);
    struct slice host = host_of(url->authority), path = path_of(url->target);
    for (const struct cookie *cookie = jar->first; cookie; cookie = cookie->next) {
        if (cookie->expires_s <= now_s || (cookie->is_secure && !url->is_https) ||
            !is_for_path(cookie, path) || !is_for_host(cookie, host))
            continue;
        if (end != start)
            end = slice_put(end, SLICE("; "));
        end = slice_put(slice_put(slice_put(end, cookie->name), SLICE("=")), cookie->value);
    }
    *value = (struct slice){start, (size_t)(end - start)};
    return 0;
}

int cookie_jar_copy(struct cookie_jar *into, const struct cookie_jar *from)
{
    into->stores = from->stores;
    struct cookie **end = &into->first;
    for (const struct cookie *cookie = from->first; cookie; cookie = cookie->next) {
        *end = copy_of(cookie);
        if (!*end)
            return -ENOMEM;
        end = &(*end)->next;
        into->count++;
    }
    return 0;
}

void cookie_jar_release(struct cookie_jar *jar)
{
    while (jar->first)
        drop(jar, &jar->first);
}
