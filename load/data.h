/* A data file, in memory: rows of text under named columns. Once read it never changes, so all
 * workers share it. */
#pragma once

#include "config/mistakes.h"

struct data_table {
    const char **columns; /* their names, all different */
    size_t column_count;
    size_t row_count;    /* at least 1 */
    struct slice *cells; /* row after row; each is followed by a NUL */
};

/* Reads CSV with a header, JSON Lines or a JSON array of objects into `arena`. Returns NULL after
 * adding a mistake. */
const struct data_table *data_read(const char *path, struct arena *arena,
                                   struct mistakes *mistakes);

/* Rows wrap round. */
static inline struct slice data_cell(const struct data_table *table, uint64_t row, size_t column)
{
    return table->cells[row % table->row_count * table->column_count + column];
}
