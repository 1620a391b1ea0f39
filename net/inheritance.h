/* Listening sockets that were open before this process began: from systemd's socket activation, or
 * from the weft that it takes over from. All of this is for the start. */
#pragma once

#include "net/address.h"

/* Holds the descriptor to report readiness on, and then those of the sockets, with commas. */
#define HANDOVER_VARIABLE "WEFT_HANDOVER"

/* Finds them, and takes their variables out of the environment. */
void inheritance_open(void);

/* The first socket that listens there, which becomes the caller's; or -ENOENT. `type` is
 * SOCK_STREAM or SOCK_DGRAM. */
int inheritance_take(const struct address *address, int type);

/* Whether an earlier weft made this Unix socket, and did not just pass on a service manager's. */
bool inheritance_was_made_by_weft(int fd);

/* Closes the sockets that nobody took. */
void inheritance_close(void);

/* Tells an earlier weft, if there is one, that it can stop. */
void inheritance_confirm(void);
