/* The script of a WebSocket op, and its request. */
#pragma once

#include "http/websocket.h"
#include "load/script/script_internal.h"

struct websocket_script {
    /* The op's `let`, and the request of its handshake. `verify`, captures and measures look into
     * the expected message if there is one, and otherwise into the answer to the handshake. */
    struct script script;
    const char *socket_name; /* NULL unless the workload gives one */

    bool connects, reuses;
    struct slice protocols; /* as the header lists them; or empty */
    bool keeps_messages;    /* some op expects on this socket */

    const struct template *message; /* NULL unless it sends */
    enum websocket_opcode kind;
    bool is_base64;

    const struct script *filter; /* what the expected message passes; NULL unless it expects */
    unsigned close_code;         /* 0 unless it closes */
};

struct websocket_request {
    struct http_request handshake; /* only if it connects; without the key */
    struct slice message;
};

static inline const struct websocket_script *websocket_script_of(const struct op *op)
{
    return op->script;
}
