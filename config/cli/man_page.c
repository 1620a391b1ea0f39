#include "config/cli/help.h"

static const char closing_sections[] =
    ".SH EXIT STATUS\n"
    ".TP\n0\nSuccess\n"
    ".TP\n1\nA failure at run time\n"
    ".TP\n2\nBad usage, or a mistake in a file\n"
    ".TP\n3\nA threshold or a failing stop condition tripped\n"
    ".TP\n130\nInterrupted\n"
    ".SH FILES\n"
    ".TP\n/etc/weft/weft.yaml\nWhat the Debian package's service runs\n"
    ".TP\n/usr/share/doc/weft/\nThe whole manual, from that package\n";

/* Unescaped, some would be typeset as look-alikes that no shell takes. */
static const char *const escapes[UINT8_MAX + 1] = {
    ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['`'] = "\\(ga",
    ['^'] = "\\(ha", ['~'] = "\\(ti", ['\n'] = "",
};

/* One line, after `markup`. Whatever `words` holds stays text: \& disarms a leading dot. */
static void write_line(struct text *page, const char *markup, struct slice words)
{
    text_format(page, "%s\\&", markup);
    for (size_t i = 0; i < words.size; i++) {
        const char *escape = escapes[(uint8_t)words.data[i]];
        text_add(page, escape ? slice_of(escape) : (struct slice){words.data + i, 1});
    }
    text_add(page, SLICE("\\fR\n"));
}

static void write_item(struct text *page, struct slice term, struct slice meaning)
{
    write_line(page, ".TP\n\\fB", term);
    write_line(page, "", meaning);
}

static void write_flag(struct text *page, const struct flag *flag)
{
    TEXT(spelling);
    TEXT(meaning);
    help_write_spelling(&spelling, flag);
    help_write_meaning(&meaning, flag);
    write_item(page, text_slice(&spelling), text_slice(&meaning));
}

static void write_synopsis(struct text *page, const struct syntax *syntax)
{
    TEXT(usage);
    help_write_usage(&usage, syntax);
    write_line(page, ".br\n", text_slice(&usage));
}

static void write_command(struct text *page, const struct syntax *syntax)
{
    text_format(page, ".SS weft %s\n", syntax->name);
    write_line(page, "", slice_of(syntax->summary));
    for (const struct flag *flag = syntax->flags; flag->name; flag++)
        write_flag(page, flag);
    text_add(page, SLICE(".PP\nExamples:\n"));
    for (const struct example *example = syntax->examples; example->line; example++)
        write_item(page, slice_of(example->line), slice_of(example->purpose));
}

static void write_topics(struct text *page, const struct program *program)
{
    text_add(page, SLICE(".SH HELP TOPICS\n\\fBweft help\\fR TOPIC prints one of these.\n"));
    for (const struct topic *topic = program->topics; topic->name; topic++)
        write_item(page, slice_of(topic->name), slice_of(topic->summary));
    for (const struct help_format *format = help_formats; format->name; format++)
        write_item(page, slice_of(format->name), slice_of(format->summary));
}

void help_write_man_page(struct text *page, const struct program *program)
{
    /* No hyphenation, which would break flags and paths. */
    text_format(page, ".TH WEFT 1 \"\" \"%s\"\n.nh\n.ad l\n", program->version);
    write_line(page, ".SH NAME\nweft \\- ", slice_of(program->summary));
    text_add(page, SLICE(".SH SYNOPSIS\nweft help [COMMAND|TOPIC]\n"));
    for (const struct command *command = program->commands; command->syntax; command++)
        write_synopsis(page, command->syntax);
    text_add(page, SLICE(".SH COMMANDS\n"));
    for (const struct command *command = program->commands; command->syntax; command++)
        write_command(page, command->syntax);
    write_topics(page, program);
    text_add(page, slice_of(closing_sections));
}
