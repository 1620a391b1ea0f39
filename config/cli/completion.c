/* Each shell's script is one `case` on "COMMAND PREVIOUS-WORD", whose arms say what may come next.
 */
#include "config/cli/help.h"

#include <ctype.h>

struct shell {
    const char *opening, *closing;
    const char *arm_start, *arm_or, *arm_then, *arm_end;
    const char *any_word; /* follows a pattern's closing quote */
    const char *set_choices, *set_flags, *set_files;
};

#define BOURNE_SYNTAX                                                                            \
    .arm_start = "    ", .arm_or = " | ", .arm_then = ")", .arm_end = " ;;\n", .any_word = "'*", \
    .set_choices = " choices=", .set_flags = " flags=", .set_files = " files=yes"

static const struct shell bash = {
    "# Completion for bash, from `weft help completion`.\n"
    "_weft() {\n"
    "    local word=$2 previous=$3 command=${COMP_WORDS[1]} choices='' flags='' files=''\n"
    "    # bash splits --flag=value into three words.\n"
    "    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
    "    ((COMP_CWORD > 1)) || command=''\n"
    "    case \"$command $previous\" in\n",

    "    esac\n"
    "    if [[ $files && $word != -* ]]; then\n"
    "        compopt -o filenames 2>/dev/null\n"
    "        mapfile -t COMPREPLY < <(compgen -f -- \"$word\")\n"
    "    else\n"
    "        mapfile -t COMPREPLY < <(compgen -W \"$choices $flags\" -- \"$word\")\n"
    "    fi\n"
    "}\n"
    "complete -F _weft weft\n",
    BOURNE_SYNTAX};

static const struct shell zsh = {
    "#compdef weft\n"
    "# Completion for zsh, from `weft help zsh`. Save it as _weft, in a folder of $fpath.\n"
    "local previous=$words[CURRENT-1] command=$words[2] choices='' flags='' files=''\n"
    "compset -P 1 '--*=' && previous=${IPREFIX%=}\n"
    "((CURRENT > 2)) || command=''\n"
    "case \"$command $previous\" in\n",

    "esac\n"
    "if [[ -n $files && $PREFIX != -* ]]; then\n"
    "    _files\n"
    "else\n"
    "    compadd -- ${=choices} ${=flags}\n"
    "fi\n",
    BOURNE_SYNTAX};

static const struct shell fish = {
    "# Completion for fish, from `weft help fish`.\n"
    "function __weft_complete\n"
    "    set -l words (commandline -opc)\n"
    "    set -l word (commandline -ct)\n"
    "    set -l previous $words[-1]\n"
    "    set -l prefix (string match -r -- '^--[^=]*=' $word)\n"
    "    if test -n \"$prefix\"\n"
    "        set previous (string trim -rc = -- $prefix)\n"
    "        set word (string replace -- $prefix '' $word)\n"
    "    end\n"
    "    set -l choices; set -l flags; set -l files\n"
    "    switch \"$words[2] $previous\"\n",

    "    end\n"
    "    if test -n \"$files\"; and not string match -q -- '-*' $word\n"
    "        printf '%s\\n' \"$prefix\"(__fish_complete_path $word)\n"
    "    else\n"
    "        printf '%s\\n' \"$prefix\"(string split -n -- ' ' \"$choices $flags\")\n"
    "    end\n"
    "end\n"
    "complete -c weft -f -a '(__weft_complete)'\n",
    .arm_start = "    case ",
    .arm_or = " ",
    .arm_then = "",
    .arm_end = "\n",
    .any_word = "*'",
    .set_choices = "; set choices ",
    .set_flags = "; set flags ",
    .set_files = "; set files yes"};

/* Whether a placeholder, or a command's operands, stand for files. */
static bool names_files(const char *placeholder)
{
    static const char *const names[] = {"FILE", "DIR", "WORKLOAD", "RESULT", "AFTER"};
    for (size_t i = 0; placeholder && i < COUNT_OF(names); i++)
        if (strstr(placeholder, names[i]))
            return true;
    return false;
}

/* Of the alternatives in "N|auto", those in lower case are typed as they stand. */
static void write_choices(struct text *page, const struct shell *shell, struct slice placeholder)
{
    text_format(page, "%s'", shell->set_choices);
    while (placeholder.size) {
        struct slice choice = slice_split(&placeholder, '|');
        if (choice.size && islower((unsigned char)*choice.data))
            text_format(page, " %.*s", SLICE_FORMAT(choice));
    }
    text_format(page, "'%s", shell->arm_end);
}

static void write_value_arm(struct text *page, const struct shell *shell, const char *command,
                            const struct flag *flag)
{
    text_format(page, "%s'%s --%s'", shell->arm_start, command, flag->name);
    if (flag->letter)
        text_format(page, "%s'%s -%c'", shell->arm_or, command, flag->letter);
    text_add(page, slice_of(shell->arm_then));
    if (names_files(flag->placeholder))
        text_format(page, "%s%s", shell->set_files, shell->arm_end);
    else
        write_choices(page, shell, slice_of(flag->placeholder));
}

static void begin_first_operand_arm(struct text *page, const struct shell *shell,
                                    const char *command)
{
    text_format(page, "%s'%s %s'%s", shell->arm_start, command, command, shell->arm_then);
}

static void begin_default_arm(struct text *page, const struct shell *shell, const char *command)
{
    text_format(page, "%s'%s %s%s", shell->arm_start, command, shell->any_word, shell->arm_then);
}

static void write_command_arms(struct text *page, const struct shell *shell,
                               const struct syntax *syntax)
{
    for (const struct flag *flag = syntax->flags; flag->name; flag++)
        if (flag->placeholder)
            write_value_arm(page, shell, syntax->name, flag);
    struct slice operands = slice_of(syntax->usage ?: ""), first = slice_split(&operands, ' ');
    if (first.size && islower((unsigned char)*first.data)) {
        begin_first_operand_arm(page, shell, syntax->name);
        write_choices(page, shell, first);
    }
    begin_default_arm(page, shell, syntax->name);
    text_format(page, "%s%s'", names_files(syntax->usage) ? shell->set_files : "",
                shell->set_flags);
    for (const struct flag *flag = syntax->flags; flag->name; flag++)
        text_format(page, "--%s ", flag->name);
    text_format(page, "--help'%s", shell->arm_end);
}

static void write_command_names(struct text *page, const struct program *program)
{
    for (const struct command *command = program->commands; command->syntax; command++)
        text_format(page, " %s", command->syntax->name);
}

static void write_help_arm(struct text *page, const struct shell *shell,
                           const struct program *program)
{
    begin_first_operand_arm(page, shell, "help");
    text_format(page, "%s'", shell->set_choices);
    write_command_names(page, program);
    for (const struct topic *topic = program->topics; topic->name; topic++)
        text_format(page, " %s", topic->name);
    for (const struct help_format *format = help_formats; format->name; format++)
        text_format(page, " %s", format->name);
    text_format(page, "'%s", shell->arm_end);
}

static void write_script(struct text *page, const struct shell *shell,
                         const struct program *program)
{
    text_add(page, slice_of(shell->opening));
    begin_default_arm(page, shell, "");
    text_format(page, "%s'--help --version'%s'help", shell->set_flags, shell->set_choices);
    write_command_names(page, program);
    text_format(page, "'%s", shell->arm_end);
    write_help_arm(page, shell, program);
    for (const struct command *command = program->commands; command->syntax; command++)
        write_command_arms(page, shell, command->syntax);
    text_add(page, slice_of(shell->closing));
}

void help_write_bash_completion(struct text *page, const struct program *program)
{
    write_script(page, &bash, program);
}

void help_write_zsh_completion(struct text *page, const struct program *program)
{
    write_script(page, &zsh, program);
}

void help_write_fish_completion(struct text *page, const struct program *program)
{
    write_script(page, &fish, program);
}
