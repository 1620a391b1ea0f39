#include "config/value/diagnostics.h"

#include "base/log.h"
#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>

enum { MESSAGE_LIMIT = 1024, KEPT_LIMIT = 1000 };

struct mistake {
    struct mistake *older;
    struct position position;
    size_t number;
    const char *message;
};

__attribute__((format(printf, 3, 0))) static struct mistake *
record(struct arena *arena, struct mistake mistake, const char *format, va_list arguments)
{
    char message[MESSAGE_LIMIT];
    vsnprintf(message, sizeof message, format, arguments);
    mistake.message = must(arena_string(arena, slice_of(message)));
    mistake.position.source = must(arena_string(arena, slice_of(mistake.position.source)));
    struct mistake *kept = must(arena_allocate(arena, sizeof *kept));
    *kept = mistake;
    return kept;
}

void mistakes_add(struct mistakes *mistakes, struct position position, const char *format, ...)
{
    struct mistake mistake = {mistakes->newest, position, .number = mistakes->count++};
    if (mistake.number >= KEPT_LIMIT) {
        mistakes->past_limit = true;
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    mistakes->newest = record(&mistakes->arena, mistake, format, arguments);
    va_end(arguments);
}

void mistakes_warn(struct mistakes *mistakes, struct position position, const char *format, ...)
{
    struct mistake warning = {mistakes->newest_warning, position,
                              .number = mistakes->warning_count++};
    if (warning.number >= KEPT_LIMIT)
        return;
    va_list arguments;
    va_start(arguments, format);
    mistakes->newest_warning = record(&mistakes->arena, warning, format, arguments);
    va_end(arguments);
}

const char *mistakes_newest(const struct mistakes *mistakes)
{
    return mistakes->newest->message;
}

static int compare(const void *left, const void *right)
{
    const struct mistake *a = left, *b = right;
    if (a->position.line != b->position.line)
        return a->position.line < b->position.line ? -1 : 1;
    if (a->position.column != b->position.column)
        return a->position.column < b->position.column ? -1 : 1;
    /* Equal ones must end up side by side; flags keep the order in which they were found. */
    if (a->position.line)
        return strcmp(a->message, b->message);
    return a->number < b->number ? -1 : 1;
}

static bool is_repeat(const struct mistake *a, const struct mistake *b)
{
    return a->position.line == b->position.line && a->position.column == b->position.column &&
           strcmp(a->position.source, b->position.source) == 0 &&
           strcmp(a->message, b->message) == 0;
}

static void write_escaped(struct text *into, const char *words)
{
    for (; *words; words++) {
        unsigned char byte = (unsigned char)*words;
        if (byte < ' ' || byte == 0x7f)
            text_format(into, "\\x%02x", byte);
        else
            text_add(into, (struct slice){words, 1});
    }
}

static void write_line(struct text *into, const struct mistake *mistake, const char *label)
{
    write_escaped(into, mistake->position.source);
    if (mistake->position.line)
        text_format(into, ":%u:%u", mistake->position.line, mistake->position.column);
    text_format(into, ": %s", label);
    write_escaped(into, mistake->message);
    text_add(into, SLICE("\n"));
}

static void write_list(struct text *into, const struct mistake *newest, size_t total,
                       const char *label)
{
    size_t count = MIN(total, KEPT_LIMIT);
    struct mistake *sorted = must(calloc(count + 1, sizeof *sorted));
    for (const struct mistake *mistake = newest; mistake; mistake = mistake->older)
        sorted[mistake->number] = *mistake;
    qsort(sorted, count, sizeof *sorted, compare);
    /* A mistake under an anchor is found again at each alias. */
    for (size_t i = 0; i < count; i++)
        if (i == 0 || !is_repeat(&sorted[i - 1], &sorted[i]))
            write_line(into, &sorted[i], label);
    free(sorted);
    if (total > count)
        text_format(into, "%sand at least %zu more\n", label, total - count);
}

void mistakes_write(const struct mistakes *mistakes, struct text *into)
{
    write_list(into, mistakes->newest, mistakes->count, "");
}

void mistakes_write_warnings(const struct mistakes *mistakes, struct text *into)
{
    write_list(into, mistakes->newest_warning, mistakes->warning_count, "warning: ");
}

void mistakes_print(const struct mistakes *mistakes)
{
    TEXT(lines);
    mistakes_write_warnings(mistakes, &lines);
    mistakes_write(mistakes, &lines);
    fprintf(stderr, "%.*s", SLICE_FORMAT(text_slice(&lines)));
}

void mistakes_log_warnings(const struct mistakes *mistakes)
{
    TEXT(lines);
    mistakes_write_warnings(mistakes, &lines);
    for (struct slice rest = text_slice(&lines); rest.size > 0;) {
        struct slice line = slice_split(&rest, '\n');
        log_info("%.*s", SLICE_FORMAT(line));
    }
}

void mistakes_release(struct mistakes *mistakes)
{
    arena_release(&mistakes->arena);
    *mistakes = (struct mistakes){0};
}
