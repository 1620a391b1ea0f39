#include "base/strings/regex.h"

#include "base/memory.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* PCRE2 starts with 20 KiB for backtracking, so only a search that goes deep calls malloc. */
enum { SCRATCH_SIZE = 24 << 10, HEAP_LIMIT_KIB = 4 << 10, WORK_LIMIT = 500000, WORK_PER_BYTE = 16 };

struct regex {
    const pcre2_code *code;
    const char *text;
};

struct work_counter {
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

int regex_compile(const char *text, struct arena *arena, const struct regex **regex,
                  struct problem *problem)
{
    /* An encoded line break must not hide the rest of a path from `.` or pass for its end. */
    uint32_t options = PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY | PCRE2_AUTO_CALLOUT;
    pcre2_compile_context *context = must(pcre2_compile_context_create(
        must(pcre2_general_context_create(allocate, leave_to_arena, arena))));
    int error;
    size_t offset;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, options, &error, &offset, context);
    if (code) {
        struct regex *compiled = must(arena_allocate(arena, sizeof *compiled));
        *compiled = (struct regex){code, text};
        *regex = compiled;
        return 0;
    }
    PCRE2_UCHAR reason[160];
    pcre2_get_error_message(error, reason, sizeof reason);
    return problem_set(problem, -EINVAL,
                       "\"%.200s\" is not a regular expression: %s, at offset %zu", text,
                       (const char *)reason, offset);
}

const char *regex_text(const struct regex *regex)
{
    return regex->text;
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

struct regex_start regex_start_of(const struct regex *regex, struct arena *arena)
{
    const char *at = regex->text;
    char *text = must(arena_allocate(arena, strlen(at) + 1)), *end = text;
    bool is_anchored = *at == '^' && !strchr(at, '|');
    if (is_anchored) {
        at++;
        end = take_literal(&at, text);
    }
    *end = '\0';
    struct regex_start start = {{text, (size_t)(end - text)}, REGEX_UNKNOWN};
    static const char *const anything[] = {"", ".*", ".*$", "(.*)", "(.*)$"};
    for (size_t i = 0; i < COUNT_OF(anything); i++)
        if (strcmp(at, anything[i]) == 0)
            start.rest = REGEX_ANYTHING;
    if (is_anchored && strcmp(at, "$") == 0)
        start.rest = REGEX_NOTHING;
    return start;
}

/* Runs before each item of the pattern. PCRE2's own limit starts afresh at each byte of the
 * subject, and does not count the bytes that a repeat runs over. */
static int charge(pcre2_callout_block *step, void *argument)
{
    struct work_counter *counter = argument;
    size_t position = step->current_position;
    counter->work += 1 + (position > counter->position ? position - counter->position : 0);
    counter->position = position;
    return counter->work > counter->limit ? PCRE2_ERROR_CALLOUT : 0;
}

/* Starts at the counter's position. */
static int search(const struct regex *regex, struct slice subject, struct work_counter *counter,
                  struct slice *groups, size_t group_count)
{
    ARENA(scratch, SCRATCH_SIZE);
    pcre2_general_context *memory =
        pcre2_general_context_create(allocate, leave_to_arena, &scratch);
    pcre2_match_context *limits = pcre2_match_context_create(memory);
    pcre2_match_data *match = pcre2_match_data_create((uint32_t)MAX(group_count, 1), memory);
    if (!match)
        return -E2BIG;
    pcre2_set_callout(limits, charge, counter);
    pcre2_set_heap_limit(limits, HEAP_LIMIT_KIB);

    if (subject.size == 0)
        subject = SLICE("");
    int result = pcre2_match(regex->code, (PCRE2_SPTR)subject.data, subject.size, counter->position,
                             0, match, limits);
    if (result < 0)
        return result == PCRE2_ERROR_NOMATCH ? 0 : -E2BIG;

    /* A result of 0 means that there were more groups than were asked for. */
    const size_t *span = pcre2_get_ovector_pointer(match);
    for (size_t i = 0; i < group_count; i++, span += 2)
        groups[i] = (result == 0 || i < (size_t)result) && span[0] != PCRE2_UNSET
                        ? slice_after(slice_first(subject, span[1]), span[0])
                        : (struct slice){0};
    return 1;
}

int regex_find(const struct regex *regex, struct slice subject)
{
    return search(regex, subject, &(struct work_counter){.limit = WORK_LIMIT}, NULL, 0);
}

static struct work_counter counter_for_body(struct slice body)
{
    return (struct work_counter){.limit = WORK_LIMIT + WORK_PER_BYTE * body.size};
}

int regex_extract(const struct regex *regex, struct slice subject, struct slice *found)
{
    struct slice groups[2];
    struct work_counter counter = counter_for_body(subject);
    int result = search(regex, subject, &counter, groups, COUNT_OF(groups));
    if (result > 0)
        *found = groups[1].data ? groups[1] : groups[0];
    return result;
}

int regex_extract_each(const struct regex *regex, struct slice subject, regex_visitor *visit,
                       void *context)
{
    if (subject.size == 0)
        subject = SLICE("");
    for (struct work_counter counter = counter_for_body(subject);
         counter.position <= subject.size;) {
        struct slice groups[2];
        int result = search(regex, subject, &counter, groups, COUNT_OF(groups));
        if (result <= 0 || !visit(context, groups[1].data ? groups[1] : groups[0]))
            return MIN(result, 0);
        /* An empty match would be found again. */
        counter.position = (size_t)(groups->data - subject.data) + MAX(groups->size, 1);
    }
    return 0;
}

int regex_capture(const struct regex *regex, struct slice subject, struct slice *groups)
{
    return search(regex, subject, &(struct work_counter){.limit = WORK_LIMIT}, groups,
                  regex_group_count(regex));
}

size_t regex_group_count(const struct regex *regex)
{
    uint32_t count = 0;
    pcre2_pattern_info(regex->code, PCRE2_INFO_CAPTURECOUNT, &count);
    return count + 1;
}

int regex_group_number(const struct regex *regex, const char *name)
{
    uint64_t number;
    if (slice_to_number(slice_of(name), &number))
        return number < regex_group_count(regex) ? (int)number : -ENOENT;
    int named = pcre2_substring_number_from_name(regex->code, (PCRE2_SPTR)name);
    return named < 0 ? -ENOENT : named;
}
