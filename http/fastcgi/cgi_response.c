#include "http/fastcgi/cgi.h"

#include "base/strings/token.h"

static int refuse(const char **cause, const char *text)
{
    *cause = text;
    return -ERROR_MALFORMED;
}

static bool has_controls(struct slice value)
{
    for (size_t i = 0; i < value.size; i++) {
        unsigned char byte = (unsigned char)value.data[i];
        if ((byte < ' ' && byte != '\t') || byte == 0x7f)
            return true;
    }
    return false;
}

/* A script has only one head, so it cannot be an interim one. */
static bool parse_status(struct slice value, struct http_head *response)
{
    struct slice digits = slice_split(&value, ' ');
    uint64_t status;
    if (digits.size != 3 || !slice_to_number(digits, &status) || status < 200)
        return false;
    response->status = (unsigned)status;
    response->reason = slice_trim(value);
    return true;
}

/* The records frame the body, so lengths that make no sense can simply be left out. */
static void find_length(struct http_head *response)
{
    uint32_t index = 0;
    for (struct slice value;
         (value = http_fields_next(&response->fields, SLICE("Content-Length"), &index)).data;) {
        uint64_t length;
        response->has_length = slice_to_number(value, &length) && length <= INT64_MAX &&
                               (!response->has_length || length == response->length);
        response->length = response->has_length ? length : 0;
        if (!response->has_length)
            return;
    }
}

static int parse_line(struct slice line, struct arena *arena, struct http_head *response,
                      const char **cause)
{
    struct slice rest = line, name = slice_split(&rest, ':');
    bool has_colon = name.size < line.size;
    /* PHP passes on header("Name : value") as it is written. A blank at the start is a fold. */
    name = slice_trim(name);
    if (!has_colon || name.data != line.data || !is_token(name))
        return refuse(cause, "The script's head has a line that is no header");
    struct slice value = rest.size > 0 ? slice_trim(rest) : SLICE("");
    if (has_controls(value))
        return refuse(cause, "A header of the script's has a control character");
    if (slice_equals_ignoring_case(name, SLICE("Status")))
        return response->status || parse_status(value, response)
                   ? 0
                   : refuse(cause, "The script's Status is not a final status");
    if (response->fields.count == HTTP_FIELD_LIMIT) {
        *cause = "More than 4096 fields";
        return -ERROR_HEAD_TOO_LARGE;
    }
    return http_fields_add(&response->fields, arena, name, value);
}

int cgi_parse_response(struct slice lines, struct arena *arena, struct http_head *response,
                       const char **cause)
{
    *response = (struct http_head){0};
    for (struct slice line; (line = slice_chop(slice_split(&lines, '\n'), '\r')).size > 0;)
        TRY(parse_line(line, arena, response, cause));
    if (!response->status)
        response->status = http_fields_find(&response->fields, SLICE("Location")).data ? 302 : 200;
    find_length(response);
    http_fields_remove(&response->fields, HTTP_CODEC_NAMES);
    return 0;
}
