#include "config/mistakes.h"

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

void mistakes_add(struct mistakes *mistakes, struct position position, const char *format, ...)
{
    if (mistakes->count >= KEPT_LIMIT) {
        mistakes->count++;
        mistakes->past_limit = true;
        return;
    }
    char message[MESSAGE_LIMIT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    struct arena *arena = &mistakes->arena;
    position.source = must(arena_string(arena, slice_of(position.source)));
    struct mistake *mistake = must(arena_allocate(arena, sizeof *mistake));
    *mistake = (struct mistake){mistakes->newest, position, mistakes->count++,
                                must(arena_string(arena, slice_of(message)))};
    mistakes->newest = mistake;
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

static void write_line(struct text *into, const struct mistake *mistake)
{
    write_escaped(into, mistake->position.source);
    if (mistake->position.line)
        text_format(into, ":%u:%u", mistake->position.line, mistake->position.column);
    text_add(into, SLICE(": "));
    write_escaped(into, mistake->message);
    text_add(into, SLICE("\n"));
}

void mistakes_write(const struct mistakes *mistakes, struct text *into)
{
    size_t count = MIN(mistakes->count, KEPT_LIMIT);
    struct mistake *sorted = must(calloc(count + 1, sizeof *sorted));
    for (const struct mistake *mistake = mistakes->newest; mistake; mistake = mistake->older)
        sorted[mistake->number] = *mistake;
    qsort(sorted, count, sizeof *sorted, compare);
    /* A mistake under an anchor is found again at each alias. */
    for (size_t i = 0; i < count; i++)
        if (i == 0 || !is_repeat(&sorted[i - 1], &sorted[i]))
            write_line(into, &sorted[i]);
    free(sorted);
    if (mistakes->count > count)
        text_format(into, "and at least %zu more\n", mistakes->count - count);
}

void mistakes_print(const struct mistakes *mistakes)
{
    TEXT(lines);
    mistakes_write(mistakes, &lines);
    fprintf(stderr, "%.*s", SLICE_FORMAT(text_slice(&lines)));
}

void mistakes_release(struct mistakes *mistakes)
{
    arena_release(&mistakes->arena);
    *mistakes = (struct mistakes){0};
}
