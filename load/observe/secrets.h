/* The credentials that a trace has come to know. A server may send one back anywhere, and a later
 * request may carry it under any name, so they are hidden wherever they turn up. */
#pragma once

#include "base/text.h"
#include "http/fields.h"

enum { SECRETS_KEPT = 256 };

/* The newest replace the oldest. Zeroes are empty. */
struct secrets {
    struct text items[SECRETS_KEPT];
    size_t added;
};

/* Copies the value, unless it is so short that it would be found everywhere. */
void secrets_add(struct secrets *secrets, struct slice value);
void secrets_release(struct secrets *secrets);

enum excerpt_kind { EXCERPT_WHOLE, EXCERPT_CUT };

/* Adds `text` with each secret replaced, also where it is percent-encoded or escaped for JSON. If
 * the text was cut, so may a secret at its end have been. A NUL becomes \x00. */
void secrets_hide(const struct secrets *secrets, struct text *into, struct slice text,
                  enum excerpt_kind kind);

/* Adds a header's value. Of a credential it keeps what helps in debugging: the scheme, the names of
 * cookies and their attributes. The parts that it hides become secrets. */
void secrets_hide_header(struct secrets *secrets, struct text *into,
                         const struct http_field *header);
