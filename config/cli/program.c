/* Picks the command, and answers what no command has to: help, the version and bad usage. */
#include "config/cli/flags.h"

#include "base/exit.h"
#include "base/log.h"
#include "config/cli/help.h"
#include "config/value/suggest.h"

#include <stdarg.h>
#include <stdio.h>

int usage_error(const struct arguments *arguments, const char *format, ...)
{
    struct problem problem;
    va_list values;
    va_start(values, format);
    vsnprintf(problem.text, sizeof problem.text, format, values);
    va_end(values);
    log_error("%s", problem.text);
    fprintf(stderr, "Run \"weft %s --help\" for flags and examples.\n", arguments->syntax->name);
    return EXIT_STATUS_USAGE;
}

static int print_page(const struct text *page)
{
    if (!page->failed && fputs(page->data, stdout) != EOF && fflush(stdout) == 0)
        return EXIT_STATUS_OK;
    log_error("cannot write to standard output: %s", error_text(last_error()));
    return EXIT_STATUS_FAILED;
}

static const struct command *find_command(const struct program *program, const char *name)
{
    for (const struct command *command = program->commands; command->syntax; command++)
        if (strcmp(command->syntax->name, name) == 0)
            return command;
    return NULL;
}

/* `suggestion` may have been offered other words than the commands. */
static int refuse_unknown(const struct program *program, const char *noun,
                          struct suggestion *suggestion)
{
    for (const struct command *command = program->commands; command->syntax; command++)
        suggestion_offer(suggestion, command->syntax->name);
    if (suggestion->best)
        log_error("unknown %s \"%s\"; did you mean \"%s\"?", noun, suggestion->word,
                  suggestion->best);
    else
        log_error("unknown %s \"%s\"", noun, suggestion->word);
    fputs("Run \"weft --help\" for a list.\n", stderr);
    return EXIT_STATUS_USAGE;
}

static bool is_help(const char *word)
{
    return strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

/* Writes the topic that `wanted` is about, if there is one, and offers it the names of all. */
static void write_topic(struct text *page, const struct program *program, struct suggestion *wanted)
{
    for (const struct topic *topic = program->topics; topic->name; topic++) {
        if (strcmp(topic->name, wanted->word) == 0)
            topic->write(page);
        suggestion_offer(wanted, topic->name);
    }
    for (const struct help_format *format = help_formats; format->name; format++) {
        if (strcmp(format->name, wanted->word) == 0)
            format->write(page, program);
        suggestion_offer(wanted, format->name);
    }
}

static int show_help(const struct program *program, const char *name)
{
    TEXT(page);
    struct suggestion suggestion = {.word = name};
    const struct command *command = name ? find_command(program, name) : NULL;
    if (command)
        help_write_command(&page, command->syntax);
    else if (!name || is_help(name))
        help_write_program(&page, program);
    else
        write_topic(&page, program, &suggestion);
    return page.size || !name ? print_page(&page) : refuse_unknown(program, "topic", &suggestion);
}

static int run_command(const struct program *program, const struct command *command,
                       char *const *words)
{
    AT_EXIT(arguments_release) struct arguments arguments;
    struct problem problem;
    if (arguments_parse(&arguments, command->syntax, words, &problem) < 0)
        return usage_error(&arguments, "%s", problem.text);
    if (arguments.wants_help)
        return show_help(program, command->syntax->name);
    return command->run(&arguments);
}

int program_run(const struct program *program, char *const *argv)
{
    TEXT(page);
    const char *name = argv[0] ? argv[1] : NULL;
    if (!name) {
        help_write_program(&page, program);
        fprintf(stderr, "%.*s", SLICE_FORMAT(text_slice(&page)));
        return EXIT_STATUS_USAGE;
    }
    if (is_help(name))
        return show_help(program, argv[2]);
    if (strcmp(name, "--version") == 0 || strcmp(name, "-V") == 0) {
        text_format(&page, "%s (%s)\n", program->version, program->build);
        return print_page(&page);
    }
    const struct command *command = find_command(program, name);
    if (command)
        return run_command(program, command, argv + 2);
    struct suggestion suggestion = {.word = name};
    suggestion_offer(&suggestion, "help");
    suggestion_offer(&suggestion, "--version");
    return refuse_unknown(program, "command", &suggestion);
}
