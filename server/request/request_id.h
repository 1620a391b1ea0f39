/* The values of X-Request-Id. */
#pragma once

#include "base/slice.h"

enum { REQUEST_ID_SIZE = 32, REQUEST_ID_LIMIT = 200 };

/* Hexadecimal digits that no other request has. They are not secret: one tells the next. */
void request_id_make(char into[static REQUEST_ID_SIZE]);

/* Whether an id that came is fit to pass on: visible ASCII, with no quote or backslash. */
bool request_id_is_sane(struct slice id);
