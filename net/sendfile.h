/* Sends a part of a file to a cleartext socket without copying it. The system calls are made
 * directly, as the ring would hand them to kernel threads. */
#pragma once

#include "net/socket.h"

/* Sends the socket's backlog, and then as much of the part as the kernel takes. The part must be in
 * the page cache, or the worker waits for the disk. Returns the count; 0 after it has parked until
 * the socket had room, which may have taken long; -ENODATA if the file ends at `offset`; or a
 * failure of stream_drain. */
MUST_CHECK ssize_t socket_send_file(struct socket *socket, int fd, uint64_t offset, size_t size);
