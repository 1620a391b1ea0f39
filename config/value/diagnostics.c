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

struct position_words position_describe(struct position other, struct position here)
{
    struct position_words words;
    bool is_elsewhere = strcmp(other.source, here.source) != 0;
    snprintf(words.text, sizeof words.text, "line %u%s%s", other.line, is_elsewhere ? " of " : "",
             is_elsewhere ? other.source : "");
    return words;
}

static const char *keep(struct arena *arena, const char *string)
{
    return must(arena_string(arena, slice_of(string)));
}

/* Returns the one that stands for it in the list. */
__attribute__((format(printf, 4, 0))) static const struct diagnostic *
record(struct diagnostic_list *list, struct arena *arena, struct position position,
       const char *format, va_list arguments)
{
    if (list->kept_count == KEPT_LIMIT) {
        list->dropped_count++;
        return list->newest;
    }
    char message[MESSAGE_LIMIT];
    vsnprintf(message, sizeof message, format, arguments);
    TEXT(line);
    text_format(&line, "%s:%u:%u: %s", position.source, position.line, position.column, message);
    const struct diagnostic *earlier = name_map_get(&list->lines, must(line.data));
    if (earlier)
        return earlier;

    struct diagnostic *kept = must(arena_allocate(arena, sizeof *kept));
    position.source = keep(arena, position.source);
    *kept = (struct diagnostic){list->newest, position, list->kept_count++, keep(arena, message)};
    name_map_put(&list->lines, keep(arena, line.data), kept);
    return list->newest = kept;
}

void diagnostics_error(struct diagnostics *diagnostics, struct position position,
                       const char *format, ...)
{
    if (diagnostics->error_count++ >= KEPT_LIMIT)
        diagnostics->past_limit = true;
    va_list arguments;
    va_start(arguments, format);
    diagnostics->newest_error =
        record(&diagnostics->errors, &diagnostics->arena, position, format, arguments)->message;
    va_end(arguments);
}

void diagnostics_warning(struct diagnostics *diagnostics, struct position position,
                         const char *format, ...)
{
    diagnostics->warning_count++;
    va_list arguments;
    va_start(arguments, format);
    record(&diagnostics->warnings, &diagnostics->arena, position, format, arguments);
    va_end(arguments);
}

const char *diagnostics_newest_error(const struct diagnostics *diagnostics)
{
    return diagnostics->newest_error;
}

static int compare(const void *left, const void *right)
{
    const struct diagnostic *a = left, *b = right;
    int by_file = strcmp(a->position.source, b->position.source);
    if (a->position.line && b->position.line && by_file)
        return by_file;
    if (a->position.line != b->position.line)
        return a->position.line < b->position.line ? -1 : 1;
    if (a->position.column != b->position.column)
        return a->position.column < b->position.column ? -1 : 1;
    /* Flags keep the order in which they were found. */
    if (a->position.line)
        return strcmp(a->message, b->message);
    return a->number < b->number ? -1 : 1;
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

static void write_list(struct text *into, const struct diagnostic_list *list, const char *label)
{
    struct diagnostic *sorted = must(calloc(list->kept_count + 1, sizeof *sorted));
    for (const struct diagnostic *each = list->newest; each; each = each->older)
        sorted[each->number] = *each;
    qsort(sorted, list->kept_count, sizeof *sorted, compare);
    for (size_t i = 0; i < list->kept_count; i++)
        write_line(into, &sorted[i], label);
    free(sorted);
    if (list->dropped_count > 0)
        text_format(into, "%sand at least %zu more\n", label, list->dropped_count);
}

void diagnostics_write_errors(const struct diagnostics *diagnostics, struct text *into)
{
    write_list(into, &diagnostics->errors, "");
}

void diagnostics_write_warnings(const struct diagnostics *diagnostics, struct text *into)
{
    write_list(into, &diagnostics->warnings, "warning: ");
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
    name_map_release(&diagnostics->errors.lines);
    name_map_release(&diagnostics->warnings.lines);
    file_set_release(&diagnostics->included);
    arena_release(&diagnostics->arena);
    *diagnostics = (struct diagnostics){0};
}
