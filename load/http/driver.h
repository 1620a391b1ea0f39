/* The driver of HTTP ops. Its scripts are `struct script`, its requests `struct http_request`, and
 * its targets `struct http_target`. */
#pragma once

#include "load/model/driver.h"

extern const struct driver http_driver;

struct http_channel;
struct http_fields;
struct http_head;

/* For a protocol that is carried in HTTP requests, and reads their answers in its own way. */
struct http_overlay {
    /* Adds to a copy of the head's fields, just before it is written, if the attempt has a limit.
     */
    int (*add_deadline)(struct http_fields *fields, struct arena *arena, uint64_t until_ns);

    /* Reads all that follows the head, traces it and fills in the rest of the sample. Parks.
     * Returns 0 or the channel's error. */
    int (*read_body)(const struct load_attempt *attempt, struct http_channel *channel,
                     const struct http_head *head, uint64_t began_ns, struct sample *sample);
};

/* As http_driver.attempt; `attempt->request` is a struct http_request, which the caller traces. */
MUST_CHECK int http_attempt_with(const struct http_overlay *overlay,
                                 const struct load_attempt *attempt, struct sample *sample);
