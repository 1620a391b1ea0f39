/* The waits of a lingering close. The kernel answers input to a closed socket with a reset, and
 * drops the output that it still holds. So the socket stays open for as long as that could matter.
 *
 * Both calls park. They are for a socket that discards its input and has ended its output, and both
 * end early when the peer's input does, or at a cancel. */
#pragma once

#include "net/socket.h"

/* Until the peer has acknowledged everything, or has taken nothing for the write timeout. */
void linger_until_delivered(struct socket *socket);

/* Until the peer stops sending, for a limited time. A peer whose send fails may never read its
 * response. */
void linger_until_quiet(struct socket *socket);
