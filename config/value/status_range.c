#include "config/value/status_range.h"

#include <inttypes.h>

static VALUE_PARSER(parse_statuses)
{
    struct slice text = slice_of(source->text);
    bool is_class = slice_equals_ignoring_case(slice_after(text, 1), SLICE("xx"));
    unsigned width = is_class ? 100 : 1;
    uint64_t number;
    if (text.size != 3 || !slice_to_number(slice_first(text, is_class ? 1 : 3), &number) ||
        number * width < type->least || number * width > 599)
        return problem_set(source->problem, -EINVAL,
                           "\"%.200s\" is not a status from %" PRIu64
                           " to 599, or a class such as 2xx",
                           source->text, type->least);
    unsigned first = (unsigned)number * width;
    *(struct status_range *)into = (struct status_range){first, first + width - 1};
    return 0;
}

const struct value_type value_statuses = {"status or class", sizeof(struct status_range),
                                          parse_statuses, .least = 100};
const struct value_type value_final_statuses = {"status or class", sizeof(struct status_range),
                                                parse_statuses, .least = 200};
