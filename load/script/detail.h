/* Writes the detail of a failed or skipped op: one short line, with credentials removed, that may
 * go into a shared result. A user holds one detail at a time; it lasts until the next is ended or
 * the user's state is released. */
#pragma once

#include "load/request/message.h"
#include "load/template/user_state.h"

struct detail {
    struct text text; /* for weft's own words */
    struct user_state *user;
    const struct http_request *request;
};

/* `request` is the one that was sent, whose credentials a server may echo; or NULL. */
struct detail detail_begin(struct user_state *user, const struct http_request *request);

/* Adds the start of a value in quotes, without any credentials that can be told: by `name`, which
 * is that of its header or its JSON Pointer; by their form; or by being the workload's own. */
void detail_add_value(struct detail *detail, struct slice name, struct slice value);

/* Adds the start of a name that a user chose. */
void detail_add_name(struct text *into, struct slice name);

/* Hands the text over to the stanza. */
const char *detail_end(struct detail *detail);
