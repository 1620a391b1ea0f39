#include "load/util/printable.h"

enum controls { CONTROLS_KEPT, CONTROLS_ESCAPED };

static void add(struct text *into, struct slice bytes, enum controls controls)
{
    text_add(into, SLICE(""));
    while (bytes.size > 0) {
        uint32_t code;
        size_t size = utf8_decode(bytes, &code);
        if (size == 0)
            text_add(into, SLICE("\xef\xbf\xbd"));
        else if (controls == CONTROLS_ESCAPED && is_control_character(code))
            text_format(into, "\\x%02x", code);
        else
            text_add(into, slice_first(bytes, size));
        bytes = slice_after(bytes, MAX(size, 1));
    }
}

void text_add_utf8(struct text *into, struct slice bytes)
{
    add(into, bytes, CONTROLS_KEPT);
}

void text_add_printable(struct text *into, struct slice bytes)
{
    add(into, bytes, CONTROLS_ESCAPED);
}
