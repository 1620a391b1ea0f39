#include "config/value/pattern.h"

#include "base/memory.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* PCRE2 starts with 20 KiB for backtracking, so only a search that goes deep calls malloc. */
enum { SCRATCH_SIZE = 24 << 10, HEAP_LIMIT_KIB = 4 << 10, WORK_LIMIT = 500000, WORK_PER_BYTE = 16 };

struct pattern {
    const pcre2_code *code;
    const char *text;
};

struct meter {
    size_t work, limit, position;
};

static void *allocate(size_t size, void *arena)
{
    return arena_allocate(arena, size);
}

static void leave_to_arena(__attribute__((unused)) void *memory,
                           __attribute__((unused)) void *arena)
{
}

static VALUE_PARSER(parse_pattern)
{
    /* An encoded line break must not hide the rest of a path from `.` or pass for its end. */
    uint32_t options = PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY | PCRE2_AUTO_CALLOUT;
    pcre2_compile_context *context = must(pcre2_compile_context_create(
        must(pcre2_general_context_create(allocate, leave_to_arena, source->arena))));
    int error;
    size_t offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)source->text, PCRE2_ZERO_TERMINATED, options,
                                     &error, &offset, context);
    if (code) {
        struct pattern *pattern = must(arena_allocate(source->arena, sizeof *pattern));
        *pattern = (struct pattern){code, source->text};
        *(const struct pattern **)into = pattern;
        return 0;
    }
    PCRE2_UCHAR reason[160];
    pcre2_get_error_message(error, reason, sizeof reason);
    return problem_set(source->problem, -EINVAL,
                       "\"%.200s\" is not a regular expression: %s, at offset %zu", source->text,
                       (const char *)reason, offset);
}

const struct value_type value_pattern = {"regular expression", sizeof(struct pattern *),
                                         .parse = parse_pattern};

const char *pattern_text(const struct pattern *pattern)
{
    return pattern->text;
}

/* Moves past the characters that stand for themselves, and copies them. */
static char *take_literal(const char **at, char *into)
{
    for (;;) {
        bool is_escape = **at == '\\' && (*at)[1] && strchr("./-", (*at)[1]);
        if (!is_escape && strchr("\\^$.[]()?*+{", **at))
            return into;
        const char *next = *at + is_escape + 1;
        if (*next && strchr("?*+{", *next))
            return into;
        *into++ = next[-1];
        *at = next;
    }
}

struct pattern_start pattern_start_of(const struct pattern *pattern, struct arena *arena)
{
    const char *at = pattern->text;
    char *text = must(arena_allocate(arena, strlen(at) + 1)), *end = text;
    bool is_anchored = *at == '^' && !strchr(at, '|');
    if (is_anchored) {
        at++;
        end = take_literal(&at, text);
    }
    *end = '\0';
    struct pattern_start start = {{text, (size_t)(end - text)}, PATTERN_UNKNOWN};
    static const char *const anything[] = {"", ".*", ".*$", "(.*)", "(.*)$"};
    for (size_t i = 0; i < COUNT_OF(anything); i++)
        if (strcmp(at, anything[i]) == 0)
            start.rest = PATTERN_ANYTHING;
    if (is_anchored && strcmp(at, "$") == 0)
        start.rest = PATTERN_NOTHING;
    return start;
}

/* Runs before each item of the pattern. PCRE2's own limit starts afresh at each byte of the
 * subject, and does not count the bytes that a repeat runs over. */
static int charge(pcre2_callout_block *step, void *argument)
{
    struct meter *meter = argument;
    size_t position = step->current_position;
    meter->work += 1 + (position > meter->position ? position - meter->position : 0);
    meter->position = position;
    return meter->work > meter->limit ? PCRE2_ERROR_CALLOUT : 0;
}

static int search(const struct pattern *pattern, struct slice subject, size_t work_limit,
                  struct slice *found)
{
    ARENA(scratch, SCRATCH_SIZE);
    pcre2_general_context *memory =
        pcre2_general_context_create(allocate, leave_to_arena, &scratch);
    pcre2_match_context *limits = pcre2_match_context_create(memory);
    pcre2_match_data *match = pcre2_match_data_create(2, memory);
    struct meter meter = {.limit = work_limit};
    pcre2_set_callout(limits, charge, &meter);
    pcre2_set_heap_limit(limits, HEAP_LIMIT_KIB);

    int result = pcre2_match(pattern->code, (PCRE2_SPTR)(subject.size ? subject.data : ""),
                             subject.size, 0, 0, match, limits);
    if (result < 0)
        return result == PCRE2_ERROR_NOMATCH ? 0 : -E2BIG;
    const size_t *span = pcre2_get_ovector_pointer(match);
    if (result != 1 && span[2] != PCRE2_UNSET)
        span += 2;
    *found = slice_after(slice_first(subject, span[1]), span[0]);
    return 1;
}

int pattern_find(const struct pattern *pattern, struct slice subject)
{
    return search(pattern, subject, WORK_LIMIT, &(struct slice){0});
}

int pattern_extract(const struct pattern *pattern, struct slice subject, struct slice *found)
{
    return search(pattern, subject, WORK_LIMIT + WORK_PER_BYTE * subject.size, found);
}
