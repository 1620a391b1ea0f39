/* Fills request variables into URLs. Each value is encoded for the place where it lands, and so
 * stays in it. Nothing here parks.
 *
 * The calls return 0, -ENOMEM, or what exchange_fail gives for a value that cannot stay text: a
 * host that is none, or a . or .. in a path. */
#pragma once

#include "base/text.h"
#include "config/route/url_template.h"
#include "server/request/exchange.h"

/* These two add to `url`. The target starts with exactly one slash. `query` is what it gets if the
 * template has none, without its "?". */
MUST_CHECK int url_template_add_authority(struct text *url, const struct text_template *authority,
                                          struct exchange *exchange);
MUST_CHECK int url_template_add_target(struct text *url, const struct text_template *target,
                                       struct slice query, struct exchange *exchange);

/* The whole URL, fit for a Location and in the exchange's arena. It has only its own query. */
MUST_CHECK int url_template_render(const struct url_template *template, struct exchange *exchange,
                                   struct slice *location);
