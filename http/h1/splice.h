/* Relays a large body between two HTTP/1 channels by net/splice.h: all that is left of one of known
 * length, or a run of large chunks. */
#pragma once

#include "http/channel.h"
#include "net/splice.h"

struct h1_splice {
    struct splice splice;
    struct h1 *reader, *writer;
    uint64_t remaining;  /* of the body, or of the present chunk */
    size_t framing_size; /* how much of that is not data */
};

/* For any two channels. False unless it can be done, and pays. Otherwise the caller reads and
 * writes in turn while anything is `remaining`, and closes. After a failure neither channel can go
 * on with the body. */
MUST_CHECK bool h1_splice_open(struct h1_splice *splice, struct http_channel *from,
                               struct http_channel *to);
void h1_splice_close(struct h1_splice *splice);

/* As http_read_body and http_write_body, but a size of 0 only means that no data came yet. */
MUST_CHECK ssize_t h1_splice_read(struct h1_splice *splice, uint64_t until_ns);
MUST_CHECK int h1_splice_write(struct h1_splice *splice);

/* Whether the next `size` bytes of the body can go from a file straight to the socket. */
bool h1_can_send_file(struct http_channel *to, uint64_t size);

/* As socket_send_file. */
MUST_CHECK ssize_t h1_send_file(struct http_channel *to, int fd, uint64_t offset, size_t size);
