/* The script is one `case` on "COMMAND PREVIOUS-WORD", whose arms say what may come next. */
#include "config/cli/help.h"

#include <ctype.h>

static const char opening[] =
    "# Completion for bash, from `weft help completion`.\n"
    "_weft() {\n"
    "    local word=$2 previous=$3 command=${COMP_WORDS[1]} choices='' flags='' files=''\n"
    "    # bash splits --flag=value into three words.\n"
    "    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
    "    ((COMP_CWORD > 1)) || command=''\n"
    "    case \"$command $previous\" in\n";

static const char closing[] =
    "    esac\n"
    "    if [[ $files && $word != -* ]]; then\n"
    "        compopt -o filenames 2>/dev/null\n"
    "        mapfile -t COMPREPLY < <(compgen -f -- \"$word\")\n"
    "    else\n"
    "        mapfile -t COMPREPLY < <(compgen -W \"$choices $flags\" -- \"$word\")\n"
    "    fi\n"
    "}\n"
    "complete -F _weft weft\n";

/* Whether a placeholder, or a command's operands, stand for files. */
static bool names_files(const char *placeholder)
{
    static const char *const names[] = {"FILE", "WORKLOAD", "RESULT", "AFTER"};
    for (size_t i = 0; placeholder && i < sizeof names / sizeof *names; i++)
        if (strstr(placeholder, names[i]))
            return true;
    return false;
}

/* Of the alternatives in "N|auto", those in lower case are typed as they stand. */
static void write_choices(struct text *page, struct slice placeholder)
{
    text_add(page, SLICE("choices='"));
    while (placeholder.size) {
        struct slice choice = slice_split(&placeholder, '|');
        if (choice.size && islower((unsigned char)*choice.data))
            text_format(page, " %.*s", SLICE_FORMAT(choice));
    }
    text_add(page, SLICE("'"));
}

static void write_value_arm(struct text *page, const char *command, const struct flag *flag)
{
    text_format(page, "    '%s --%s'", command, flag->name);
    if (flag->letter)
        text_format(page, " | '%s -%c'", command, flag->letter);
    text_add(page, SLICE(") "));
    if (names_files(flag->placeholder))
        text_add(page, SLICE("files=yes"));
    else
        write_choices(page, slice_of(flag->placeholder));
    text_add(page, SLICE(" ;;\n"));
}

static void write_command_arms(struct text *page, const struct syntax *syntax)
{
    for (const struct flag *flag = syntax->flags; flag->name; flag++)
        if (flag->placeholder)
            write_value_arm(page, syntax->name, flag);
    struct slice operands = slice_of(syntax->usage ?: ""), first = slice_split(&operands, ' ');
    if (first.size && islower((unsigned char)*first.data)) {
        text_format(page, "    '%s %s') ", syntax->name, syntax->name);
        write_choices(page, first);
        text_add(page, SLICE(" ;;\n"));
    }
    text_format(page, "    '%s '*) %sflags='", syntax->name,
                names_files(syntax->usage) ? "files=yes " : "");
    for (const struct flag *flag = syntax->flags; flag->name; flag++)
        text_format(page, "--%s ", flag->name);
    text_add(page, SLICE("--help' ;;\n"));
}

static void write_command_names(struct text *page, const struct program *program)
{
    for (const struct command *command = program->commands; command->syntax; command++)
        text_format(page, " %s", command->syntax->name);
}

static void write_help_arm(struct text *page, const struct program *program)
{
    text_add(page, SLICE("    'help help') choices='"));
    write_command_names(page, program);
    for (const struct topic *topic = program->topics; topic->name; topic++)
        text_format(page, " %s", topic->name);
    for (const struct help_format *format = help_formats; format->name; format++)
        text_format(page, " %s", format->name);
    text_add(page, SLICE("' ;;\n"));
}

void help_write_completion(struct text *page, const struct program *program)
{
    text_format(page, "%s    ' '*) flags='--help --version' choices='help", opening);
    write_command_names(page, program);
    text_add(page, SLICE("' ;;\n"));
    write_help_arm(page, program);
    for (const struct command *command = program->commands; command->syntax; command++)
        write_command_arms(page, command->syntax);
    text_add(page, slice_of(closing));
}
