#include "load/template/escape.h"

#include "base/strings/html.h"
#include "base/strings/json_text.h"
#include "base/strings/percent.h"

#include <errno.h>

bool is_absolute_url(struct slice text)
{
    return text.size && *text.data != '/' &&
           (slice_equals_ignoring_case(slice_first(text, strlen("http://")), SLICE("http://")) ||
            slice_equals_ignoring_case(slice_first(text, strlen("https://")), SLICE("https://")));
}

static bool fits_in_header(struct slice value)
{
    for (size_t i = 0; i < value.size; i++) {
        unsigned char byte = (unsigned char)value.data[i];
        if ((byte < ' ' && byte != '\t') || byte == 0x7f)
            return false;
    }
    return true;
}

int escape(enum escaping escaping, struct arena *arena, struct slice *value)
{
    switch (escaping) {
    case ESCAPE_URL:
    case ESCAPE_FORM:
        return percent_encode(value, PERCENT_COMPONENT, arena);
    case ESCAPE_TARGET:
        return percent_encode(value, PERCENT_TARGET, arena);
    case ESCAPE_JSON:
        return json_text_escape(value, arena);
    case ESCAPE_XML:
        return html_escape(value, arena);
    case ESCAPE_HEADER:
        return fits_in_header(*value) ? 0 : -EINVAL;
    default:
        return 0;
    }
}
