/* The script of an HTTP op: templates that make its requests, and `verify` and captures that look
 * into its responses. It is compiled once, and only read while a run lasts. Nothing here parks. */
#pragma once

#include "load/http/message.h"
#include "load/template/user_state.h"

struct script;

/* The request points only into `arena` and the workload. Its fields may be added to, and it must
 * last until its response is inspected. Returns 0 or -ENOMEM; or, with a `*detail` as in detail.h,
 * -ENODATA if a capture is missing and -EINVAL if a value cannot go where it should. */
MUST_CHECK int script_render(const struct script *script, struct user_state *user,
                             struct arena *arena, struct http_request *request,
                             const char **detail);

/* Zeroes are a response that passed. */
struct inspection {
    enum error_kind cause;
    bool has_bad_status; /* one of 400 or more, which `verify` does not allow */
    const char *detail;  /* with a cause; see detail.h */
    const char *check;   /* the part of `verify` that failed; lasts as long as the workload */
    const struct measurement *measurements; /* as in a sample */
    unsigned measurement_count;
};

/* Verifies a response, and takes its captures and cookies. With no script, only its status counts,
 * and that of gRPC. */
struct inspection script_inspect(const struct script *script, struct user_state *user,
                                 const struct http_response *response);
