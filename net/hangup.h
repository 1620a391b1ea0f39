/* Cancels a scope, with CANCEL_PEER_LEFT, when a socket's peer leaves while nobody is reading it.
 * The watch begins only once one of the strand's waits has lasted, so quick work pays nothing. */
#pragma once

#include "net/socket.h"

enum hangup_rule { HANGUP_ON_FIN, HANGUP_ON_RESET };

struct hangup_watch {
    struct long_wait_hook hook;
    struct io_op poll;
    struct scope *scope;
    int fd;
    enum hangup_rule rule;
};

/* Watches on behalf of the current scope, until the end of the block. One watch a strand. */
#define HANGUP_WATCH(variable, stream, rule)                \
    AT_EXIT(hangup_watch_end) struct hangup_watch variable; \
    hangup_watch_begin(&(variable), stream, rule)

void hangup_watch_begin(struct hangup_watch *watch, const struct stream *stream,
                        enum hangup_rule rule);

/* May park, briefly. */
void hangup_watch_end(struct hangup_watch *watch);

/* Checks at once, with a system call. For long work that never waits. */
void hangup_watch_look(struct hangup_watch *watch);
