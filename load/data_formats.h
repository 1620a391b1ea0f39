/* What the readers of data files share. */
#pragma once

#include "load/data.h"

struct data_reader {
    struct data_table *table;
    struct text cells;        /* an array of slices, which grows */
    struct position position; /* of the row at hand */
    struct arena *arena;
    struct mistakes *mistakes;
};

void data_add_cell(struct data_reader *reader, struct slice text);

/* Takes a line and its end, which is LF, CRLF or CR. */
struct slice data_take_line(struct slice *rest);

/* Where the file goes on after `text`, which is its start. */
struct position data_position_after(const struct data_reader *reader, struct slice text);

/* All take UTF-8, set the columns and add the cells. They stop at the first mistake. */
void data_read_csv(struct data_reader *reader, struct slice text);
void data_read_json_lines(struct data_reader *reader, struct slice text);
void data_read_json_array(struct data_reader *reader, struct slice text);
