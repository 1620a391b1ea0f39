/* The command line. One table of flags drives parsing, --help and the reference page.
 *
 * Flags stand before or after operands, until `--`. A value is written `-c10`, `-c 10`,
 * `--name value` or `--name=value`. Of a flag that is not repeatable, the last value counts. */
#pragma once

#include "base/text.h"
#include "config/value/value.h"

struct flag {
    const char *name;              /* without dashes */
    const char *placeholder;       /* "ADDR"; NULL for a switch, whose type is value_bool */
    const struct value_type *type; /* says what the member at `offset` is */
    size_t offset;                 /* in the command's options */
    const char *help;
    char letter;
    bool repeatable;         /* the member is an ARRAY_OF the type */
    bool takes_operands;     /* it is repeatable, and the operands after it are further values */
    const char *environment; /* a variable that stands in for the flag */
    const char *fallback;    /* the default, as it would be typed; otherwise zeroes */
};

/* A row. After the help may come more members: `.letter = 'c', .fallback = "10"`. */
#define FLAG(long_name, value_name, value_type, options, member, ...)           \
    {                                                                           \
        .name = (long_name), .placeholder = (value_name), .type = (value_type), \
        .offset = offsetof(options, member), .help = __VA_ARGS__                \
    }

#define SWITCH(long_name, options, member, ...) \
    FLAG(long_name, NULL, &value_bool, options, member, __VA_ARGS__)

struct example {
    const char *line; /* the whole command */
    const char *purpose;
};

/* What a command accepts. Both tables end with a row of zeroes. */
struct syntax {
    const char *name;
    const char *summary;
    const char *usage; /* the operands, as in "UPSTREAM..." */
    size_t least_operands, most_operands;
    const struct flag *flags;
    size_t options_size;
    const struct example *examples;
};

struct arguments {
    const struct syntax *syntax;
    void *options; /* the struct that the flags' offsets are in */
    ARRAY_OF(const char *) operands;
    bool wants_help; /* parsing stopped at -h or --help */
    bool *given;     /* for each flag */
    struct arena arena;
};

/* Parses the words that follow the command's name; they must outlive `arguments`. Returns 0 or
 * -EINVAL. Release `arguments` either way. */
MUST_CHECK int arguments_parse(struct arguments *arguments, const struct syntax *syntax,
                               char *const *words, struct problem *problem);
void arguments_release(struct arguments *arguments);

/* Whether the flag of this name, or its environment variable, was given. */
bool flag_given(const struct arguments *arguments, const char *name);

struct command {
    const struct syntax *syntax;
    int (*run)(const struct arguments *arguments); /* returns the exit status */
};

/* A page that `weft help NAME` prints. */
struct topic {
    const char *name;
    const char *summary;
    void (*write)(struct text *page);
};

/* Both tables end with a row of zeroes. */
struct program {
    const char *summary;
    const char *version, *build; /* the name with its number, and what --version adds to that */
    const struct command *commands;
    const struct topic *topics;
};

/* All of main: runs the command that `argv` names and returns its exit status. Help and the version
 * go to standard output, with status 0; bad usage goes to standard error, with status 2.
 * `weft help commands` prints every command's help as Markdown. */
int program_run(const struct program *program, char *const *argv);

/* For bad usage that only the command can see. Prints it as the parser would, and returns 2. */
PRINTF_LIKE(2) int usage_error(const struct arguments *arguments, const char *format, ...);
