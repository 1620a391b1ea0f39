/* The HTTP/3 of a listener: its UDP sockets, and a receiver for each. All but
 * quic_listener_open are for the listener's strand, and none parks. */
#pragma once

#include "base/error.h"

struct listener;
struct listener_binding;

#ifdef WEFT_HTTP3

/* Sets `listener->quic`, with the sockets of `predecessor` if that is given and has any. The TCP
 * sockets must be open. It may block. */
MUST_CHECK int quic_listener_open(struct listener *listener, const struct listener *predecessor,
                                  struct problem *problem);

/* The rest is for a listener that has `quic`. */

/* Turns HTTP/3 on or off, as the binding that is about to be current says, and gives that binding
 * its Alt-Svc. Once off, the sockets stay open to refuse clients, and to be turned on again without
 * the right to bind. */
MUST_CHECK int quic_listener_follow(struct listener *listener, struct listener_binding *binding);

/* Once the listener drains. Its connections go on until the listener's work is cancelled. */
void quic_listener_drain(struct listener *listener);

/* Call this regularly during the drain. After the last HTTP/3 connection it closes the sockets, so
 * that whoever wants them next does not wait for connections over TCP. */
void quic_listener_leave_if_idle(struct listener *listener);

/* Calls `visit` for each descriptor that a new binary must inherit, in order. */
void quic_listener_visit_sockets(const struct listener *listener,
                                 void (*visit)(void *context, int fd), void *context);

void quic_listener_close(struct listener *listener);

#else

/* The configuration refuses `http3`, so nothing calls these. */
#define quic_listener_open(listener, predecessor, problem) \
    ((void)(predecessor), (void)(problem), -ENOSYS)
#define quic_listener_follow(listener, binding) ((void)(binding), -ENOSYS)
#define quic_listener_drain(listener) ((void)0)
#define quic_listener_leave_if_idle(listener) ((void)0)
#define quic_listener_visit_sockets(listener, visit, context) ((void)(visit))
#define quic_listener_close(listener) ((void)0)

#endif
