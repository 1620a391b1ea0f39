/* WebSockets. A tunnel begins when its request has ended, and so has no deadline. */
#pragma once

struct exchange;

/* For an exchange that has a `tunnel`. Parks until both directions have ended. */
void tunnel_run(struct exchange *exchange);
