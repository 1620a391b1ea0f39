#include "http/multiplex/incoming.h"

/* Past the limit a head is dropped and refused. Far past it, the connection is. */
enum { FLOOD_SIZE = 4 * HTTP_HEAD_LIMIT, HEAD_COUNT_LIMIT = 300, PIECE_LIMIT = 128 << 10 };

int http_incoming_begin_section(struct http_incoming *in, enum http_version version)
{
    in->section_size = 0;
    if (in->in_body)
        return 0;
    if (++in->heads > HEAD_COUNT_LIMIT)
        return -ERROR_MALFORMED;

    struct http_incoming_head *head = arena_allocate(in->channel->arena, sizeof *head);
    if (!head)
        return -ENOMEM;
    *head = (struct http_incoming_head){.head.version = version};
    *(in->first ? &in->last->next : &in->first) = head;
    in->last = head;
    return 0;
}

static void take_pseudo_field(struct http_head *head, struct slice name, struct slice value)
{
    uint64_t status;
    if (slice_equals(name, SLICE(":path")))
        head->target = value;
    else if (slice_equals(name, SLICE(":method")))
        head->method = value;
    else if (slice_equals(name, SLICE(":authority")))
        head->authority = value;
    else if (slice_equals(name, SLICE(":protocol")))
        head->protocols = value;
    else if (slice_equals(name, SLICE(":status")) && slice_to_number(value, &status))
        head->status = (unsigned)status;
}

static int take_field(struct http_incoming *in, struct http_head *head,
                      const struct http_field *field)
{
    switch (field->known) {
    case HTTP_HOST:
        if (!in->is_request)
            return 0;
        if (head->authority.data && !slice_equals_ignoring_case(head->authority, field->value))
            return -ERROR_MALFORMED;
        head->authority = field->value;
        return 0;
    case HTTP_CONTENT_LENGTH:
        head->has_length = slice_to_number(field->value, &head->length);
        return 0;
    case HTTP_TE:
        head->accepts_trailers = true;
        return 0;
    default:
        head->expects_trailers |= slice_equals(field->name, SLICE("trailer"));
        return http_fields_append(&head->fields, in->channel->arena, *field);
    }
}

static int store(struct http_incoming *in, struct slice name, struct slice value, bool is_secret)
{
    struct arena *arena = in->channel->arena;
    struct slice both = ARENA_JOIN(arena, name, value);
    if (!both.data)
        return -ENOMEM;
    struct http_field field = http_field_of(slice_first(both, name.size),
                                            (struct slice){both.data + name.size, value.size});
    field.is_secret = is_secret;
    if (in->in_body)
        return HTTP_BIT(field.known) & HTTP_TRAILER_NAMES
                   ? http_fields_append(&in->channel->trailers, arena, field)
                   : 0;
    if (name.data[0] != ':')
        return take_field(in, &in->last->head, &field);
    take_pseudo_field(&in->last->head, field.name, field.value);
    return 0;
}

/* A target that takes most of the room is the cause, wherever the room ran out. */
static void refuse_size(struct http_incoming_head *head, struct slice name, size_t value_size)
{
    size_t target_size = slice_equals(name, SLICE(":path")) ? value_size : head->head.target.size;
    if (target_size > HTTP_HEAD_LIMIT / 2)
        head->error = -ENAMETOOLONG;
    else if (!head->error)
        head->error = -ERROR_HEAD_TOO_LARGE;
}

int http_incoming_add_field(struct http_incoming *in, struct slice name, struct slice value,
                            bool is_secret)
{
    /* Counted as HTTP/1 would write it. */
    in->section_size += name.size + value.size + strlen(": \r\n");
    const struct http_fields *fields =
        in->in_body ? &in->channel->trailers : &in->last->head.fields;
    if (in->section_size <= HTTP_HEAD_LIMIT && fields->count < HTTP_FIELD_LIMIT)
        return store(in, name, value, is_secret);
    if (in->section_size > FLOOD_SIZE)
        return -EMSGSIZE;
    if (in->in_body)
        return -ERROR_HEAD_TOO_LARGE;
    refuse_size(in->last, name, value.size);
    return 0;
}

bool http_incoming_end_section(struct http_incoming *in)
{
    condition_broadcast(&in->changed);
    if (in->in_body)
        return false;
    in->last->whole = true;
    in->in_body = in->is_request || !http_status_is_interim(in->last->head.status);
    return true;
}

int http_incoming_add_bytes(struct http_incoming *in, struct slice bytes)
{
    condition_broadcast(&in->changed);
    return buffer_append(&in->waiting, bytes);
}

static int refuse(struct http_incoming *in, int error, const char *cause)
{
    in->channel->cause = cause;
    return error;
}

/* RFC 9113 8.2.3: an application expects one Cookie field. An empty crumb is left out: at the end,
 * it would leave a space there, for which an HTTP/2 server must refuse the request. */
static int join_cookies(struct http_fields *fields, struct arena *arena)
{
    size_t size = 0, crumbs = 0;
    bool is_secret = false;
    for (uint32_t i = 0; i < fields->count; i++) {
        if (fields->items[i].known == HTTP_COOKIE) {
            size += fields->items[i].value.size + strlen("; ");
            crumbs++;
            is_secret |= fields->items[i].is_secret;
        }
    }
    if (crumbs < 2)
        return 0;
    char *joined = arena_allocate(arena, size), *end = joined;
    if (!joined)
        return -ENOMEM;
    for (uint32_t i = 0; i < fields->count; i++) {
        const struct http_field *crumb = &fields->items[i];
        if (crumb->known == HTTP_COOKIE && crumb->value.size > 0)
            end = slice_put(end > joined ? slice_put(end, SLICE("; ")) : end, crumb->value);
    }
    TRY(http_fields_set(fields, arena, HTTP_COOKIE,
                        (struct slice){joined, (size_t)(end - joined)}));
    fields->items[fields->count - 1].is_secret = is_secret;
    return 0;
}

static bool usually_has_body(struct slice method)
{
    return slice_equals(method, SLICE("POST")) || slice_equals(method, SLICE("PUT")) ||
           slice_equals(method, SLICE("PATCH"));
}

static int interpret_request(struct http_incoming *in, struct http_head *head)
{
    if (slice_equals(head->method, SLICE("CONNECT")) && head->protocols.size == 0)
        return refuse(in, -ENOTSUP, "CONNECT is for forward proxies");
    bool asterisk =
        slice_equals(head->target, SLICE("*")) && slice_equals(head->method, SLICE("OPTIONS"));
    if (!asterisk && (!slice_starts_with(head->target, SLICE("/")) ||
                      memchr(head->target.data, '#', head->target.size)))
        return refuse(in, -ERROR_MALFORMED, "The target is not a path");
    if (!http_authority_is_valid(head->authority))
        return refuse(in, -ERROR_MALFORMED, "The authority is invalid");
    /* HTTP/1 servers may insist on a length. */
    if (!head->has_body && usually_has_body(head->method))
        http_head_set_length(head, 0);
    return http_fields_has(&head->fields, HTTP_COOKIE)
               ? join_cookies(&head->fields, in->channel->arena)
               : 0;
}

static bool is_exhausted(const struct http_incoming *in)
{
    return in->ended && buffer_size(in->reading) == 0 && buffer_size(in->waiting) == 0;
}

int http_incoming_read_head(struct http_incoming *in, struct http_head *head, uint64_t until_ns)
{
    struct http_channel *channel = in->channel;
    while (!in->first || !in->first->whole) {
        TRY(in->error);
        TRY(condition_wait(&in->changed, "stream head", until_ns));
    }
    const struct http_incoming_head *first = in->first;
    in->first = first->next;
    *head = first->head;
    if (in->is_request)
        in->is_head_request = slice_equals(head->method, SLICE("HEAD"));
    TRY(first->error);
    if (!in->is_request && (head->status < 100 || head->status > 599))
        return refuse(in, -ERROR_MALFORMED, "The status is not between 100 and 599");
    if (!in->is_request && http_status_is_interim(head->status))
        return 0;

    head->expects_trailers |= channel->trailers.count > 0;
    head->has_body = !is_exhausted(in) || channel->trailers.count > 0;
    channel->read_ended = !head->has_body;
    return in->is_request ? interpret_request(in, head) : 0;
}

/* A reader seems to keep up until the kernel's buffers are full, and a window cannot be taken back.
 * So most of the allowance is only for streams that have passed on more than those buffers hold. */
static size_t allowance_for(const struct http_incoming *in)
{
    return MIN(HTTP_WINDOW_ALLOWANCE, MAX(HTTP_WINDOW_ALLOWANCE / 8, in->consumed));
}

size_t http_incoming_widen(struct http_incoming *in, size_t *granted)
{
    size_t growth = MAX(2 * in->window, HTTP_STREAM_WINDOW) - in->window;
    if (in->consumed - in->widened_at < in->window || in->window >= HTTP_LARGEST_WINDOW ||
        *granted + growth > allowance_for(in))
        return 0;
    *granted += growth;
    in->window += growth;
    in->widened_at = in->consumed;
    return growth;
}

size_t http_incoming_acknowledge(struct http_incoming *in)
{
    size_t size = in->ended || in->error ? 0 : in->unacknowledged;
    in->consumed += size;
    in->unacknowledged = 0;
    return size;
}

ssize_t http_incoming_read_body(struct http_incoming *in, struct slice *piece, uint64_t until_ns)
{
    if (buffer_size(in->reading) == 0) {
        buffer_give(&in->reading);
        while (buffer_size(in->waiting) == 0 && !in->ended) {
            TRY(in->error == -ERROR_CLOSED ? -ERROR_TRUNCATED : in->error);
            TRY(condition_wait(&in->changed, "stream data", until_ns));
        }
        TRY(buffer_move(&in->reading, &in->waiting));
    }
    *piece = slice_first(buffer_slice(in->reading), PIECE_LIMIT);
    if (piece->size > 0)
        in->reading->start += (uint32_t)piece->size;
    in->unacknowledged = piece->size;
    in->channel->read_ended = is_exhausted(in);
    return (ssize_t)piece->size;
}

void http_incoming_release(struct http_incoming *in)
{
    buffer_give(&in->reading);
    buffer_give(&in->waiting);
}
