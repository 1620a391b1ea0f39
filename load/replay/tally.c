#include "load/replay/tally.h"

#include <inttypes.h>

static const struct {
    const char *key, *words;
} omissions[OMISSION_COUNT] = {
    [OMITTED_METHOD] = {"method", "with other methods"},
    [OMITTED_UPGRADE] = {"upgrade", "upgraded (101)"},
    [OMITTED_BAD_REQUEST] = {"bad_request", "with no valid request"},
    [OMITTED_MALFORMED] = {"malformed", "malformed"},
    [OMITTED_OUT_OF_ORDER] = {"out_of_order", "far out of order"},
};

const char *omission_key(enum omission omission)
{
    return omissions[omission].key;
}

void log_tally_name_method(struct log_tally *tally, struct slice name, uint64_t count)
{
    for (size_t i = 0; i < MOST_NAMED_METHODS && name.size < METHOD_NAME_SIZE; i++) {
        struct method_count *method = &tally->methods[i];
        if (!*method->name)
            slice_put(method->name, name);
        if (slice_equals(slice_of(method->name), name)) {
            method->count += count;
            return;
        }
    }
}

void log_tally_describe(const struct log_tally *tally, struct text *into)
{
    size_t start = into->size;
    uint64_t named = 0;
    for (size_t i = 0; i < MOST_NAMED_METHODS && *tally->methods[i].name; i++) {
        const struct method_count *method = &tally->methods[i];
        text_format(into, "%s%" PRIu64 " %s", i ? ", " : "", method->count, method->name);
        named += method->count;
    }
    for (enum omission omission = 0; omission < OMISSION_COUNT; omission++) {
        uint64_t count = tally->omitted[omission];
        count -= omission == OMITTED_METHOD ? MIN(named, count) : 0;
        if (count > 0)
            text_format(into, "%s%" PRIu64 " %s", into->size > start ? ", " : "", count,
                        omissions[omission].words);
    }
}
