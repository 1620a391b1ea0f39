/* Undoes a body's Content-Encoding: gzip, deflate, br and zstd. Nothing here parks, but a sink may.
 * Each error comes with a sentence in `problem`: -ENOTSUP for an unknown coding, -EBADMSG for a
 * corrupt body, -EFBIG for one that decodes to more than the limit, or -ENOMEM. */
#pragma once

#include "base/text.h"
#include "http/fields.h"

/* Is given what has been decoded, which lasts for the call and may be empty. It is called after
 * each bounded amount of work. Anything but 0 ends the decoding. */
typedef int content_sink(void *context, struct slice piece);

/* Decodes a body piece by piece. Start with the first three members, and zeroes. */
struct content_decoder {
    content_sink *sink;
    void *context;
    size_t limit_mib;           /* 0 for none */
    struct coding_stage *first; /* the coding that was applied last; NULL if there is none */
};

MUST_CHECK int content_decoder_open(struct content_decoder *decoder,
                                    const struct http_fields *fields, struct problem *problem);

/* Passes on all that the input so far decodes to. Returns 0, an error, or what the sink has
 * returned, which leaves `problem` alone. */
MUST_CHECK int content_decoder_add(struct content_decoder *decoder, struct slice input,
                                   struct problem *problem);

/* Fails if the body was cut short. */
MUST_CHECK int content_decoder_end(const struct content_decoder *decoder, struct problem *problem);

void content_decoder_release(struct content_decoder *decoder);

/* Replaces a whole `*body` by what it decodes to, in the empty `storage`; one with no coding stays
 * where it is. */
MUST_CHECK int content_decode(const struct http_fields *fields, size_t limit_mib,
                              struct slice *body, struct text *storage, struct problem *problem);
