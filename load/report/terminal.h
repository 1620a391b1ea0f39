/* A few lines on the terminal of standard error, redrawn in place.
 *
 * The cursor rests on an empty line above them, so erasing needs no count of lines, and still works
 * after a resize has rewrapped them. No mode of the terminal stays changed between writes. */
#pragma once

#include "base/text.h"

enum text_style { STYLE_PLAIN, STYLE_BOLD, STYLE_FAINT, STYLE_ACCENT, STYLE_WARNING, STYLE_ERROR };

struct terminal {
    bool has_colour, has_unicode;
    unsigned columns, rows; /* that may be used */
    unsigned column, row;   /* where the next text goes */
    struct text frame;
};

/* False if standard error is no terminal, or one that cannot move its cursor. */
bool terminal_open(struct terminal *terminal);

void terminal_begin(struct terminal *terminal);
void terminal_next_line(struct terminal *terminal);

/* What does not fit is dropped, and what the terminal might obey or cannot show becomes "?". */
PRINTF_LIKE(3)
void terminal_print(struct terminal *terminal, enum text_style style, const char *format, ...);

static inline unsigned terminal_room(const struct terminal *terminal)
{
    return terminal->columns - terminal->column;
}

/* Skips the frame if the terminal is paused or belongs to another job. */
void terminal_show(struct terminal *terminal);
void terminal_erase(void);
