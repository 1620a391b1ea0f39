#include "load/import/har.h"

#include "base/memory.h"
#include "base/strings/base64.h"
#include "base/strings/percent.h"
#include "base/strings/span.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>
#include <yyjson.h>

struct har_entry {
    struct recording *recording;
    yyjson_val *root, *request, *response;
    struct problem *problem;
};

/* Its data is NULL unless the member is a string. */
static struct slice text_of(yyjson_val *object, const char *key)
{
    yyjson_val *value = yyjson_obj_get(object, key);
    return yyjson_is_str(value) ? (struct slice){yyjson_get_str(value), yyjson_get_len(value)}
                                : (struct slice){0};
}

static int refuse(const struct har_entry *entry, const char *member, const char *kind)
{
    return problem_set(entry->problem, -EINVAL, "%s is missing, or is not %s", member, kind);
}

static int read_times(const struct har_entry *entry, struct recorded_request *request)
{
    struct slice started = text_of(entry->root, "startedDateTime");
    struct tm fields = {0};
    const char *rest = started.data ? strptime(started.data, "%Y-%m-%dT%H:%M:%S", &fields) : NULL;
    if (!rest)
        return refuse(entry, "startedDateTime", "a time such as 2030-01-31T14:30:00.250Z");
    double seconds = (double)timegm(&fields), unit = 1;
    for (rest += *rest == '.'; isdigit((unsigned char)*rest); rest++)
        seconds += (*rest - '0') * (unit /= 10);
    if (strptime(rest, "%z", &fields))
        seconds -= (double)fields.tm_gmtoff;
    double duration_ms = yyjson_get_num(yyjson_obj_get(entry->root, "time"));
    request->start_ms = seconds * 1000;
    request->end_ms = request->start_ms + MAX(duration_ms, 0);
    return 0;
}

static int read_headers(const struct har_entry *entry, struct recorded_request *request)
{
    yyjson_val *headers = yyjson_obj_get(entry->request, "headers");
    if (headers && !yyjson_is_arr(headers))
        return refuse(entry, "request.headers", "a list");
    yyjson_arr_iter each = yyjson_arr_iter_with(headers);
    for (yyjson_val *header; (header = yyjson_arr_iter_next(&each));) {
        struct slice name = text_of(header, "name"), value = text_of(header, "value");
        if (!name.data || !value.data)
            return refuse(entry, "the name or value of one of request.headers", "text");
        TRY(request_add_header(entry->recording, request, name, value, entry->problem));
    }
    return 0;
}

/* A form may come as its fields alone. */
static struct slice join_params(struct recording *recording, yyjson_val *params)
{
    TEXT(form);
    yyjson_arr_iter each = yyjson_arr_iter_with(params);
    for (yyjson_val *param; (param = yyjson_arr_iter_next(&each));) {
        text_add(&form, slice_first(SLICE("&"), form.size));
        text_add_percent_encoded(&form, text_of(param, "name"), PERCENT_COMPONENT);
        text_add(&form, SLICE("="));
        text_add_percent_encoded(&form, text_of(param, "value"), PERCENT_COMPONENT);
    }
    return recording_keep(recording, text_slice(&form));
}

static struct slice text_of_content(struct recording *recording, yyjson_val *content)
{
    struct slice text = text_of(content, "text");
    if (!is_among(text_of(content, "encoding"), "base64 "))
        return recording_keep(recording, text);
    struct slice bytes;
    char *room = must(arena_array(&recording->arena, text.size + 1, 1));
    return base64_decode(text, BASE64_STANDARD, room, &bytes) ? bytes : SLICE("");
}

static int read_body(const struct har_entry *entry, struct recorded_request *request)
{
    yyjson_val *data = yyjson_obj_get(entry->request, "postData");
    struct slice type = text_of(data, "mimeType");
    struct slice body = text_of_content(entry->recording, data);
    if (!body.size && contains_ignoring_case(type, "x-www-form-urlencoded"))
        body = join_params(entry->recording, yyjson_obj_get(data, "params"));
    if (!body.size)
        return 0;
    request->body.text = body;
    if (!type.size || request_header(request, "Content-Type").data)
        return 0;
    return request_add_header(entry->recording, request, SLICE("Content-Type"), type,
                              entry->problem);
}

static struct slice type_of_response(const struct har_entry *entry)
{
    return text_of(yyjson_obj_get(entry->response, "content"), "mimeType");
}

/* Only Chromium says what it fetched a resource for. */
static enum resource_kind kind_of(const struct har_entry *entry)
{
    static const char *const asset_types[] = {"image/", "font", "audio/",
                                              "video/", "css",  "script"};
    struct slice purpose = text_of(entry->root, "_resourceType"), type = type_of_response(entry);
    if (is_among(purpose, "stylesheet script image font media manifest texttrack "))
        return RESOURCE_ASSET;
    if (is_among(purpose, "xhr fetch "))
        return RESOURCE_OTHER;
    if (is_among(purpose, "document ") || contains_ignoring_case(type, "html"))
        return RESOURCE_PAGE;
    for (size_t i = 0; i < COUNT_OF(asset_types); i++)
        if (contains_ignoring_case(type, asset_types[i]))
            return RESOURCE_ASSET;
    return RESOURCE_OTHER;
}

/* Firefox joins the values of Set-Cookie with line breaks. */
static void read_response(const struct har_entry *entry, struct recorded_request *request)
{
    struct recording *recording = entry->recording;
    struct recorded_response *response = &request->response;
    int status = yyjson_get_int(yyjson_obj_get(entry->response, "status"));
    response->status = status >= 100 && status < 600 ? (unsigned)status : 0;
    yyjson_arr_iter each = yyjson_arr_iter_with(yyjson_obj_get(entry->response, "headers"));
    for (yyjson_val *header; (header = yyjson_arr_iter_next(&each));) {
        const char *name = recording_keep(recording, text_of(header, "name")).data;
        for (struct slice lines = text_of(header, "value"); lines.size;)
            *APPEND(&recording->arena, response->headers) = (struct recorded_header){
                name, {.text = recording_keep(recording, slice_split(&lines, '\n'))}};
    }
    if (request->kind != RESOURCE_ASSET)
        response->body = text_of_content(recording, yyjson_obj_get(entry->response, "content"));
}

static const char *reason_to_omit(const struct har_entry *entry, struct slice url)
{
    struct slice scheme = slice_first(url, span_until(url, ":"));
    yyjson_val *status = yyjson_obj_get(entry->response, "status");
    if (is_among(scheme, "ws wss ") || yyjson_get_int(status) == 101)
        return "for a WebSocket or a tunnel";
    if (!is_among(scheme, "http https "))
        return "whose URL is not http or https";
    if (text_of(entry->root, "_fromCache").size ||
        contains_ignoring_case(text_of(entry->response, "statusText"), "Internal Redirect"))
        return "that the browser answered itself, as from its cache";
    if (contains_ignoring_case(type_of_response(entry), "event-stream"))
        return "for a stream of events";
    return NULL;
}

static int read_entry(const struct har_entry *entry, size_t number)
{
    struct slice url = text_of(entry->request, "url"), method = text_of(entry->request, "method");
    if (!url.data || !method.data)
        return refuse(entry, url.data ? "request.method" : "request.url", "text");
    const char *reason = reason_to_omit(entry, url);
    if (reason) {
        recording_omit(entry->recording, reason);
        return 0;
    }
    struct recorded_request request = {
        .number = number,
        .method = recording_keep(entry->recording, method).data,
        .kind = kind_of(entry),
        .is_multiplexed =
            is_among(text_of(entry->request, "httpVersion"), "h2 h3 HTTP/2 HTTP/2.0 HTTP/3 "),
    };
    TRY(read_times(entry, &request));
    TRY(read_headers(entry, &request));
    TRY(request_set_url(entry->recording, &request, url, entry->problem));
    TRY(read_body(entry, &request));
    read_response(entry, &request);
    request.has_failed = !request.response.status && yyjson_obj_get(entry->response, "status");
    return recording_add(entry->recording, &request, entry->problem);
}

static int read_entries(struct recording *recording, yyjson_val *root, struct problem *problem)
{
    yyjson_val *entries = yyjson_obj_get(yyjson_obj_get(root, "log"), "entries");
    if (!yyjson_is_arr(entries))
        return problem_set(problem, -EINVAL, "this JSON is not a HAR: it has no list log.entries");
    yyjson_arr_iter each = yyjson_arr_iter_with(entries);
    for (yyjson_val *item; (item = yyjson_arr_iter_next(&each));) {
        struct problem why;
        struct har_entry entry = {recording, item, yyjson_obj_get(item, "request"),
                                  yyjson_obj_get(item, "response"), &why};
        if (read_entry(&entry, each.idx) < 0)
            return problem_set(problem, -EINVAL, "log.entries[%zu]: %s", each.idx - 1, why.text);
    }
    return 0;
}

static bool is_surrogate(const char *at, const char *second_digits)
{
    return at[0] == '\\' && at[1] == 'u' && ascii_lower(at[2]) == 'd' && at[3] &&
           strchr(second_digits, ascii_lower(at[3])) && at[4] && at[5];
}

/* JavaScript writes half of a surrogate pair where a body was cut, or was no text. */
static void replace_lone_surrogates(char *json)
{
    for (char *at = json; (at = strchr(at, '\\')) && at[1]; at += 2)
        if (is_surrogate(at, "89ab") && is_surrogate(at + strlen("\\ud800"), "cdef"))
            at += strlen("\\ud800");
        else if (is_surrogate(at, "89abcdef"))
            slice_put(at, SLICE("\\ufffd"));
}

int har_read(struct recording *recording, struct text *json, struct problem *problem)
{
    if (!json->size)
        return 0;
    replace_lone_surrogates(json->data);
    yyjson_read_err error;
    yyjson_doc *document = yyjson_read_opts(json->data, json->size, 0, NULL, &error);
    if (!document) {
        size_t line = 1, column = 1, character;
        yyjson_locate_pos(json->data, json->size, MIN(error.pos, json->size), &line, &column,
                          &character);
        return problem_set(problem, -EINVAL, "line %zu, column %zu: this is not JSON: %s%s", line,
                           column, error.msg,
                           strncmp(json->data, "curl", 4) == 0 ? "; use import curl" : "");
    }
    int result = read_entries(recording, yyjson_doc_get_root(document), problem);
    yyjson_doc_free(document);
    return result;
}
