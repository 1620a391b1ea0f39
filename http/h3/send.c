/* Writing to a stream. A body is copied once, into the stream's queue, and its writer parks while
 * the queue is far enough ahead of what QUIC has sent. */
#include "http/h3/h3.h"
#include "http/multiplex/outgoing.h"

enum {
    /* How far a queue runs ahead: enough for a few batches of datagrams, but little past the peer's
     * window. */
    UNSENT_LIMIT = 128 << 10,
    PAST_WINDOW = 16 << 10,
    /* For all that a connection has not had acknowledged. Beyond it, each stream gets one buffer.
     */
    CONNECTION_BUFFER_LIMIT = (8 << 20) / BUFFER_SMALL,
    BUFFERS_IN_FRAME = 4,
    FIELDS_ON_STACK = 48,
};

/* Fields as nghttp3 takes them. It copies them, and puts their names in lower case. */
struct field_list {
    struct http_outgoing outgoing;
    nghttp3_nv *items;
    size_t count;
    nghttp3_nv storage[FIELDS_ON_STACK];
};

static void list_add(struct http_outgoing *outgoing, const struct http_field *field)
{
    struct field_list *list = CONTAINER_OF(outgoing, struct field_list, outgoing);
    list->items[list->count++] = (nghttp3_nv){
        (const uint8_t *)field->name.data, (const uint8_t *)field->value.data, field->name.size,
        field->value.size, field->is_secret ? NGHTTP3_NV_FLAG_NEVER_INDEX : 0};
}

static int list_init(struct field_list *list, const struct http_fields *fields, struct arena *arena)
{
    size_t capacity = fields->count + HTTP_ADDED_FIELD_LIMIT;
    list->outgoing.add = list_add;
    list->count = 0;
    list->items = capacity <= FIELDS_ON_STACK
                      ? list->storage
                      : arena_allocate(arena, capacity * sizeof *list->items);
    return list->items ? 0 : -ENOMEM;
}

/* Gives nghttp3 the bytes of the next DATA frame. */
static nghttp3_ssize read_data(nghttp3_conn *nghttp3, int64_t id, nghttp3_vec *pieces,
                               size_t capacity, uint32_t *flags, void *session, void *argument)
{
    (void)nghttp3, (void)id, (void)session;
    struct h3_stream *stream = argument;
    struct send_queue *queue = &stream->out.queue;
    size_t count = 0;
    while (queue->untaken > 0 && count < MIN(capacity, BUFFERS_IN_FRAME)) {
        struct slice bytes = send_queue_take(queue);
        pieces[count++] = (nghttp3_vec){(uint8_t *)bytes.data, bytes.size};
        stream->out.framed += bytes.size;
    }
    if (queue->untaken > 0 || !stream->channel.write_ended)
        return count > 0 ? (nghttp3_ssize)count : NGHTTP3_ERR_WOULDBLOCK;
    *flags |= NGHTTP3_DATA_FLAG_EOF;
    if (stream->out.has_trailers)
        *flags |= NGHTTP3_DATA_FLAG_NO_END_STREAM;
    return (nghttp3_ssize)count;
}

static const nghttp3_data_reader body_reader = {read_data};

static int on_acknowledged(nghttp3_conn *nghttp3, int64_t id, uint64_t size, void *context,
                           void *argument)
{
    (void)nghttp3, (void)id;
    struct h3_session *session = context;
    struct h3_stream *stream = argument;
    session->buffer_count -= stream->out.queue.buffer_count;
    send_queue_acknowledge(&stream->out.queue, size);
    session->buffer_count += stream->out.queue.buffer_count;
    stream->out.progress_ns = fiber_now();
    condition_broadcast(&stream->out.changed);
    return 0;
}

void h3_set_send_callbacks(nghttp3_callbacks *callbacks)
{
    callbacks->acked_stream_data = on_acknowledged;
}

static int submit_request(struct h3_stream *stream, const struct http_head *head,
                          struct field_list *list)
{
    http_outgoing_add_request(&list->outgoing, head, SLICE("https"));
    stream->channel.write_ended = !head->has_body;
    return nghttp3_conn_submit_request(stream->session->nghttp3, stream->id, list->items,
                                       list->count, head->has_body ? &body_reader : NULL, stream);
}

static int submit_response(struct h3_stream *stream, const struct http_head *head,
                           struct field_list *list)
{
    nghttp3_conn *nghttp3 = stream->session->nghttp3;
    http_outgoing_add_response(&list->outgoing, head);
    if (http_status_is_interim(head->status))
        return nghttp3_conn_submit_info(nghttp3, stream->id, list->items, list->count);

    bool has_body =
        head->has_body && !stream->in.is_head_request && http_status_allows_body(head->status);
    stream->channel.write_ended = !has_body;
    return nghttp3_conn_submit_response(nghttp3, stream->id, list->items, list->count,
                                        has_body ? &body_reader : NULL);
}

static int check_open(const struct h3_stream *stream)
{
    return stream->in.error || stream->out.stopped || stream->closed ? -EPIPE : 0;
}

int h3_write_head(struct http_channel *channel, const struct http_head *head)
{
    struct h3_stream *stream = h3_stream_of(channel);
    struct h3_session *session = stream->session;
    struct field_list list;
    TRY(check_open(stream));
    TRY(list_init(&list, &head->fields, channel->arena));
    quic_send_soon(session->connection);
    int result = session->is_server ? submit_response(stream, head, &list)
                                    : submit_request(stream, head, &list);
    if (result == NGHTTP3_ERR_CONN_CLOSING)
        return -ERROR_GOING_AWAY;
    return result < 0 ? -ENOMEM : 0;
}

static int resume(struct h3_stream *stream)
{
    quic_send_soon(stream->session->connection);
    return nghttp3_conn_resume_stream(stream->session->nghttp3, stream->id) < 0 ? -ENOMEM : 0;
}

static size_t unsent_size(const struct h3_stream *stream)
{
    return stream->out.queue.untaken + stream->out.framed;
}

static uint64_t window_of(const struct h3_stream *stream)
{
    return ngtcp2_conn_get_max_stream_data_left(stream->session->transport, stream->id);
}

/* How much of a piece of that size the queue takes now. It takes no crumbs of a large one. */
static size_t room_for(const struct h3_stream *stream, size_t size)
{
    size_t unsent = unsent_size(stream), limit = PAST_WINDOW;
    if (stream->session->buffer_count >= CONNECTION_BUFFER_LIMIT)
        return stream->out.queue.buffer_count == 0 ? MIN(size, BUFFER_SMALL) : 0;
    if (unsent + size > limit)
        limit = MIN(UNSENT_LIMIT, PAST_WINDOW + window_of(stream));
    if (unsent + size <= limit)
        return size;
    return unsent <= limit / 2 ? limit - unsent : 0;
}

/* A stream whose window is open waits only for its turn, as long as the connection moves. */
static uint64_t last_progress_ns(const struct h3_stream *stream)
{
    return window_of(stream) > 0 ? MAX(stream->session->progress_ns, stream->out.progress_ns)
                                 : stream->out.progress_ns;
}

static int await_progress(struct h3_stream *stream)
{
    TRY(check_open(stream));
    int result;
    uint64_t since_ns = fiber_now();
    while ((result = condition_wait(&stream->out.changed, "stream window",
                                    clock_after(since_ns, stream->out.timeout_ns))) == -ETIME &&
           last_progress_ns(stream) > since_ns)
        since_ns = last_progress_ns(stream);
    if (result == -ETIME)
        stream->out.timeout_ns = 0;
    return result;
}

/* Unless the client asks otherwise, nghttp3 sends responses one after the other. A long one would
 * then hold up all that were asked for later. */
static void share_connection(struct h3_stream *stream)
{
    nghttp3_conn *nghttp3 = stream->session->nghttp3;
    nghttp3_pri priority;
    stream->has_priority = true;
    if (nghttp3_conn_get_stream_priority(nghttp3, &priority, stream->id) < 0)
        return;
    priority.inc = 1;
    nghttp3_conn_set_server_stream_priority(nghttp3, stream->id, &priority);
}

static int enqueue(struct h3_stream *stream, struct slice bytes)
{
    struct h3_session *session = stream->session;
    session->buffer_count -= stream->out.queue.buffer_count;
    int result = send_queue_append(&stream->out.queue, bytes);
    session->buffer_count += stream->out.queue.buffer_count;
    if (stream->out.queue.buffer_count > 1 && session->is_server && !stream->has_priority)
        share_connection(stream);
    return result < 0 ? result : resume(stream);
}

int h3_write_body(struct http_channel *channel, struct slice piece)
{
    struct h3_stream *stream = h3_stream_of(channel);
    while (piece.size > 0) {
        TRY(check_open(stream));
        size_t size = room_for(stream, piece.size);
        TRY(size > 0 ? enqueue(stream, slice_first(piece, size)) : await_progress(stream));
        piece = slice_after(piece, size);
    }
    return 0;
}

static int submit_trailers(struct h3_stream *stream, const struct http_fields *trailers)
{
    struct field_list list;
    TRY(list_init(&list, trailers, stream->channel.arena));
    http_outgoing_add_fields(&list.outgoing, trailers);
    stream->out.has_trailers = nghttp3_conn_submit_trailers(stream->session->nghttp3, stream->id,
                                                            list.items, list.count) == 0;
    return stream->out.has_trailers ? 0 : -ENOMEM;
}

int h3_write_end(struct http_channel *channel, const struct http_fields *trailers)
{
    struct h3_stream *stream = h3_stream_of(channel);
    TRY(check_open(stream));
    if (trailers && trailers->count > 0)
        TRY(submit_trailers(stream, trailers));
    channel->write_ended = true;
    return resume(stream);
}

int h3_drain(struct http_channel *channel)
{
    struct h3_stream *stream = h3_stream_of(channel);
    while (channel->write_ended ? !stream->out.sent : unsent_size(stream) > 0)
        TRY(await_progress(stream));
    return 0;
}
