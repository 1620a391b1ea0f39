#include "http/client/pipeline.h"

#include <stdlib.h>

struct pipe {
    struct http_connection connection;
    struct queue calls; /* those that may yet be answered */
    unsigned users;     /* and those that may not */
};

static struct pipelined_call *call_of(struct http_channel *channel)
{
    return CONTAINER_OF(channel, struct pipelined_call, h1.channel);
}

static struct pipelined_call *call_at(struct pipe *pipe, struct queue_link *link)
{
    return link == &pipe->calls.ends ? NULL : CONTAINER_OF(link, struct pipelined_call, link);
}

static struct pipelined_call *ahead_of(const struct pipelined_call *call)
{
    return call_at(call->pipe, call->link.previous);
}

static struct pipelined_call *behind(const struct pipelined_call *call)
{
    return call_at(call->pipe, call->link.next);
}

static void wake_next(const struct pipelined_call *call)
{
    if (behind(call))
        condition_broadcast(&behind(call)->turn);
}

static int check_queued(struct pipelined_call *call)
{
    if (call->error)
        call->h1.channel.cause = "A request ahead in the pipeline ended the connection";
    return call->error;
}

static int pass_on_writing(struct pipelined_call *call)
{
    call->written = call->h1.channel.write_ended;
    if (call->written && !call->error)
        wake_next(call);
    return 0;
}

static int write_head(struct http_channel *channel, const struct http_head *head)
{
    struct pipelined_call *call = call_of(channel);
    while (!call->error && ahead_of(call) && !ahead_of(call)->written)
        TRY(condition_wait(&call->turn, "turn to write", NEVER));
    TRY(check_queued(call));
    TRY(h1_write_head(channel, head));
    return pass_on_writing(call);
}

static int write_end(struct http_channel *channel, const struct http_fields *trailers)
{
    TRY(h1_write_end(channel, trailers));
    return pass_on_writing(call_of(channel));
}

static int read_head(struct http_channel *channel, struct http_head *head, uint64_t until_ns)
{
    struct pipelined_call *call = call_of(channel);
    while (!call->error && ahead_of(call))
        TRY(condition_wait(&call->turn, "turn to read", until_ns));
    TRY(check_queued(call));
    TRY(h1_read_head(channel, head, until_ns));
    call->is_last = head->closes;
    return 0;
}

static const struct http_codec codec = {
    .read_head = read_head,
    .read_body = h1_read_body,
    .write_head = write_head,
    .write_body = h1_write_body,
    .write_end = write_end,
    .drain = h1_drain,
    .set_write_timeout = h1_set_write_timeout,
};

static int connect_pipe(struct pipeline *pipeline, const struct http_endpoint *endpoint,
                        uint64_t until_ns, struct http_connect_report *report)
{
    struct http_connect_options options = {.until_ns = until_ns, .version = HTTP_1_1};
    struct pipe *pipe = malloc(sizeof *pipe);
    if (!pipe)
        return -ENOMEM;
    queue_init(&pipe->calls);
    pipe->users = 0;
    int result = http_connect(&pipe->connection, endpoint, &options, report);
    if (result < 0)
        free(pipe);
    else
        pipeline->pipe = pipe;
    return result;
}

static void destroy(struct pipe *pipe)
{
    stream_close(pipe->connection.stream, STREAM_DROP);
    free(pipe);
}

void pipeline_disconnect(struct pipeline *pipeline)
{
    if (pipeline->pipe)
        destroy(pipeline->pipe);
    pipeline->pipe = NULL;
}

/* Whether the server has closed, or sent something, with no request to answer. */
static bool is_stale(const struct pipe *pipe)
{
    struct stream *stream = pipe->connection.stream;
    return pipe->users == 0 && (!stream_release_buffers(stream) ||
                                (stream_is_settled(stream) && stream_has_unexpected_input(stream)));
}

int pipeline_open(struct pipeline *pipeline, struct pipelined_call *call,
                  const struct http_endpoint *endpoint, struct arena *arena, uint64_t until_ns,
                  struct http_connect_report *report)
{
    if (pipeline->pipe && is_stale(pipeline->pipe))
        pipeline_disconnect(pipeline);
    *call = (struct pipelined_call){.reused = pipeline->pipe};
    if (!pipeline->pipe)
        TRY(connect_pipe(pipeline, endpoint, until_ns, report));
    call->pipe = pipeline->pipe;
    call->pipe->users++;
    queue_append(&call->pipe->calls, &call->link);
    h1_init(&call->h1, H1_CLIENT, call->pipe->connection.stream, arena);
    call->h1.channel.codec = &codec;
    return 0;
}

/* RFC 9112 9.6: a server that announces the close processes no later request. */
static void fail_those_behind(const struct pipelined_call *call)
{
    for (struct pipelined_call *next; (next = behind(call));) {
        bool untouched = call->is_last || next->h1.channel.bytes_written == 0;
        next->error = untouched ? -ERROR_GOING_AWAY : -ERROR_CLOSED;
        queue_remove(&next->link);
        condition_broadcast(&next->turn);
    }
}

static void leave_queue(struct pipeline *pipeline, struct pipelined_call *call)
{
    if (call->written && h1_finish(&call->h1)) {
        wake_next(call);
    } else {
        fail_those_behind(call);
        if (pipeline->pipe == call->pipe)
            pipeline->pipe = NULL;
    }
    queue_remove(&call->link);
}

void pipeline_close(struct pipeline *pipeline, struct pipelined_call *call)
{
    struct pipe *pipe = call->pipe;
    bool was_queued = !call->error;
    if (was_queued)
        leave_queue(pipeline, call);
    pipe->users--;
    if (pipe == pipeline->pipe)
        return;
    if (pipe->users == 0)
        destroy(pipe);
    else if (was_queued && queue_is_empty(&pipe->calls))
        shutdown(pipe->connection.socket.fd, SHUT_RDWR); /* a failed call may be stuck in a send */
}
