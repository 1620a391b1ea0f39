/* The exit statuses of every command. */
#pragma once

enum exit_status {
    EXIT_STATUS_OK = 0,
    EXIT_STATUS_FAILED = 1,
    EXIT_STATUS_USAGE = 2,
    EXIT_STATUS_TRIPPED = 3, /* a threshold, or a stop condition that fails */
    EXIT_STATUS_INTERRUPTED = 130,
};
