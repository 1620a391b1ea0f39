#include "http/admin/route.h"

static void add_field(struct admin_reply *reply, const char *name, const char *value)
{
    if (http_fields_add(&reply->fields, reply->arena, slice_of(name), slice_of(value)) < 0)
        reply->body.failed = true;
}

void admin_reply_write(struct admin_reply *reply, unsigned status, const char *type,
                       const char *body)
{
    reply->status = status;
    add_field(reply, "Content-Type", type);
    text_format(&reply->body, "%s\n", body);
}

void admin_reply_say(struct admin_reply *reply, unsigned status, const char *words)
{
    admin_reply_write(reply, status, "text/plain; charset=utf-8", words);
}

/* Called for each route in turn, it makes a 404 that lists them. */
static void list_route(struct admin_reply *reply, const struct admin_route *route)
{
    if (!reply->status)
        admin_reply_say(reply, 404, "This is weft's admin port. It has:");
    text_format(&reply->body, "  %s %s\n", route->method, route->path);
}

/* `*name` becomes what stood for the *, still encoded. */
static bool matches_path(const struct admin_route *route, const struct http_head *request,
                         struct slice *name)
{
    struct slice target = request->target, path = slice_split(&target, '?');
    struct slice after = slice_of(route->path), before = slice_split(&after, '*');
    if (!strchr(route->path, '*'))
        return slice_equals(path, before);
    if (path.size <= before.size + after.size || !slice_starts_with(path, before))
        return false;
    *name = (struct slice){path.data + before.size, path.size - before.size - after.size};
    return slice_equals(slice_after(path, path.size - after.size), after);
}

static bool takes_method(const struct admin_route *route, struct slice method,
                         struct admin_reply *reply)
{
    bool reads = strcmp(route->method, "GET") == 0;
    if (slice_equals(method, slice_of(route->method)) ||
        (reads && slice_equals(method, SLICE("HEAD"))))
        return true;
    const char *allowed = reads ? "GET, HEAD" : route->method;
    text_add(&reply->body, SLICE("This route takes only "));
    admin_reply_say(reply, 405, allowed);
    add_field(reply, "Allow", allowed);
    return false;
}

/* If not, `reply` becomes the 401, 403 or 405. */
static bool admits(const struct admin_route *route, const struct admin_access *access,
                   const struct http_head *request, struct admin_reply *reply)
{
    struct admin_refusal refusal = route->access == ADMIN_OPEN
                                       ? (struct admin_refusal){0}
                                       : admin_access_check(access, request);
    if (!refusal.status)
        return takes_method(route, request->method, reply);
    admin_reply_say(reply, refusal.status, refusal.reason);
    if (refusal.status == 401)
        add_field(reply, "WWW-Authenticate", ADMIN_CHALLENGE);
    return false;
}

static const struct admin_route *route_at(struct admin_table table, size_t index)
{
    return (const void *)((const char *)table.entries + index * table.entry_size);
}

static void decode_name(struct slice encoded, struct slice *name, struct admin_reply *reply)
{
    char *decoded = arena_allocate(reply->arena, encoded.size + 1);
    if (decoded) {
        *name = slice_percent_decode(encoded, decoded);
    } else {
        reply->status = 500;
        reply->body.failed = true;
    }
}

const void *admin_dispatch(struct admin_table table, const struct admin_access *access,
                           const struct http_head *request, struct slice *name,
                           struct admin_reply *reply)
{
    for (size_t i = 0; i < table.count; i++) {
        const struct admin_route *route = route_at(table, i);
        struct slice encoded = {0};
        if (!matches_path(route, request, &encoded))
            continue;
        if (!access && route->access == ADMIN_GUARDED)
            admin_reply_say(reply, 503, "weft is shutting down.");
        else if (admits(route, access, request, reply) && name)
            decode_name(encoded, name, reply);
        return route;
    }
    for (size_t i = 0; i < table.count; i++)
        list_route(reply, route_at(table, i));
    return NULL;
}
