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

bool terminal_open(struct terminal *terminal)
{
    *terminal = (struct terminal){.has_colour = !environment_get("NO_COLOR"),
                                  .has_unicode = locale_is_utf8()};
    const char *type = environment_get("TERM");
    return isatty(STDERR_FILENO) && !(type && strcmp(type, "dumb") == 0);
}

void terminal_begin(struct terminal *terminal)
{
    struct winsize size = {0};
    IGNORE(ioctl(STDERR_FILENO, TIOCGWINSZ, &size));
    terminal->columns = (size.ws_col ? size.ws_col : USUAL_COLUMNS) - 1;
    terminal->rows = (size.ws_row ? size.ws_row : USUAL_ROWS) - 1;
    terminal->row = 0;
    text_add(&terminal->frame, SLICE(LOG_ERASE_VIEW WRAP_OFF));
}

void terminal_next_line(struct terminal *terminal)
{
    bool fits = terminal->row < terminal->rows;
    terminal->column = fits ? 0 : terminal->columns;
    terminal->row += fits;
    if (fits)
        text_add(&terminal->frame, SLICE("\r\n"));
}

static void add_what_fits(struct terminal *terminal, struct slice words)
{
    for (; words.size > 0 && terminal_room(terminal) > 0; terminal->column++) {
        uint32_t code;
        size_t size = utf8_decode(words, &code);
        bool can_show =
            size > 0 && !is_control_character(code) && (size == 1 || terminal->has_unicode);
        text_add(&terminal->frame, can_show ? slice_first(words, size) : SLICE("?"));
        words = slice_after(words, MAX(size, 1));
    }
}

void terminal_print(struct terminal *terminal, enum text_style style, const char *format, ...)
{
    static const int codes[] = {[STYLE_BOLD] = 1,
                                [STYLE_FAINT] = 2,
                                [STYLE_ACCENT] = 36,
                                [STYLE_WARNING] = 33,
                                [STYLE_ERROR] = 31};
    char words[PRINT_LIMIT];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(words, sizeof words, format, arguments);
    va_end(arguments);

    bool is_inked = terminal->has_colour && style != STYLE_PLAIN;
    if (is_inked)
        text_format(&terminal->frame, "\033[%dm", codes[style]);
    add_what_fits(terminal, slice_of(words));
    if (is_inked)
        text_add(&terminal->frame, SLICE("\033[m"));
}

static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

/* While the terminal is paused, frames are dropped. */
void terminal_show(struct terminal *terminal)
{
    if (terminal->row > 0)
        text_format(&terminal->frame, "\033[%uA", terminal->row);
    text_add(&terminal->frame, SLICE("\r" WRAP_ON));
    if (!terminal->frame.failed && !is_in_background() && log_keeps_up()) {
        log_set_view_shown(true);
        log_text(text_slice(&terminal->frame));
    }
    text_release(&terminal->frame);
    terminal->frame = (struct text){0};
}

void terminal_erase(void)
{
    if (!is_in_background())
        log_text(SLICE(LOG_ERASE_VIEW));
    log_set_view_shown(false);
}
