/* A listening Unix socket, and the file that it leaves behind. For set-up: nothing here parks. */
#pragma once

#include "net/address.h"

#include <sys/types.h>

/* Zeroes are no file. */
struct socket_file {
    struct address address;
    dev_t device;
    ino_t inode;
};

/* Returns a listening descriptor. A `mode` of 0 leaves the permissions to the umask. A socket that
 * nobody listens on is replaced; a live one gives -EADDRINUSE, and any other file -ENOTSOCK. */
MUST_CHECK int socket_file_listen(struct socket_file *file, const char *path, mode_t mode);

/* Takes charge of the file of a socket that was inherited. */
void socket_file_adopt(struct socket_file *file, const char *path);

/* Unless another has taken its place. Call it before closing the descriptor, which keeps the inode
 * from being used again. */
void socket_file_remove(struct socket_file *file);
