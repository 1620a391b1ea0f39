/* The script of an op: templates that make its requests, and `verify` and captures that look
 * into its responses. It is compiled once, and only read while a run lasts. Nothing here parks. */
#pragma once

#include "load/model/sample.h"
#include "load/request/message.h"
#include "load/template/user_state.h"

struct script;

/* The request points only into `arena` and the workload. Its fields may be added to, and it must
 * last until its response is inspected. Returns 0 or -ENOMEM; or, with a `*detail` as in detail.h,
 * -ENODATA if a capture is missing and -EINVAL if a value cannot go where it should. */
MUST_CHECK int script_render(const struct script *script, struct user_state *user,
                             struct arena *arena, struct http_request *request,
                             const char **detail);

/* The first half of that, for an op that sends no request: looks for the captures that it needs,
 * and sets the names of `let`. */
MUST_CHECK int script_prepare(const struct script *script, struct user_state *user,
                              struct arena *arena, const char **detail);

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

static inline void sample_set_inspection(struct sample *sample, struct inspection inspection)
{
    sample->has_bad_status = inspection.has_bad_status;
    sample->cause = inspection.cause;
    sample->detail = inspection.detail;
    sample->check = inspection.check;
    sample->measurements = inspection.measurements;
    sample->measurement_count = inspection.measurement_count;
}

/* Whether a check, a capture or a measure looks into the body, or into messages. */
bool script_reads_body(const struct script *script);

/* Verifies one message of any protocol as if it were a body, and takes the captures and measures.
 * `response` has the headers, and may be NULL. Its status and body are not looked at. */
struct inspection script_inspect_message(const struct script *script, struct user_state *user,
                                         const struct http_response *response,
                                         struct slice message);

/* Whether it would pass the checks of the body and of JSON. Nothing is taken or traced. */
bool script_message_passes(const struct script *script, struct user_state *user,
                           struct slice message);

/* The same for a stream of messages, of which it keeps only what it has picked. A check passes if
 * any message passes it, a capture picks among the matches in all of them, and a measure takes the
 * last. Start with the first two members, and zeroes. */
struct event_inspector {
    const struct script *script;
    struct user_state *user;
    uint64_t count;
    struct event_check *checks; /* one for each expectation */
    struct picker *pickers;     /* one for each capture, and then for each measure */
    const char *failure;        /* once there is one, further messages are not looked at */
};

void event_inspector_add(struct event_inspector *events, struct slice message);

/* `response` is as for script_inspect_message. */
struct inspection event_inspector_end(struct event_inspector *events,
                                      const struct http_response *response);

void event_inspector_release(struct event_inspector *events);
