/* CGI's forms of a request and a response (RFC 3875), which FastCGI carries. Nothing here parks. */
#pragma once

#include "http/message.h"

/* Sets a variable, replacing any of that name. Returns 0, or -ENOMEM, as it does for a value whose
 * data is NULL. */
MUST_CHECK int cgi_set(struct http_fields *variables, struct arena *arena, const char *name,
                       struct slice value);

/* The variables that follow from a request's head, overridden by its `cgi_variables`. The
 * application is taken to be at the top: SCRIPT_NAME is empty, and PATH_INFO is the path, unless
 * `cgi_variables` has a SCRIPT_NAME. Returns 0 or -ENOMEM. */
MUST_CHECK int cgi_describe_request(const struct http_head *request, struct arena *arena,
                                    struct http_fields *variables);

/* `lines` is a script's head, to which `response` then points. Returns 0, -ENOMEM, or another
 * negative code with a static `cause`. */
MUST_CHECK int cgi_parse_response(struct slice lines, struct arena *arena,
                                  struct http_head *response, const char **cause);
