#include "config/common/runtime.h"

#include "base/thread.h"

const char *const io_backend_names[] = {"auto", "uring", "epoll", NULL};

static VALUE_PARSER(parse_workers)
{
    uint64_t count = 0;
    if (strcmp(source->text, "auto") != 0 &&
        (!slice_to_number(slice_of(source->text), &count) || count < 1 || count > MAX_WORKERS))
        return problem_set(source->problem, -EINVAL,
                           "\"%.200s\" is neither auto nor a number from 1 to %d", source->text,
                           MAX_WORKERS);
    *(unsigned *)into = (unsigned)count;
    return 0;
}

static VALUE_PARSER(parse_admin)
{
    struct admin_address *admin = into;
    *admin = (struct admin_address){.enabled = strcmp(source->text, "off") != 0};
    return admin->enabled ? value_listen.parse(&value_listen, source, &admin->location) : 0;
}

const struct value_type value_workers = {"number or `auto`", sizeof(unsigned),
                                         .parse = parse_workers};
const struct value_type value_admin = {"address or `off`", sizeof(struct admin_address),
                                       .parse = parse_admin};
const struct value_type value_io = {"word", sizeof(enum io_backend), value_parse_choice,
                                    .choices = io_backend_names};
