/* A label's value as a scraper may see it. Private to metrics/. */
#pragma once

#include "base/text.h"

enum label_quoting { LABEL_BARE, LABEL_QUOTED };

/* Prometheus drops a whole scrape for one byte that is not UTF-8, so those are spelled out, as
 * \xff. LABEL_QUOTED also escapes what cannot stand between quotes, which it does not add. */
void label_text_add(struct text *text, struct slice value, enum label_quoting quoting);
