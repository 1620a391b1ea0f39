/* Header and trailer fields, in their order and with their spelling. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* The headers in which a proxy describes its client. */
#define HTTP_NAMES_FROM_PROXIES(NAME)            \
    NAME(FORWARDED, "Forwarded")                 \
    NAME(FORWARDED_FOR, "X-Forwarded-For")       \
    NAME(FORWARDED_HOST, "X-Forwarded-Host")     \
    NAME(FORWARDED_PROTO, "X-Forwarded-Proto")   \
    NAME(URL_SCHEME, "X-Url-Scheme")             \
    NAME(FRONT_END_HTTPS, "Front-End-Https")     \
    NAME(REAL_IP, "X-Real-IP")                   \
    NAME(CLIENT_CERT, "Client-Cert")             \
    NAME(CLIENT_CERT_CHAIN, "Client-Cert-Chain") \
    NAME(CLIENT_SUBJECT, "X-Client-Cert-Subject")

/* The names that weft acts on. */
#define HTTP_NAMES(NAME)                                     \
    NAME(HOST, "Host")                                       \
    NAME(CONNECTION, "Connection")                           \
    NAME(KEEP_ALIVE, "Keep-Alive")                           \
    NAME(PROXY_CONNECTION, "Proxy-Connection")               \
    NAME(TE, "TE")                                           \
    NAME(TRANSFER_ENCODING, "Transfer-Encoding")             \
    NAME(UPGRADE, "Upgrade")                                 \
    NAME(CONTENT_LENGTH, "Content-Length")                   \
    NAME(CONTENT_TYPE, "Content-Type")                       \
    NAME(COOKIE, "Cookie")                                   \
    NAME(DATE, "Date")                                       \
    NAME(EXPECT, "Expect")                                   \
    NAME(AUTHORIZATION, "Authorization")                     \
    NAME(PROXY_AUTHORIZATION, "Proxy-Authorization")         \
    NAME(WWW_AUTHENTICATE, "WWW-Authenticate")               \
    NAME(MAX_FORWARDS, "Max-Forwards")                       \
    NAME(VIA, "Via")                                         \
    NAME(PROXY, "Proxy")                                     \
    NAME(SERVER, "Server")                                   \
    NAME(SERVER_TIMING, "Server-Timing")                     \
    NAME(PROXY_STATUS, "Proxy-Status")                       \
    NAME(REQUEST_ID, "X-Request-Id")                         \
    HTTP_NAMES_FROM_PROXIES(NAME)                            \
    NAME(TIMEOUT_MS, "X-Timeout-Ms")                         \
    NAME(ENVOY_TIMEOUT_MS, "x-envoy-expected-rq-timeout-ms") \
    NAME(GRPC_TIMEOUT, "grpc-timeout")

#define HTTP_NAME_CONSTANT(constant, spelling) HTTP_##constant,
enum http_name {
    HTTP_OTHER,
    /* One of HTTP_NAMES_FROM_PROXIES with other punctuation, such as X_Real_IP. A CGI-style server
     * cannot tell the two apart, so a client could use it to forge the real one. */
    HTTP_LOOKALIKE,
    /* Any X-Forwarded-* that has no constant, as X-Forwarded-Prefix. */
    HTTP_FORWARDED_OTHER,
    HTTP_NAMES(HTTP_NAME_CONSTANT) HTTP_NAME_COUNT
};

#define HTTP_BIT(name) (UINT64_C(1) << (name))

#define HTTP_OR_BIT(constant, spelling) | HTTP_BIT(HTTP_##constant)
#define HTTP_PROXY_NAMES (HTTP_BIT(HTTP_FORWARDED_OTHER) HTTP_NAMES_FROM_PROXIES(HTTP_OR_BIT))

/* The hop-by-hop and framing headers, which a codec handles itself. A head never holds these among
 * its fields. */
#define HTTP_CODEC_NAMES                                                                      \
    (HTTP_BIT(HTTP_HOST) | HTTP_BIT(HTTP_CONNECTION) | HTTP_BIT(HTTP_KEEP_ALIVE) |            \
     HTTP_BIT(HTTP_PROXY_CONNECTION) | HTTP_BIT(HTTP_TE) | HTTP_BIT(HTTP_TRANSFER_ENCODING) | \
     HTTP_BIT(HTTP_UPGRADE) | HTTP_BIT(HTTP_CONTENT_LENGTH))

/* The names that are allowed in trailers. weft checks the others only in a head, so a peer must not
 * be able to send them after the body. */
#define HTTP_TRAILER_NAMES                                                               \
    (HTTP_BIT(HTTP_OTHER) | HTTP_BIT(HTTP_SERVER_TIMING) | HTTP_BIT(HTTP_PROXY_STATUS) | \
     HTTP_BIT(HTTP_REQUEST_ID))

enum http_name http_name_of(struct slice name);

struct http_field {
    struct slice name, value;
    enum http_name known;
    bool is_secret; /* its sender kept it out of HPACK's table, as every later hop must */
};

static inline struct http_field http_field_of(struct slice name, struct slice value)
{
    return (struct http_field){name, value, .known = http_name_of(name)};
}

/* Zeroes are no fields. The array is in an arena; the text is wherever the caller keeps it. */
struct http_fields {
    struct http_field *items;
    uint32_t count, capacity;
    uint64_t present; /* an HTTP_BIT for each known name among them */
};

static inline bool http_fields_has(const struct http_fields *fields, enum http_name name)
{
    return fields->present & HTTP_BIT(name);
}

/* For http_fields_append. */
MUST_CHECK int http_fields_grow(struct http_fields *fields, struct arena *arena);

/* These return 0 or -ENOMEM. They do not check the text: it must be fit for a field. */
MUST_CHECK static inline int http_fields_append(struct http_fields *fields, struct arena *arena,
                                                struct http_field field)
{
    if (fields->count >= fields->capacity)
        TRY(http_fields_grow(fields, arena));
    /* A copy of the whole would go through the stack, and stall on the stores that put it there. */
    struct http_field *item = &fields->items[fields->count++];
    item->name = field.name;
    item->value = field.value;
    item->known = field.known;
    item->is_secret = field.is_secret;
    fields->present |= HTTP_BIT(field.known);
    return 0;
}

MUST_CHECK int http_fields_add(struct http_fields *fields, struct arena *arena, struct slice name,
                               struct slice value);

/* Gives `copy` an array of its own in `arena`, so that changing it leaves `original` alone. The
 * text is not copied. The two may be the same list. */
MUST_CHECK int http_fields_copy(struct http_fields *copy, const struct http_fields *original,
                                struct arena *arena);

/* Replaces all the fields of that name. */
MUST_CHECK int http_fields_set(struct http_fields *fields, struct arena *arena, enum http_name name,
                               struct slice value);

/* The value of the first with that name. Its data is NULL if there is none. */
struct slice http_fields_get(const struct http_fields *fields, enum http_name name);
struct slice http_fields_find(const struct http_fields *fields, struct slice name);

/* For all the values of a name: the next one from `*index` on, which starts as 0 and is moved past
 * it. Its data is NULL when there are no more. */
struct slice http_fields_next(const struct http_fields *fields, struct slice name, uint32_t *index);

/* `names` is a union of HTTP_BITs. */
void http_fields_remove(struct http_fields *fields, uint64_t names);
void http_fields_remove_named(struct http_fields *fields, struct slice name);

/* Also with any other punctuation: to a CGI-style server, Remote_User is Remote-User. */
void http_fields_remove_alike(struct http_fields *fields, struct slice name);

/* Whether a comma-separated value has that member, in any case. */
bool http_list_has(struct slice list, struct slice member);
