/* Text from users and servers, made fit to be shown. */
#pragma once

#include "base/strings/utf8.h"
#include "base/text.h"

static inline bool is_control_character(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0);
}

/* Each byte that is no part of a valid UTF-8 character becomes U+FFFD. */
void text_add_utf8(struct text *into, struct slice bytes);

/* The same, and control characters become \xNN, so that none can steer a terminal. */
void text_add_printable(struct text *into, struct slice bytes);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
