/* Help, written from the tables of config/flags.h. */
#pragma once

#include "config/flags.h"

/* For a terminal. */
void help_write_program(struct text *page, const struct program *program);
void help_write_command(struct text *page, const struct syntax *syntax);

/* A section for each command, as Markdown. */
void help_write_reference(struct text *page, const struct program *program);

/* Adds `words` to a cell of a Markdown table, where a bar would end the cell. */
void help_write_cell(struct text *page, const char *words);
