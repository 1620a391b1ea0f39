/* Relays what is left of a large body of known length between two HTTP/1 channels, by net/splice.h.
 */
#pragma once

#include "http/channel.h"
#include "net/splice.h"

/* For any two channels. False unless it can be done, and pays; otherwise splice_close follows. */
MUST_CHECK bool h1_splice_open(struct splice *splice, struct http_channel *from,
                               struct http_channel *to);

/* In turn, as http_read_body and http_write_body. */
MUST_CHECK ssize_t h1_splice_read(struct splice *splice, struct http_channel *from,
                                  uint64_t until_ns);
MUST_CHECK int h1_splice_write(struct splice *splice, struct http_channel *to);

/* Whether the next `size` bytes of the body can go from a file straight to the socket. */
bool h1_can_send_file(struct http_channel *to, uint64_t size);

/* As socket_send_file. */
MUST_CHECK ssize_t h1_send_file(struct http_channel *to, int fd, uint64_t offset, size_t size);
