/* Writes a part of a file as a part of a response's body. A worker never waits for the disk. */
#pragma once

#include "server/request/exchange.h"

/* A regular file, which any number of responses may share. */
struct open_file {
    int fd;
    uint64_t size; /* these two as they were when it was opened */
    struct timespec modified;
    _Atomic uint64_t start_cached_until_ns; /* private; 0 at first */
};

enum file_change { FILE_UNCHANGED, FILE_GROWN, FILE_REWRITTEN };

/* What has happened to it since it was opened. This never waits for the disk. */
enum file_change open_file_change(const struct open_file *file);

/* May park. It copies nothing if the client has cleartext HTTP/1 and the body has no writer. A file
 * that is rewritten meanwhile or cannot be read fails the exchange, so that the client sees a body
 * cut short, and not a mix of two versions. */
MUST_CHECK int exchange_write_file(struct exchange *exchange, struct open_file *file,
                                   uint64_t offset, uint64_t size);

/* Fails the exchange with `file_error`, unless `error` is from a cancel or a deadline. */
int exchange_fail_on_file(struct exchange *exchange, int error);
