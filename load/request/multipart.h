/* Renders a multipart/form-data body (RFC 7578). Nothing here parks. */
#pragma once

#include "load/request/body.h"
#include "load/template/template.h"

struct multipart_part {
    const struct template *head;  /* its headers, and the empty line */
    const struct template *value; /* either this... */
    const struct body_file *file; /* ...or this */
};

struct multipart {
    ARRAY_OF(struct multipart_part) parts;
    uint64_t fingerprint; /* of its files */
};

/* For set-up. There must be room in `parts`. */
void multipart_add(struct multipart *multipart, struct multipart_part part);

/* Makes the body, and gives `fields` an array of its own with the Content-Type that goes with it. A
 * multipart type that is there already is kept. Returns as template_render does. */
MUST_CHECK int multipart_render(const struct multipart *multipart, const struct user_state *user,
                                struct arena *arena, struct http_fields *fields,
                                const struct body **body);
