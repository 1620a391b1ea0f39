/* The request that the flags of `weft check --explain` describe. */
#pragma once

#include "config/server/commands.h"
#include "http/message.h"

struct sample_request {
    struct http_head head;
    bool secure;
    struct ip peer;
    size_t listener_index;
};

/* Returns 0, or -EINVAL with the reason in `problem`. The request points into `arena` and
 * `options`. */
MUST_CHECK int sample_request_parse(struct sample_request *request,
                                    const struct check_options *options,
                                    const struct server_config *config, struct arena *arena,
                                    struct problem *problem);
