/* A few lines on the terminal of standard error, redrawn in place.
 *
 * The cursor rests on an empty line above them, so erasing needs no count of lines, and still works
 * after a resize has rewrapped them. No mode of the terminal stays changed between writes. */
#pragma once

#include "base/text.h"

enum ink { INK_PLAIN, INK_BOLD, INK_FAINT, INK_ACCENT, INK_WARNING, INK_ERROR };

struct screen {
    bool has_colour, has_unicode;
    unsigned columns, rows; /* that may be used */
    unsigned column, row;   /* where the next text goes */
    struct text frame;
};

/* False if standard error is no terminal, or one that cannot move its cursor. */
bool screen_open(struct screen *screen);

void screen_begin(struct screen *screen);
void screen_next_line(struct screen *screen);

/* What does not fit is dropped, and what the terminal might obey or cannot show becomes "?". */
PRINTF_LIKE(3) void screen_print(struct screen *screen, enum ink ink, const char *format, ...);

static inline unsigned screen_room(const struct screen *screen)
{
    return screen->columns - screen->column;
}

/* Skips the frame if the terminal is paused or belongs to another job. */
void screen_show(struct screen *screen);
void screen_erase(void);
