/* A URL or a path with request variables in it. server/variable/url_template.h fills them in. */
#pragma once

#include "config/route/match.h"
#include "config/route/variable.h"

/* A part that the text does not have is zeroes. */
struct url_template {
    enum scheme scheme;             /* SCHEME_ANY for the request's */
    struct text_template authority; /* a host, and perhaps a port */
    struct text_template target;    /* a path, and perhaps a query and a fragment */
};

static inline bool text_template_is_set(const struct text_template *template)
{
    return template->tail.data;
}

/* These return 0, or -EINVAL with the reason in `problem`. The first divides a text that starts
 * with a scheme or a path. The second is for the rules of a target that is used alone. */
MUST_CHECK int url_template_split(struct text_template text, struct arena *arena,
                                  struct url_template *url, struct problem *problem);
MUST_CHECK int url_template_check_target(const struct text_template *target,
                                         struct problem *problem);
MUST_CHECK int url_template_check_authority(const struct text_template *authority,
                                            struct arena *arena, struct problem *problem);

/* Whether it has a "?" of its own. */
bool url_template_has_query(const struct text_template *target);

extern const struct value_type value_url_template; /* struct url_template */
