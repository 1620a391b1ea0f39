/* Writing HTTP/1. Heads and framing are always made here, never passed on as they came. */
#include "http/h1/h1.h"

#include "http/upgrade.h"

/* More than the fixed words of a first line and the fields that are added here. */
enum { HEAD_OVERHEAD = 256 };

static size_t fields_size(const struct http_fields *fields)
{
    size_t size = 0;
    for (uint32_t i = 0; i < fields->count; i++)
        size += fields->items[i].name.size + fields->items[i].value.size + strlen(": \r\n");
    return size;
}

static char *put_field(char *at, struct slice name, struct slice value)
{
    at = slice_put(at, name);
    at = slice_put(at, SLICE(": "));
    at = slice_put(at, value);
    return slice_put(at, SLICE("\r\n"));
}

static char *put_fields(char *at, const struct http_fields *fields)
{
    for (uint32_t i = 0; i < fields->count; i++)
        at = put_field(at, fields->items[i].name, fields->items[i].value);
    return at;
}

static char *put_length(char *at, uint64_t length)
{
    char digits[DECIMAL_SIZE];
    return put_field(at, SLICE("Content-Length"), slice_from_number(digits, length));
}

/* `options` are those of Connection, which has to name Upgrade. */
static char *put_upgrade(char *at, const struct http_head *head, struct slice options)
{
    return put_field(put_field(at, SLICE("Connection"), options), SLICE("Upgrade"),
                     head->protocols);
}

static char *put_offer(struct h1 *h1, char *at, const struct http_head *head)
{
    h1->offered = head->protocols;
    return put_upgrade(at, head,
                       http_list_has(head->protocols, SLICE("h2c"))
                           ? SLICE("Upgrade, " UPGRADE_H2C_SETTINGS)
                           : SLICE("Upgrade"));
}

/* HTTP/2 can have both a length and trailers. HTTP/1 has to choose before the body. */
static bool prefers_trailers(const struct h1 *h1, const struct http_head *head)
{
    return http_version_has_trailers(head->version) && head->has_body &&
           h1->peer_version != HTTP_1_0 && (head->expects_trailers || h1->asked_trailers);
}

static char *put_framing(struct h1 *h1, char *at, const struct http_head *head)
{
    if (head->has_length && !prefers_trailers(h1, head)) {
        h1->out.framing = head->length > 0 ? H1_LENGTH : H1_NO_BODY;
        h1->out.remaining = head->length;
        return put_length(at, head->length);
    }
    if (!head->has_body)
        return h1->role == H1_SERVER ? put_length(at, 0) : at;
    if (h1->role == H1_SERVER && h1->peer_version == HTTP_1_0) {
        h1->out.framing = H1_UNTIL_CLOSE;
        h1->closes = true;
        return at;
    }
    h1->out.framing = H1_CHUNKED;
    return slice_put(at, SLICE("Transfer-Encoding: chunked\r\n"));
}

static char *put_request(struct h1 *h1, char *at, const struct http_head *head)
{
    at = slice_put(at, head->method);
    *at++ = ' ';
    at = slice_put(at, head->target);
    at = slice_put(at, SLICE(" HTTP/1.1\r\n"));
    at = put_field(at, SLICE("Host"), head->authority);
    at = put_fields(at, &head->fields);
    at = put_framing(h1, at, head);

    h1->answers_head = slice_equals(head->method, SLICE("HEAD"));
    h1->closes |= head->closes;
    if (head->upgrades)
        return put_offer(h1, at, head);
    if (head->accepts_trailers)
        at = slice_put(at, SLICE("TE: trailers\r\nConnection: TE\r\n"));
    return h1->closes ? slice_put(at, SLICE("Connection: close\r\n")) : at;
}

/* A client that is refused, or never told to continue, may or may not send the rest of its body.
 * Then nobody knows where its next request would start. */
static bool abandons_request(const struct h1 *h1, unsigned status)
{
    if (h1->channel.read_ended)
        return false;
    bool rest_is_here =
        h1->in.framing == H1_LENGTH && stream_input(h1->stream).size >= h1->in.remaining;
    return !rest_is_here && (status >= 300 || h1->awaits_continue);
}

static char *put_response(struct h1 *h1, char *at, const struct http_head *head,
                          struct slice reason)
{
    char digits[DECIMAL_SIZE];
    at = slice_put(at, SLICE("HTTP/1.1 "));
    at = slice_put(at, slice_from_number(digits, head->status));
    *at++ = ' ';
    at = slice_put(at, reason);
    at = slice_put(at, SLICE("\r\n"));
    at = put_fields(at, &head->fields);
    if (http_status_is_interim(head->status))
        return at;
    if (head->status == 101) {
        h1_become_tunnel(h1);
        return put_upgrade(at, head, SLICE("Upgrade"));
    }

    if (!h1->answers_head && http_status_allows_body(head->status))
        at = put_framing(h1, at, head);
    else if (head->has_length && head->status != 204)
        at = put_length(at, head->length);

    h1->closes |= head->closes || abandons_request(h1, head->status);
    if (UNLIKELY(head->protocols.size > 0) && h1->peer_version != HTTP_1_0)
        return put_upgrade(at, head, h1->closes ? SLICE("Upgrade, close") : SLICE("Upgrade"));
    if (h1->closes)
        return slice_put(at, SLICE("Connection: close\r\n"));
    return h1->peer_version == HTTP_1_0 ? slice_put(at, SLICE("Connection: keep-alive\r\n")) : at;
}

/* Ends a head or trailers that were put in reserved room. */
static int commit_section(struct h1 *h1, const char *start, char *at)
{
    size_t size = (size_t)(slice_put(at, SLICE("\r\n")) - start);
    stream_commit(h1->stream, size);
    h1->channel.bytes_written += size;
    return stream_await_room(h1->stream);
}

int h1_write_head(struct http_channel *channel, const struct http_head *head)
{
    struct h1 *h1 = h1_of(channel);
    bool is_response = h1->role == H1_SERVER;
    bool is_interim = is_response && http_status_is_interim(head->status);
    if (is_interim && h1->peer_version == HTTP_1_0)
        return 0;
    if (head->status == 100)
        h1->awaits_continue = false;

    struct slice reason =
        is_response && head->reason.size == 0 ? http_status_reason(head->status) : head->reason;
    size_t first_line = head->method.size + head->target.size + head->authority.size + reason.size;
    char *start = stream_reserve(h1->stream, HEAD_OVERHEAD + first_line + head->protocols.size +
                                                 fields_size(&head->fields));
    if (!start)
        return -ENOMEM;
    char *at = is_response ? put_response(h1, start, head, reason) : put_request(h1, start, head);
    channel->write_ended = !is_interim && h1->out.framing == H1_NO_BODY;
    return commit_section(h1, start, at);
}

int h1_begin_chunk(struct h1 *h1, uint64_t size)
{
    char line[sizeof "ffffffffffffffff\r\n"];
    char *end = line + sizeof line, *start = end - 2;
    slice_put(start, SLICE("\r\n"));
    for (; size > 0; size /= 16)
        *--start = "0123456789abcdef"[size % 16];
    h1->channel.bytes_written += (size_t)(end - start);
    return stream_append(h1->stream, (struct slice){start, (size_t)(end - start)});
}

int h1_end_chunk(struct h1 *h1)
{
    h1->channel.bytes_written += strlen("\r\n");
    return stream_append(h1->stream, SLICE("\r\n"));
}

static int write_chunk(struct h1 *h1, struct slice piece)
{
    TRY(h1_begin_chunk(h1, piece.size));
    TRY(stream_write(h1->stream, piece));
    return h1_end_chunk(h1);
}

int h1_write_body(struct http_channel *channel, struct slice piece)
{
    struct h1 *h1 = h1_of(channel);
    if (h1->out.framing == H1_LENGTH) {
        if (piece.size > h1->out.remaining)
            return -EMSGSIZE;
        h1->out.remaining -= piece.size;
    }
    channel->bytes_written += piece.size;
    if (h1->out.framing == H1_LENGTH && h1->out.remaining == 0)
        return stream_write_last(h1->stream, piece);
    return h1->out.framing == H1_CHUNKED ? write_chunk(h1, piece) : stream_write(h1->stream, piece);
}

int h1_write_end(struct http_channel *channel, const struct http_fields *trailers)
{
    struct h1 *h1 = h1_of(channel);
    if (h1->out.remaining > 0)
        return -EMSGSIZE;
    if (h1->out.framing != H1_CHUNKED) {
        channel->write_ended = true;
        return h1->out.framing == H1_TUNNEL ? stream_end_output(h1->stream) : 0;
    }

    static const struct http_fields none;
    if (!trailers)
        trailers = &none;
    char *start = stream_reserve(h1->stream, strlen("0\r\n\r\n") + fields_size(trailers));
    if (!start)
        return -ENOMEM;
    channel->write_ended = true;
    return commit_section(h1, start, put_fields(slice_put(start, SLICE("0\r\n")), trailers));
}
