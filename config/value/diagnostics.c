#include "config/value/diagnostics.h"

#include "base/log.h"
#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>

enum { MESSAGE_LIMIT = 1024, KEPT_LIMIT = 1000 };

struct diagnostic {
    struct diagnostic *older;
    struct position position;
    size_t number;
    const char *message;
};

__attribute__((format(printf, 3, 0))) static struct diagnostic *
record(struct arena *arena, struct diagnostic diagnostic, const char *format, va_list arguments)
{
    char message[MESSAGE_LIMIT];
    vsnprintf(message, sizeof message, format, arguments);
    diagnostic.message = must(arena_string(arena, slice_of(message)));
    diagnostic.position.source = must(arena_string(arena, slice_of(diagnostic.position.source)));
    struct diagnostic *kept = must(arena_allocate(arena, sizeof *kept));
    *kept = diagnostic;
    return kept;
}

void diagnostics_error(struct diagnostics *diagnostics, struct position position,
                       const char *format, ...)
{
    struct diagnostic diagnostic = {diagnostics->newest, position,
                                    .number = diagnostics->error_count++};
    if (diagnostic.number >= KEPT_LIMIT) {
        diagnostics->past_limit = true;
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    diagnostics->newest = record(&diagnostics->arena, diagnostic, format, arguments);
    va_end(arguments);
}

void diagnostics_warning(struct diagnostics *diagnostics, struct position position,
                         const char *format, ...)
{
    struct diagnostic warning = {diagnostics->newest_warning, position,
                                 .number = diagnostics->warning_count++};
    if (warning.number >= KEPT_LIMIT)
        return;
    va_list arguments;
    va_start(arguments, format);
    diagnostics->newest_warning = record(&diagnostics->arena, warning, format, arguments);
    va_end(arguments);
}

const char *diagnostics_newest_error(const struct diagnostics *diagnostics)
{
    return diagnostics->newest->message;
}

static int compare(const void *left, const void *right)
{
    const struct diagnostic *a = left, *b = right;
    if (a->position.line != b->position.line)
        return a->position.line < b->position.line ? -1 : 1;
    if (a->position.column != b->position.column)
        return a->position.column < b->position.column ? -1 : 1;
    /* Equal ones must end up side by side; flags keep the order in which they were found. */
    if (a->position.line)
        return strcmp(a->message, b->message);
    return a->number < b->number ? -1 : 1;
}

static bool is_repeat(const struct diagnostic *a, const struct diagnostic *b)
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

static void write_line(struct text *into, const struct diagnostic *diagnostic, const char *label)
{
    write_escaped(into, diagnostic->position.source);
    if (diagnostic->position.line)
        text_format(into, ":%u:%u", diagnostic->position.line, diagnostic->position.column);
    text_format(into, ": %s", label);
    write_escaped(into, diagnostic->message);
    text_add(into, SLICE("\n"));
}

static void write_list(struct text *into, const struct diagnostic *newest, size_t total,
                       const char *label)
{
    size_t count = MIN(total, KEPT_LIMIT);
    struct diagnostic *sorted = must(calloc(count + 1, sizeof *sorted));
    for (const struct diagnostic *diagnostic = newest; diagnostic; diagnostic = diagnostic->older)
        sorted[diagnostic->number] = *diagnostic;
    qsort(sorted, count, sizeof *sorted, compare);
    /* An error under an anchor is found again at each alias. */
    for (size_t i = 0; i < count; i++)
        if (i == 0 || !is_repeat(&sorted[i - 1], &sorted[i]))
            write_line(into, &sorted[i], label);
    free(sorted);
    if (total > count)
        text_format(into, "%sand at least %zu more\n", label, total - count);
}

void diagnostics_write_errors(const struct diagnostics *diagnostics, struct text *into)
{
    write_list(into, diagnostics->newest, diagnostics->error_count, "");
}

void diagnostics_write_warnings(const struct diagnostics *diagnostics, struct text *into)
{
    write_list(into, diagnostics->newest_warning, diagnostics->warning_count, "warning: ");
}

void diagnostics_print(const struct diagnostics *diagnostics)
{
    TEXT(lines);
    diagnostics_write_warnings(diagnostics, &lines);
    diagnostics_write_errors(diagnostics, &lines);
    fprintf(stderr, "%.*s", SLICE_FORMAT(text_slice(&lines)));
}

void diagnostics_log_warnings(const struct diagnostics *diagnostics)
{
    TEXT(lines);
    diagnostics_write_warnings(diagnostics, &lines);
    for (struct slice rest = text_slice(&lines); rest.size > 0;) {
        struct slice line = slice_split(&rest, '\n');
        log_info("%.*s", SLICE_FORMAT(line));
    }
}

void diagnostics_release(struct diagnostics *diagnostics)
{
    arena_release(&diagnostics->arena);
    *diagnostics = (struct diagnostics){0};
}
