/* What the admin port of `weft load` answers, apart from how requests arrive. It may park. */
#pragma once

#include "base/text.h"
#include "http/admin_access.h"
#include "load/controls.h"

/* The caller zeroes all but the arena, and releases the body. */
struct admin_reply {
    unsigned status;
    struct arena *arena;
    struct http_fields fields;
    struct text body;
};

void admin_reply_to(struct admin_reply *reply, const struct http_head *request, struct slice body,
                    const struct admin_access *access, struct lane *lane);

/* A line of plain text. */
void admin_reply_say(struct admin_reply *reply, unsigned status, const char *words);
