#include "config/value/environment.h"

#include "base/memory.h"

enum { EXPANDED_LIMIT = 16 << 20 };

static const char name_letters[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";

/* `inside` is what stands between the braces; the closing one follows it. */
static int expand_one(struct slice inside, struct text *into, struct problem *problem)
{
    struct slice name = slice_first(inside, strspn(inside.data, name_letters));
    struct slice rest = slice_after(inside, name.size);
    if (!name.size || (rest.size && !slice_starts_with(rest, SLICE(":-"))))
        return problem_set(problem, -EINVAL,
                           "write ${NAME} or ${NAME:-default}, or $${ for a literal ${");
    if (memmem(rest.data, rest.size, "${", 2))
        return problem_set(problem, -EINVAL, "a default cannot hold another ${NAME}");

    TEXT(terminated);
    text_add(&terminated, name);
    const char *value = getenv(must(terminated.data));
    if (!value && !rest.size)
        return problem_set(
            problem, -EINVAL,
            "the environment variable %s is not set: set it, or write ${%s:-default}",
            terminated.data, terminated.data);
    text_add(into, value && *value ? slice_of(value) : slice_after(rest, strlen(":-")));
    if (into->size > EXPANDED_LIMIT)
        return problem_set(problem, -EINVAL, "the value grows past %d MiB", EXPANDED_LIMIT >> 20);
    return 0;
}

static bool is_request_variable(const char *open)
{
    size_t group_size = strspn(open + 2, name_letters);
    return group_size > 0 && open[2 + group_size] == '.';
}

static size_t count_request_variables(const char *text)
{
    size_t count = 0;
    for (; (text = strstr(text, "${")); text++)
        count += is_request_variable(text);
    return count;
}

int environment_expand(const char *text, struct text *into, struct variable_offsets *variables,
                       struct arena *arena, struct problem *problem)
{
    size_t most = count_request_variables(text);
    *variables = (struct variable_offsets){
        .items = most ? must(arena_array(arena, most, sizeof(size_t))) : NULL};
    for (const char *open; (open = strstr(text, "${"));) {
        text_add(into, (struct slice){text, (size_t)(open - text)});
        if (open > text && open[-1] == '$') {
            text_add(into, SLICE("{"));
            text = open + 2;
            continue;
        }
        const char *close = strchr(open, '}');
        if (!close)
            return problem_set(problem, -EINVAL, "${ is never closed; a literal one is $${");
        if (is_request_variable(open)) {
            variables->items[variables->count++] = into->size;
            text_add(into, (struct slice){open, (size_t)(close + 1 - open)});
        } else {
            TRY(expand_one((struct slice){open + 2, (size_t)(close - open - 2)}, into, problem));
        }
        text = close + 1;
    }
    text_add(into, slice_of(text));
    return into->failed ? problem_set(problem, -EINVAL, "out of memory") : 0;
}
