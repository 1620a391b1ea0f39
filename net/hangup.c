#include "net/hangup.h"

#include <poll.h>

#define WATCH_AFTER_NS (10 * MILLISECOND)

/* A poll reports a reset whatever it asks for. */
static short awaited_events(const struct hangup_watch *watch)
{
    return watch->rule == HANGUP_ON_FIN ? POLLRDHUP : 0;
}

static void handle_events(struct hangup_watch *watch, int events)
{
    if (events > 0 && (events & (POLLERR | POLLHUP | awaited_events(watch))))
        scope_cancel(watch->scope, CANCEL_PEER_LEFT);
}

static void polled(struct io_op *op)
{
    handle_events(CONTAINER_OF(op, struct hangup_watch, poll), op->result);
}

static void start_watching(struct long_wait_hook *hook)
{
    struct hangup_watch *watch = CONTAINER_OF(hook, struct hangup_watch, hook);
    io_start_poll(&watch->poll, watch->fd, (unsigned)awaited_events(watch));
}

void hangup_watch_begin(struct hangup_watch *watch, const struct stream *stream,
                        enum hangup_rule rule)
{
    *watch = (struct hangup_watch){
        .hook = {WATCH_AFTER_NS, start_watching},
        .poll.completed = polled,
        .scope = scope_current(),
        .fd = stream->socket->fd,
        .rule = rule,
    };
    strand_set_long_wait_hook(&watch->hook);
}

void hangup_watch_end(struct hangup_watch *watch)
{
    strand_set_long_wait_hook(NULL);
    watch->poll.completed = NULL;
    io_abort(&watch->poll);
}

void hangup_watch_look(struct hangup_watch *watch)
{
    struct pollfd look = {.fd = watch->fd, .events = awaited_events(watch)};
    if (poll(&look, 1, 0) > 0)
        handle_events(watch, look.revents);
}
