/* Undoes a body's Content-Encoding: gzip, deflate, br and zstd. Nothing here parks. */
#pragma once

#include "base/text.h"
#include "http/fields.h"

/* Replaces `*body` by what it decodes to, in the empty `storage`; one with no coding stays where it
 * is. Returns 0, or with a sentence in `problem`: -ENOTSUP for an unknown coding, -EBADMSG for a
 * corrupt body, -EFBIG for one that decodes to more than `limit_mib`, or -ENOMEM. */
MUST_CHECK int content_decode(const struct http_fields *fields, size_t limit_mib,
                              struct slice *body, struct text *storage, struct problem *problem);
