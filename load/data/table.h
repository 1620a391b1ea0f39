/* A data file, in memory: rows of text under named columns. Once read it never changes, so all
 * workers share it. */
#pragma once

#include "config/value/diagnostics.h"

struct data_table {
    const char **columns; /* their names, all different */
    size_t column_count;
    size_t row_count;       /* at least 1 */
    const char *text;       /* of the cells, end to end and row after row */
    const uint32_t *bounds; /* where each cell starts in it, and then where the last ends */
    const bool *is_json;    /* for each cell: it is no string. NULL for CSV, which has only text. */
};

/* The text of a cell that is null in JSON. No other can be that, as it is not UTF-8. */
#define DATA_NULL SLICE("\xff")

/* Reads CSV with a header, JSON Lines or a JSON array of objects into `arena`. Returns NULL after
 * adding an error. */
const struct data_table *data_read(const char *path, struct arena *arena,
                                   struct diagnostics *diagnostics);

/* Rows wrap round. Its data is NULL for JSON's null. */
static inline struct slice data_cell(const struct data_table *table, uint64_t row, size_t column)
{
    const uint32_t *bound = &table->bounds[row % table->row_count * table->column_count + column];
    struct slice cell = {table->text + bound[0], bound[1] - bound[0]};
    return slice_equals(cell, DATA_NULL) ? (struct slice){0} : cell;
}

static inline bool data_cell_is_json(const struct data_table *table, uint64_t row, size_t column)
{
    return table->is_json && table->is_json[row % table->row_count * table->column_count + column];
}
