/* What the readers of data files share. */
#pragma once

#include "load/data/table.h"

struct data_reader {
    struct data_table *table;
    char *cells;              /* the table's text, with room for all of the file */
    size_t size, room;        /* of that */
    struct text bounds;       /* the table's array, which grows */
    struct text is_json;      /* likewise */
    struct position position; /* of the row at hand */
    struct arena *arena;
    struct diagnostics *diagnostics;
};

void data_add_cell(struct data_reader *reader, struct slice text);

/* Takes a line and its end, which is LF, CRLF or CR. */
struct slice data_take_line(struct slice *rest);

/* Where the file goes on after `text`, which is its start. */
struct position data_position_after(const struct data_reader *reader, struct slice text);

bool data_is_json(const char *text);

/* Both take UTF-8, set the columns and add the cells. They stop at the first error. */
void data_read_csv(struct data_reader *reader, struct slice text);
void data_read_json(struct data_reader *reader, const char *text);
