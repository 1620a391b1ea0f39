#include "load/replay/log_line.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/strings/percent.h"
#include "base/strings/token.h"
#include "http/message.h"
#include "load/replay/log_time.h"

#include <yyjson.h>

enum { LEAST_STATUS = 100, MOST_STATUS = 599, LONGEST_REQUEST_S = 7 * 24 * 3600 };

static void set_host(struct log_line *line, struct slice host)
{
    if (host.size > 0 && http_authority_is_valid(host))
        line->host = host;
}

static void set_status(struct log_line *line, uint64_t status)
{
    line->status = status >= LEAST_STATUS && status <= MOST_STATUS ? (unsigned)status : 0;
}

/* What follows the authority of an http or https URL. Empty for any other text. */
static struct slice take_origin(struct log_line *line, struct slice url, struct arena *arena)
{
    struct slice scheme = slice_split(&url, ':');
    if (!slice_starts_with(url, SLICE("//")) ||
        !(slice_equals_ignoring_case(scheme, SLICE("http")) ||
          slice_equals_ignoring_case(scheme, SLICE("https"))))
        return (struct slice){0};
    url = slice_after(url, strlen("//"));
    size_t size = 0;
    while (size < url.size && url.data[size] != '/' && url.data[size] != '?')
        size++;
    set_host(line, slice_first(url, size));
    url = slice_after(url, size);
    if (!slice_starts_with(url, SLICE("/")))
        must((void *)(url = ARENA_JOIN(arena, SLICE("/"), url)).data);
    return url;
}

static void set_request(struct log_line *line, struct slice method, struct slice target,
                        struct arena *arena)
{
    if (!is_token(method) || target.size == 0)
        return;
    line->method = method;
    line->target = *target.data == '/' ? target : take_origin(line, target, arena);
    if (percent_encode(&line->target, PERCENT_TARGET, arena) < 0)
        must(NULL);
}

static struct slice string_of(yyjson_val *value)
{
    return yyjson_is_str(value) ? (struct slice){yyjson_get_str(value), yyjson_get_len(value)}
                                : (struct slice){0};
}

static const char *read_members(yyjson_val *root, struct arena *arena, struct log_line *line)
{
    yyjson_val *method = yyjson_obj_get(root, "method"), *target = yyjson_obj_get(root, "target");
    struct slice time = string_of(yyjson_obj_get(root, "time"));
    if (!method || !target)
        return "the JSON lacks \"method\" or \"target\", which weft's own log has";
    if (!log_time_take(&time, &line->time_ns, &line->has_only_seconds) || time.size > 0)
        return "\"time\" is not a time such as 2030-01-31T12:00:00.000Z";
    double duration_ms = yyjson_get_num(yyjson_obj_get(root, "duration_ms"));
    if (duration_ms > 0 && duration_ms < LONGEST_REQUEST_S * 1e3)
        line->duration_ns = (uint64_t)(duration_ms * MILLISECOND);
    set_status(line, yyjson_get_uint(yyjson_obj_get(root, "status")));
    set_host(line, string_of(yyjson_obj_get(root, "host")));
    line->route = string_of(yyjson_obj_get(root, "route"));
    set_request(line, string_of(method), string_of(target), arena);
    return NULL;
}

/* The strings are decoded in a copy of the line, and so outlast the document. */
static const char *parse_json(struct slice text, struct arena *arena, struct log_line *line)
{
    char *copy = must(arena_allocate(arena, text.size + YYJSON_PADDING_SIZE));
    memset(slice_put(copy, text), 0, YYJSON_PADDING_SIZE);
    yyjson_doc *document = yyjson_read_opts(
        copy, text.size, YYJSON_READ_INSITU | YYJSON_READ_ALLOW_INVALID_UNICODE, NULL, NULL);
    if (!document)
        return "it is not one whole JSON object";
    const char *fault = read_members(yyjson_doc_get_root(document), arena, line);
    yyjson_doc_free(document);
    return fault;
}

/* Takes what stands before the closing quote, and the quote. */
static bool take_quoted(struct slice *rest, struct slice *quoted)
{
    for (size_t i = 0; i < rest->size; i += rest->data[i] == '\\' ? 2 : 1) {
        if (rest->data[i] == '"') {
            *quoted = slice_first(*rest, i);
            *rest = slice_after(*rest, i + 1);
            return true;
        }
    }
    return false;
}

/* nginx writes \xHH. Apache also has the short escapes of C. */
static struct slice unescape(struct slice text, struct arena *arena)
{
    static const char letters[] = "\"\\bnrtv", meanings[] = "\"\\\b\n\r\t\v";
    if (!memchr(text.data, '\\', text.size))
        return text;
    char *start = must(arena_allocate(arena, text.size)), *into = start;
    for (const char *at = text.data, *end = at + text.size; at < end; at++) {
        const char *letter = *at == '\\' && end - at > 1 && at[1] ? strchr(letters, at[1]) : NULL;
        if (letter) {
            *into++ = meanings[letter - letters];
            at++;
        } else if (*at == '\\' && end - at > 3 && at[1] == 'x' && ascii_hex_value(at[2]) >= 0 &&
                   ascii_hex_value(at[3]) >= 0) {
            *into++ = (char)(16 * ascii_hex_value(at[2]) + ascii_hex_value(at[3]));
            at += 3;
        } else {
            *into++ = *at;
        }
    }
    return (struct slice){start, (size_t)(into - start)};
}

/* A target may hold spaces, and HTTP/0.9 has no version after it. */
static void read_request_line(struct log_line *line, struct slice rest, struct arena *arena)
{
    struct slice method = slice_split(&rest, ' ');
    const char *space = rest.size ? memrchr(rest.data, ' ', rest.size) : NULL;
    size_t size = space ? (size_t)(space - rest.data) : rest.size;
    if (!space || slice_starts_with(slice_after(rest, size), SLICE(" HTTP/")))
        set_request(line, method, unescape(slice_trim(slice_first(rest, size)), arena), arena);
}

/* Apache's vhost_combined has host:port before the three fields that all formats have. */
static void read_virtual_host(struct log_line *line, struct slice before)
{
    struct slice port = slice_split(&before, ' '), host = slice_split(&port, ':');
    uint64_t number;
    slice_split(&before, ' ');
    slice_split(&before, ' ');
    if (before.size > 0 && slice_to_number(port, &number))
        set_host(line, host);
}

static bool take_seconds(struct slice *rest, uint64_t *duration_ns)
{
    struct slice fraction = slice_split(rest, ' '), whole = slice_split(&fraction, '.');
    uint64_t seconds, thousandths;
    if (!slice_to_number(whole, &seconds) || seconds > LONGEST_REQUEST_S || fraction.size != 3 ||
        !slice_to_number(fraction, &thousandths))
        return false;
    *duration_ns = seconds * SECOND + thousandths * MILLISECOND;
    return true;
}

/* weft's combined format ends with the duration, the upstream's time, the attempts and the error.
 * What other servers put there could mean anything. */
static void read_duration(struct log_line *line, struct slice rest)
{
    const char *quote = rest.size ? memrchr(rest.data, '"', rest.size) : NULL;
    rest = slice_trim(slice_after(rest, quote ? (size_t)(quote + 1 - rest.data) : rest.size));
    uint64_t duration_ns, upstream_ns, attempts;
    if (take_seconds(&rest, &duration_ns) && take_seconds(&rest, &upstream_ns) &&
        slice_to_number(slice_split(&rest, ' '), &attempts) && slice_split(&rest, ' ').size > 0 &&
        rest.size == 0)
        line->duration_ns = duration_ns;
}

/* Brackets may come earlier too: in a user's name, or in what syslog puts before a line. */
static bool take_through_time(struct slice *rest, struct log_line *line)
{
    for (slice_split(rest, '['); rest->size > 0; slice_split(rest, '['))
        if (log_time_take(rest, &line->time_ns, &line->has_only_seconds) &&
            slice_starts_with(*rest, SLICE("]")))
            return true;
    return false;
}

static const char *parse_common(struct slice text, struct arena *arena, struct log_line *line)
{
    struct slice rest = text, request;
    if (!take_through_time(&rest, line))
        return "it is not JSON, and has no time such as [31/Jan/2030:12:00:00 +0000]";
    slice_split(&rest, '"');
    if (!take_quoted(&rest, &request))
        return "no request in double quotes follows the time";
    rest = slice_trim(rest);
    struct slice digits = slice_first(rest, 3), after = slice_after(rest, 3);
    uint64_t status = 0;
    if (!slice_starts_with(rest, SLICE("- ")) &&
        (digits.size < 3 || !slice_to_number(digits, &status) ||
         (after.size > 0 && *after.data != ' ' && *after.data != '\t')))
        return "no status follows the request";
    set_status(line, status);
    read_virtual_host(line, slice_split(&text, '['));
    read_request_line(line, request, arena);
    read_duration(line, after);
    return NULL;
}

const char *log_line_parse(struct slice text, struct arena *arena, struct log_line *line)
{
    *line = (struct log_line){0};
    return (slice_starts_with(text, SLICE("{")) ? parse_json : parse_common)(text, arena, line);
}
