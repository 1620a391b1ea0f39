#include "http/message.h"

bool http_method_is_idempotent(struct slice method)
{
    static const struct slice methods[] = {SLICE_INIT("GET"),     SLICE_INIT("HEAD"),
                                           SLICE_INIT("PUT"),     SLICE_INIT("DELETE"),
                                           SLICE_INIT("OPTIONS"), SLICE_INIT("TRACE")};
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (slice_equals(method, methods[i]))
            return true;
    return false;
}

struct slice http_status_reason(unsigned status)
{
    static const char *const reasons[] = {
        [100] = "Continue",
        [101] = "Switching Protocols",
        [102] = "Processing",
        [103] = "Early Hints",
        [200] = "OK",
        [201] = "Created",
        [202] = "Accepted",
        [203] = "Non-Authoritative Information",
        [204] = "No Content",
        [205] = "Reset Content",
        [206] = "Partial Content",
        [300] = "Multiple Choices",
        [301] = "Moved Permanently",
        [302] = "Found",
        [303] = "See Other",
        [304] = "Not Modified",
        [307] = "Temporary Redirect",
        [308] = "Permanent Redirect",
        [400] = "Bad Request",
        [401] = "Unauthorized",
        [402] = "Payment Required",
        [403] = "Forbidden",
        [404] = "Not Found",
        [405] = "Method Not Allowed",
        [406] = "Not Acceptable",
        [408] = "Request Timeout",
        [409] = "Conflict",
        [410] = "Gone",
        [411] = "Length Required",
        [412] = "Precondition Failed",
        [413] = "Content Too Large",
        [414] = "URI Too Long",
        [415] = "Unsupported Media Type",
        [416] = "Range Not Satisfiable",
        [417] = "Expectation Failed",
        [421] = "Misdirected Request",
        [422] = "Unprocessable Content",
        [426] = "Upgrade Required",
        [429] = "Too Many Requests",
        [431] = "Request Header Fields Too Large",
        [451] = "Unavailable For Legal Reasons",
        [500] = "Internal Server Error",
        [501] = "Not Implemented",
        [502] = "Bad Gateway",
        [503] = "Service Unavailable",
        [504] = "Gateway Timeout",
        [505] = "HTTP Version Not Supported",
    };
    return slice_of(status < COUNT_OF(reasons) && reasons[status] ? reasons[status] : "");
}

bool http_expects_continue(const struct http_head *request)
{
    return http_fields_has(&request->fields, HTTP_EXPECT) &&
           http_list_has(http_fields_get(&request->fields, HTTP_EXPECT), SLICE("100-continue"));
}

bool http_is_grpc(const struct http_fields *fields)
{
    struct slice type = http_fields_get(fields, HTTP_CONTENT_TYPE);
    struct slice family = SLICE("application/grpc");
    return slice_equals_ignoring_case(slice_first(type, family.size), family) &&
           (type.size == family.size || type.data[family.size] == '+' ||
            type.data[family.size] == ';');
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

/* RFC 3986 3.2.2, without the comma: two Host fields that someone has joined must not pass. */
static bool is_host_byte(char byte)
{
    char lower = ascii_lower(byte);
    return is_digit(byte) || byte == '.' || (lower >= 'a' && lower <= 'z') ||
           (byte && strchr("-_~%!$&'()*+;=", byte));
}

static size_t host_size(struct slice authority)
{
    bool bracketed = authority.size > 0 && authority.data[0] == '[';
    size_t size = bracketed;
    while (size < authority.size &&
           (is_host_byte(authority.data[size]) || (bracketed && authority.data[size] == ':')))
        size++;
    if (!bracketed)
        return size;
    return size < authority.size && authority.data[size] == ']' ? size + 1 : 0;
}

bool http_authority_is_valid(struct slice authority)
{
    size_t size = host_size(authority);
    if (size == 0 || (size < authority.size && authority.data[size] != ':'))
        return false;
    for (size++; size < authority.size; size++)
        if (!is_digit(authority.data[size]))
            return false;
    return true;
}

struct slice http_authority_host(struct slice authority)
{
    return slice_chop(slice_first(authority, host_size(authority)), '.');
}

struct slice http_normal_host(struct slice authority, char *into, size_t capacity)
{
    struct slice host = http_authority_host(authority);
    while (host.size > 0 && host.data[host.size - 1] == '.')
        host.size--;
    host = slice_first(host, capacity);
    for (size_t i = 0; i < host.size; i++)
        into[i] = ascii_lower(host.data[i]);
    return (struct slice){into, host.size};
}

bool http_is_stream(const struct http_fields *fields)
{
    static const struct slice types[] = {SLICE_INIT("text/event-stream"),
                                         SLICE_INIT("application/grpc"),
                                         SLICE_INIT("multipart/x-mixed-replace")};
    struct slice type = http_fields_get(fields, HTTP_CONTENT_TYPE);
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (slice_equals_ignoring_case(slice_first(type, types[i].size), types[i]))
            return true;
    return false;
}
