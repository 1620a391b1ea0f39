#include "metrics/label_text.h"

#include "base/strings/utf8.h"

void label_text_add(struct text *text, struct slice value, enum label_quoting quoting)
{
    while (value.size) {
        char first = value.data[0];
        size_t size = utf8_decode(value, &(uint32_t){0});
        if (!size)
            text_format(text, "%sx%02x", quoting == LABEL_QUOTED ? "\\\\" : "\\",
                        (unsigned char)first);
        else if (quoting == LABEL_QUOTED && (first == '\\' || first == '"' || first == '\n'))
            text_format(text, "\\%c", first == '\n' ? 'n' : first);
        else
            text_add(text, slice_first(value, size));
        value = slice_after(value, MAX(size, 1));
    }
}
