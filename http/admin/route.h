/* What the admin ports of a server and of the load generator share: which route a request is for,
 * and whether it may use it. Nothing here parks. */
#pragma once

#include "base/text.h"
#include "http/admin/access.h"

struct admin_route {
    const char *method; /* GET covers HEAD */
    const char *path;   /* a * stands for any text */
    enum { ADMIN_GUARDED, ADMIN_OPEN } access;
};

/* If memory runs out, its body fails. */
struct admin_reply {
    unsigned status;
    struct arena *arena;
    struct http_fields fields;
    struct text body;
};

/* Declares a reply that is released at the end of the block. Its fields are in the arena. */
#define ADMIN_REPLY(name, its_arena) \
    AT_EXIT(admin_reply_release) struct admin_reply name = {.arena = (its_arena)}

static inline void admin_reply_release(struct admin_reply *reply)
{
    text_release(&reply->body);
}

/* Both end the body with a line break. The second is for plain text. */
void admin_reply_write(struct admin_reply *reply, unsigned status, const char *type,
                       const char *body);
void admin_reply_say(struct admin_reply *reply, unsigned status, const char *words);

/* A port's routes: an array of structs of the port's own, each with a `route` as first member. */
struct admin_table {
    const void *entries;
    size_t count, entry_size;
};

#define ADMIN_TABLE(entries) ((struct admin_table){entries, COUNT_OF(entries), sizeof(entries)[0]})

/* Returns the entry for the request's path, or NULL. The caller runs the entry only if
 * `reply->status` is still 0. Otherwise `reply` is the answer to send: a 401, 403 or 405, a 404
 * that lists the routes, or a 503 for a guarded route if `access` is NULL, as it is during
 * shutdown. Unless `name` is NULL, it becomes the decoded text that stood for the route's *. */
const void *admin_dispatch(struct admin_table table, const struct admin_access *access,
                           const struct http_head *request, struct slice *name,
                           struct admin_reply *reply);
