/* The settings that every long-running command has, and their rows for a table of flags. */
#pragma once

#include "config/cli/flags.h"

enum io_backend { IO_BACKEND_AUTO, IO_BACKEND_URING, IO_BACKEND_EPOLL };

extern const char *const io_backend_names[]; /* ends with NULL */

struct admin_address {
    bool enabled;
    struct location location;
};

extern const struct value_type value_workers; /* unsigned: 1 to MAX_WORKERS, or 0 for auto */
extern const struct value_type value_admin;   /* struct admin_address: an address, or off */
extern const struct value_type value_io;      /* enum io_backend */

/* The flag wins over WEFT_WORKERS. If flag_given says that neither was there, a file may decide.
 * More members may follow, such as `.letter = 't'`. */
#define WORKERS_FLAG(options, member, ...)                                           \
    FLAG("workers", "N|auto", &value_workers, options, member,                       \
         "Worker threads; auto, the default, is one for each CPU that weft may use", \
         .environment = "WEFT_WORKERS", __VA_ARGS__)

/* `address` is the default, or NULL. */
#define ADMIN_FLAG(options, member, address)                 \
    FLAG("admin", "ADDR|off", &value_admin, options, member, \
         "Where to serve /metrics and the health checks", .fallback = (address))

#define IO_FLAG(options, member)                                              \
    FLAG("io", "auto|uring|epoll", &value_io, options, member,                \
         "The I/O back end; auto is io_uring, or epoll where that is denied", \
         .environment = "WEFT_IO", .fallback = "auto")
