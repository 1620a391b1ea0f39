/* An HTTP status or a class of them, as in `404` or `2xx`. */
#pragma once

#include "config/value/value.h"

struct status_range {
    unsigned first, last;
};

extern const struct value_type value_statuses;       /* struct status_range */
extern const struct value_type value_final_statuses; /* the same, from 200 */
