/* Shows the steps of a WebSocket op, for --dry-run and --trace. */
#pragma once

#include "http/websocket.h"
#include "load/model/observer.h"
#include "load/model/workload.h"

/* The driver's `print`; see load/model/driver.h. */
void websocket_print(const struct op *op, const void *request, const struct workload *workload);

/* These do nothing unless the run is traced. `note` follows the kind of the message. */
void websocket_trace_message(const struct user_state *user, struct observed_message message,
                             enum websocket_opcode kind, const char *note);
void websocket_trace_close(const struct user_state *user, struct observed_message reason,
                           unsigned code);
