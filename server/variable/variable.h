/* The values of request variables, and filling them into texts. Nothing here parks. What these
 * calls give lasts as long as the exchange. They return 0 or -ENOMEM, unless they say otherwise. */
#pragma once

#include "config/route/variable.h"
#include "server/request/exchange.h"

/* The variable's first value in `request`, which is the exchange's `original` or its `request`.
 * Empty if it has none. */
MUST_CHECK int variable_read(const struct variable *variable, struct exchange *exchange,
                             const struct http_head *request, struct slice *value);

/* For all the values of a header, which may be repeated. Any other variable has one. */
struct variable_cursor {
    const struct variable *variable;
    const struct http_head *request;
    uint32_t position; /* starts as 0 */
};

/* Returns 1 with a value, 0 at the end, or -ENOMEM. */
MUST_CHECK int variable_next(struct variable_cursor *cursor, struct exchange *exchange,
                             struct slice *value);

/* What is done to each value, so that it stays text in the place where it goes. */
enum escaping { ESCAPE_NOTHING, ESCAPE_FOR_HEADER, ESCAPE_FOR_HTML, ESCAPE_FOR_JSON };

/* With the values of the original request. */
MUST_CHECK int text_template_render(const struct text_template *template, struct exchange *exchange,
                                    enum escaping escaping, struct slice *text);

/* The same, with nothing escaped. The key is empty if none of its variables has a value. */
MUST_CHECK int text_template_render_key(const struct text_template *template,
                                        struct exchange *exchange, struct slice *key);
