/* How many of a log's lines were read, and how many of those were left out. */
#pragma once

#include "base/text.h"

/* Why a line is not sent. */
enum omission {
    OMITTED_METHOD,
    OMITTED_UPGRADE,
    OMITTED_BAD_REQUEST,
    OMITTED_MALFORMED,
    OMITTED_OUT_OF_ORDER,
    OMISSION_COUNT,
};

enum { MOST_NAMED_METHODS = 12, METHOD_NAME_SIZE = 20 };

struct method_count {
    char name[METHOD_NAME_SIZE]; /* empty if the row is free */
    uint64_t count;
};

/* Of all that has been read, whichever shard it belongs to. Zeroes are empty. */
struct log_tally {
    uint64_t lines; /* that are not empty */
    uint64_t omitted[OMISSION_COUNT];
    struct method_count methods[MOST_NAMED_METHODS]; /* the first of those that were omitted */
    uint64_t delayed; /* requests that were written too long after their start to keep it */
};

/* Says which method some of the OMITTED_METHOD had. Does nothing if there is no room for it. */
void log_tally_name_method(struct log_tally *tally, struct slice name, uint64_t count);

/* Adds a list such as "3 POST, 1 upgrade, 2 malformed"; or nothing. */
void log_tally_describe(const struct log_tally *tally, struct text *into);

/* In a result file. */
const char *omission_key(enum omission omission);
