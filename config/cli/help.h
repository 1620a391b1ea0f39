/* Help, written from the tables of config/cli/flags.h. */
#pragma once

#include "config/cli/flags.h"

/* For a terminal. */
void help_write_program(struct text *page, const struct program *program);
void help_write_command(struct text *page, const struct syntax *syntax);

/* A section for each command, as Markdown. */
void help_write_reference(struct text *page, const struct program *program);

/* weft(1), in roff. */
void help_write_man_page(struct text *page, const struct program *program);

/* Scripts that complete a command line. */
void help_write_bash_completion(struct text *page, const struct program *program);
void help_write_zsh_completion(struct text *page, const struct program *program);
void help_write_fish_completion(struct text *page, const struct program *program);

/* The topics that every program has, since they describe the program itself. */
struct help_format {
    const char *name;
    const char *summary;
    void (*write)(struct text *page, const struct program *program);
};
extern const struct help_format help_formats[]; /* ends with a row of zeroes */

/* The parts that the formats share, as plain text. Only the usage ends its line. */
void help_write_usage(struct text *page, const struct syntax *syntax);
void help_write_spelling(struct text *into, const struct flag *flag);
void help_write_meaning(struct text *into, const struct flag *flag);

/* Adds `words` to a cell of a Markdown table, where a bar would end the cell. */
void help_write_cell(struct text *page, const char *words);
