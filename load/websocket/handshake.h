/* Opens a WebSocket, on a connection of its own and in HTTP/1.1 whatever the target speaks. */
#pragma once

#include "load/model/driver.h"
#include "load/websocket/script.h"
#include "load/websocket/socket.h"

/* The request with the fields that every handshake adds, but for the key. Returns 0 or -ENOMEM. */
MUST_CHECK int handshake_complete(struct http_head *head, const struct websocket_script *script,
                                  struct arena *arena);

/* Parks. Returns a negative code if there was no answer, with no cause in `sample` yet. Otherwise
 * `sample` says how the server answered, and `*opened` is the caller's, or NULL. */
MUST_CHECK int handshake_perform(const struct load_attempt *attempt, struct sample *sample,
                                 struct websocket **opened);
