/* The last descriptors under the process's limit are kept for the work that is needed most. The
 * kernel hands out the lowest free number, so a descriptor's number says how full the table is, and
 * nothing has to be counted. The limit is read each time, as prlimit(1) can change it. */
#pragma once

#include <stdbool.h>

enum descriptor_use {
    /* Leaves an eighth of the limit, up to 512, so that accepted clients can reach upstreams. */
    DESCRIPTOR_TO_ACCEPT,
    /* Leaves a sixteenth, up to 8, for the admin port, reloads and logs. */
    DESCRIPTOR_TO_CONNECT,
};

/* Whether `fd` is low enough to be kept for that use. */
bool descriptor_is_for(int fd, enum descriptor_use use);

/* Whether the next descriptor to be opened may be used so. `open_fd` is any open descriptor. */
bool descriptors_remain_for(int open_fd, enum descriptor_use use);
