#include "config/cli/help.h"

#include "base/memory.h"

enum { HELP_COLUMN = 28, PAGE_WIDTH = 80 };

const struct help_format help_formats[] = {
    {"commands", "Every command and flag, as Markdown", help_write_reference},
    {"man", "The same, as a man page", help_write_man_page},
    {"completion", "A script that completes them in bash", help_write_bash_completion},
    {"zsh", "The same for zsh", help_write_zsh_completion},
    {"fish", "The same for fish", help_write_fish_completion},
    {0},
};

/* Two columns. The second is wrapped, and starts on the next line if the first is too wide. */
static void write_row(struct text *page, const char *term, struct slice meaning)
{
    text_format(page, "  %s", term);
    size_t column = 2 + strlen(term);
    for (bool first = true; meaning.size; first = false) {
        struct slice word = slice_split(&meaning, ' ');
        if (first ? column + 2 > HELP_COLUMN : column + 1 + word.size > PAGE_WIDTH) {
            text_add(page, SLICE("\n"));
            column = 0;
        }
        size_t gap = column < HELP_COLUMN ? HELP_COLUMN - column : 1;
        text_format(page, "%*s%.*s", (int)gap, "", SLICE_FORMAT(word));
        column += gap + word.size;
    }
    text_add(page, SLICE("\n"));
}

void help_write_spelling(struct text *into, const struct flag *flag)
{
    if (flag->letter)
        text_format(into, "-%c, ", flag->letter);
    text_format(into, "--%s", flag->name);
    if (flag->placeholder)
        text_format(into, " %s", flag->placeholder);
}

void help_write_meaning(struct text *into, const struct flag *flag)
{
    text_add(into, slice_of(flag->help));
    if (flag->repeatable && !flag->takes_operands)
        text_add(into, SLICE(" (repeatable)"));
    if (flag->environment)
        text_format(into, " (or set %s)", flag->environment);
    if (flag->fallback)
        text_format(into, " (default: %s)", flag->fallback);
}

void help_write_usage(struct text *page, const struct syntax *syntax)
{
    text_format(page, "weft %s", syntax->name);
    if (syntax->usage)
        text_format(page, " %s", syntax->usage);
    text_add(page, syntax->flags->name ? SLICE(" [FLAGS]\n") : SLICE("\n"));
}

static void write_examples(struct text *page, const struct syntax *syntax, const char *indent)
{
    for (const struct example *example = syntax->examples; example->line; example++)
        text_format(page, "%s%s# %s\n%s%s\n", example == syntax->examples ? "" : "\n", indent,
                    example->purpose, indent, example->line);
}

void help_write_command(struct text *page, const struct syntax *syntax)
{
    text_format(page, "%s\n\nUsage: ", syntax->summary);
    help_write_usage(page, syntax);
    text_add(page, SLICE("\nFlags:\n"));
    for (const struct flag *flag = syntax->flags; flag->name; flag++) {
        TEXT(spelling);
        TEXT(meaning);
        text_format(&spelling, "%s", flag->letter ? "" : "    ");
        help_write_spelling(&spelling, flag);
        help_write_meaning(&meaning, flag);
        write_row(page, must(spelling.data), text_slice(&meaning));
    }
    write_row(page, "-h, --help", SLICE("Show this help"));
    text_add(page, SLICE("\nExamples:\n"));
    write_examples(page, syntax, "  ");
}

static void write_topic_row(struct text *page, const char *name, const char *summary)
{
    TEXT(term);
    text_format(&term, "help %s", name);
    write_row(page, must(term.data), slice_of(summary));
}

void help_write_program(struct text *page, const struct program *program)
{
    text_format(page, "%s\n\nUsage: weft COMMAND [ARGUMENTS]\n\nCommands:\n", program->summary);
    for (const struct command *command = program->commands; command->syntax; command++)
        write_row(page, command->syntax->name, slice_of(command->syntax->summary));

    text_add(page, SLICE("\nHelp:\n"));
    write_row(page, "COMMAND --help", SLICE("A command's flags, with examples"));
    for (const struct topic *topic = program->topics; topic->name; topic++)
        write_topic_row(page, topic->name, topic->summary);
    for (const struct help_format *format = help_formats; format->name; format++)
        write_topic_row(page, format->name, format->summary);
    write_row(page, "--version", SLICE("The version"));

    text_add(page, SLICE("\nExamples:\n"));
    for (const struct command *command = program->commands; command->syntax; command++)
        text_format(page, "  %s\n", command->syntax->examples->line);
}

void help_write_cell(struct text *page, const char *words)
{
    for (; *words; words++)
        text_add(page, *words == '|' ? SLICE("\\|") : (struct slice){words, 1});
}

static void write_flag_table(struct text *page, const struct syntax *syntax)
{
    text_add(page, SLICE("| Flag | Meaning |\n|---|---|\n"));
    for (const struct flag *flag = syntax->flags; flag->name; flag++) {
        TEXT(spelling);
        TEXT(meaning);
        help_write_spelling(&spelling, flag);
        help_write_meaning(&meaning, flag);
        text_add(page, SLICE("| `"));
        help_write_cell(page, must(spelling.data));
        text_add(page, SLICE("` | "));
        help_write_cell(page, must(meaning.data));
        text_add(page, SLICE(" |\n"));
    }
    text_add(page, SLICE("\n"));
}

void help_write_reference(struct text *page, const struct program *program)
{
    for (const struct command *command = program->commands; command->syntax; command++) {
        const struct syntax *syntax = command->syntax;
        text_format(page, "%s## weft %s\n\n%s.\n\n    ", command == program->commands ? "" : "\n",
                    syntax->name, syntax->summary);
        help_write_usage(page, syntax);
        text_add(page, SLICE("\n"));
        if (syntax->flags->name)
            write_flag_table(page, syntax);
        text_add(page, SLICE("```sh\n"));
        write_examples(page, syntax, "");
        text_add(page, SLICE("```\n"));
    }
}
