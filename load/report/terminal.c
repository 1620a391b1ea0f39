#include "load/report/terminal.h"

#include "base/environment.h"
#include "base/log.h"
#include "load/util/printable.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Wide characters could otherwise wrap a line that was cut to fit. */
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

enum { USUAL_COLUMNS = 80, USUAL_ROWS = 24, PRINT_LIMIT = 512 };

static bool locale_is_utf8(void)
{
    static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *locale = environment_get(names[i]);
        if (locale)
            return strcasestr(locale, "UTF-8") || strcasestr(locale, "UTF8");
    }
    return false;
}

bool screen_open(struct screen *screen)
{
    *screen = (struct screen){.has_colour = !environment_get("NO_COLOR"),
                              .has_unicode = locale_is_utf8()};
    const char *terminal = environment_get("TERM");
    return isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
}

void screen_begin(struct screen *screen)
{
    struct winsize size = {0};
    IGNORE(ioctl(STDERR_FILENO, TIOCGWINSZ, &size));
    screen->columns = (size.ws_col ? size.ws_col : USUAL_COLUMNS) - 1;
    screen->rows = (size.ws_row ? size.ws_row : USUAL_ROWS) - 1;
    screen->row = 0;
    text_add(&screen->frame, SLICE(LOG_ERASE_VIEW WRAP_OFF));
}

void screen_next_line(struct screen *screen)
{
    bool fits = screen->row < screen->rows;
    screen->column = fits ? 0 : screen->columns;
    screen->row += fits;
    if (fits)
        text_add(&screen->frame, SLICE("\r\n"));
}

static void add_what_fits(struct screen *screen, struct slice words)
{
    for (; words.size > 0 && screen_room(screen) > 0; screen->column++) {
        uint32_t code;
        size_t size = utf8_decode(words, &code);
        bool can_show =
            size > 0 && !is_control_character(code) && (size == 1 || screen->has_unicode);
        text_add(&screen->frame, can_show ? slice_first(words, size) : SLICE("?"));
        words = slice_after(words, MAX(size, 1));
    }
}

void screen_print(struct screen *screen, enum ink ink, const char *format, ...)
{
    static const int codes[] = {
        [INK_BOLD] = 1, [INK_FAINT] = 2, [INK_ACCENT] = 36, [INK_WARNING] = 33, [INK_ERROR] = 31};
    char words[PRINT_LIMIT];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(words, sizeof words, format, arguments);
    va_end(arguments);

    bool is_inked = screen->has_colour && ink != INK_PLAIN;
    if (is_inked)
        text_format(&screen->frame, "\033[%dm", codes[ink]);
    add_what_fits(screen, slice_of(words));
    if (is_inked)
        text_add(&screen->frame, SLICE("\033[m"));
}

static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

/* While the terminal is paused, frames are dropped. */
void screen_show(struct screen *screen)
{
    if (screen->row > 0)
        text_format(&screen->frame, "\033[%uA", screen->row);
    text_add(&screen->frame, SLICE("\r" WRAP_ON));
    if (!screen->frame.failed && !is_in_background() && log_keeps_up()) {
        log_set_view_shown(true);
        log_text(text_slice(&screen->frame));
    }
    text_release(&screen->frame);
    screen->frame = (struct text){0};
}

void screen_erase(void)
{
    if (!is_in_background())
        log_text(SLICE(LOG_ERASE_VIEW));
    log_set_view_shown(false);
}
