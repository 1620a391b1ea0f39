/* Finds the values in a request that an answer may have given, or that may be credentials. */
#pragma once

#include "load/import/recording.h"

enum { LONGEST_VALUE = 16 << 10 };

enum value_place {
    PLACE_LINK, /* a path with its query, or the first segments of a path */
    PLACE_SEGMENT,
    PLACE_QUERY,
    PLACE_HEADER,
    PLACE_BASIC, /* the user and password of Basic authentication */
    PLACE_COOKIE,
    PLACE_BODY,
};

struct sent_value {
    struct sent_text *within;
    struct slice written; /* a part of that text */
    struct slice meant;   /* without its escapes */
    struct slice name;    /* of its field; for a segment, the segment before it */
    enum value_place place;
    bool is_escaped; /* whether a template escapes what is put there */
};

/* Visits the values of each text in order. A link comes before the values in it, and the longest
 * link first. What a value points to lasts as long as the recording. */
typedef void sent_value_visitor(void *context, const struct sent_value *value);
void sent_values_each(struct recording *recording, struct recorded_request *request,
                      sent_value_visitor *visit, void *context);

/* For text of no known format. Takes the next run of the bytes that tokens are made of. */
struct slice take_token(struct slice *rest);

/* The word that stands shortly before `value`, which is a part of `text`, as in `word = "value"`.
 * If there is none it is empty, and its data is still within the text. */
struct slice word_before(struct slice text, struct slice value);
