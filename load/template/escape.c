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

static int quote_for_json(struct slice *value, struct arena *arena)
{
    TRY(json_text_escape(value, arena));
    *value = ARENA_JOIN(arena, SLICE("\""), *value, SLICE("\""));
    return value->data ? 0 : -ENOMEM;
}

static int escape_part_name(struct slice *name, struct arena *arena)
{
    char *start = arena_allocate(arena, strlen("%22") * name->size), *end = start;
    if (!start)
        return -ENOMEM;
    for (const char *at = name->data; at < name->data + name->size; at++)
        end = slice_put(end, *at == '"'    ? SLICE("%22")
                             : *at == '\r' ? SLICE("%0D")
                             : *at == '\n' ? SLICE("%0A")
                                           : (struct slice){at, 1});
    *name = (struct slice){start, (size_t)(end - start)};
    return 0;
}

int escape(enum escaping escaping, struct arena *arena, struct slice *value)
{
    switch (escaping) {
    case ESCAPE_URL:
    case ESCAPE_FORM:
    case ESCAPE_FORM_FIELD:
        return percent_encode(value, PERCENT_COMPONENT, arena);
    case ESCAPE_TARGET:
        return percent_encode(value, PERCENT_TARGET, arena);
    case ESCAPE_JSON:
        return json_text_escape(value, arena);
    case ESCAPE_JSON_VALUE:
        return quote_for_json(value, arena);
    case ESCAPE_PART_NAME:
        return escape_part_name(value, arena);
    case ESCAPE_XML:
        return html_escape(value, arena);
    case ESCAPE_HEADER:
        return fits_in_header(*value) ? 0 : -EINVAL;
    default:
        return 0;
    }
}
