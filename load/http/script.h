/* What makes one op's requests differ, and judges their responses: templates, conditions, `verify`
 * and captures. All of it is compiled once, and only read while a run lasts. Nothing here parks. */
#pragma once

#include "load/http/message.h"
#include "load/template/user_state.h"

enum script_condition { SCRIPT_IF, SCRIPT_WHILE, SCRIPT_UNTIL };

/* Where the op has none, `if` and a poll's `until` hold, and `while` does not. */
bool script_holds(const struct script *script, enum script_condition condition,
                  const struct user_state *user);

/* The request points only into `arena` and the workload. Its fields may be added to, and it must
 * last until its response is inspected. Returns 0 or -ENOMEM; or, with a `*detail` as in detail.h,
 * -ENODATA if a capture is missing and -EINVAL if a value cannot go where it should. */
MUST_CHECK int script_render(const struct script *script, struct user_state *user,
                             struct arena *arena, struct http_request *request,
                             const char **detail);

bool script_needs_body(const struct script *script);

/* Whether a template or a condition names a column of that table of the symbol table. */
bool script_reads_table(const struct script *script, size_t table_index);

/* Zeroes are a response that passed. */
struct inspection {
    enum error_kind cause;
    bool has_bad_status; /* one of 400 or more, which `verify` does not allow */
    const char *detail;  /* with a cause; see detail.h */
    const char *check;   /* the part of `verify` that failed; lasts as long as the workload */
};

/* Verifies a response, and takes its captures and cookies. With no script, only its status counts,
 * and that of gRPC. */
struct inspection script_inspect(const struct script *script, struct user_state *user,
                                 const struct http_response *response);
