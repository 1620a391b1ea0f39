/* An input is the lines of a log to replay. */
#include "base/strings/token.h"
#include "http/message.h"
#include "load/replay/groups.h"
#include "tests/fuzz/target.h"

/* Nothing from a log may end a request line early, or name another server. */
static void check_request(const struct log_line *line)
{
    REQUIRE(is_token(line->method) && *line->target.data == '/');
    for (size_t i = 0; i < line->target.size; i++)
        REQUIRE(line->target.data[i] > ' ' && line->target.data[i] < 0x7f);
    REQUIRE(line->host.size == 0 || http_authority_is_valid(line->host));
}

static void check_group(struct groups *groups, const struct log_line *line)
{
    unsigned group = groups_place(groups, line);
    if (group == GROUP_UNDECIDED)
        return;
    struct slice name = slice_of(groups_name(groups, group));
    REQUIRE(group < groups_count(groups) && groups_count(groups) <= MOST_GROUPS);
    REQUIRE(name.size > 0 && is_printable(name, ""));
    REQUIRE(groups_place(groups, line) == group);
}

void fuzz_access_log(struct slice input)
{
    struct groups *groups = groups_create(GROUP_BY_ROUTE);
    for (size_t half = input.size / 2; input.size > 0;) {
        if (input.size <= half) {
            groups_end_survey(groups);
            half = 0;
        }
        AT_EXIT(arena_release) struct arena arena = {0};
        struct log_line line;
        if (log_line_parse(slice_split(&input, '\n'), &arena, &line) || line.target.size == 0)
            continue;
        REQUIRE(line.status < 600);
        check_request(&line);
        check_group(groups, &line);
    }
    groups_destroy(groups);
}
