/* Timestamp and Duration as JSON has them: 2030-01-31T12:00:00.5Z, and 1.5s. */
#pragma once

#include "base/text.h"

struct protobuf_time {
    int64_t seconds, nanos;
};

MUST_CHECK bool timestamp_parse(struct slice text, struct protobuf_time *time);
MUST_CHECK bool duration_text_parse(struct slice text, struct protobuf_time *time);

/* With their quotes. False for one that is out of the type's range. */
MUST_CHECK bool timestamp_add_json(struct text *json, struct protobuf_time time);
MUST_CHECK bool duration_add_json(struct text *json, struct protobuf_time time);
