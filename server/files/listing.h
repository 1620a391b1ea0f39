/* A page that lists a folder. It shows only what a client could fetch. */
#pragma once

#include "server/files/root.h"
#include "server/request/exchange.h"

/* May park. `path` is that of a folder, with a slash at its end. */
MUST_CHECK int listing_respond(struct exchange *exchange, const struct file_root *root,
                               struct slice path);
