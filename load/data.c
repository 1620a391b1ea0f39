#include "load/data_formats.h"

#include "base/encoding.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/utf8.h"

enum { FILE_LIMIT_MIB = 1024 };

void data_add_cell(struct data_reader *reader, struct slice text)
{
    struct slice cell = {must(arena_string(reader->arena, text)), text.size};
    text_add(&reader->cells, (struct slice){(const char *)&cell, sizeof cell});
}

struct slice data_take_line(struct slice *rest)
{
    size_t size = 0;
    while (size < rest->size && rest->data[size] != '\n' && rest->data[size] != '\r')
        size++;
    size += slice_starts_with(slice_after(*rest, size), SLICE("\r\n")) ? 2 : 1;
    struct slice line = slice_first(*rest, size);
    *rest = slice_after(*rest, size);
    return line;
}

struct position data_position_after(const struct data_reader *reader, struct slice text)
{
    struct position position = {reader->position.source, 1, 1};
    while (text.size > 0) {
        struct slice line = data_take_line(&text);
        if (strchr("\r\n", line.data[line.size - 1]))
            position.line++;
        else
            position.column += (unsigned)utf8_length(line);
    }
    return position;
}

static bool read_text(struct data_reader *reader, struct text *into)
{
    TEXT(bytes);
    struct problem why;
    if (file_read_input(reader->position.source, FILE_LIMIT_MIB, &bytes, &why) < 0) {
        mistakes_add(reader->mistakes, reader->position, "cannot read it: %s", why.text);
        return false;
    }
    if (encoding_decode(text_slice(&bytes), into))
        return true;
    mistakes_add(reader->mistakes, data_position_after(reader, text_slice(into)),
                 "it is not text in one encoding: save it as CSV or JSON Lines in UTF-8");
    return false;
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* JSON has no comments, but one above it must not make it pass for CSV. */
static void read_rows(struct data_reader *reader, const char *text)
{
    const char *start = skip_spaces(text);
    if (strncmp(start, "```", 3) == 0)
        mistakes_add(reader->mistakes,
                     data_position_after(reader, (struct slice){text, (size_t)(start - text)}),
                     "remove the Markdown fence");
    else if (*start == '[' && *skip_spaces(start + 1) == '{')
        data_read_json_array(reader, slice_of(text));
    else if (*start == '{' ||
             (strspn(start, "#/") && *skip_spaces(start + strcspn(start, "\r\n")) == '{'))
        data_read_json_lines(reader, slice_of(text));
    else
        data_read_csv(reader, slice_of(text));
}

static void keep_cells(struct data_reader *reader)
{
    struct data_table *table = reader->table;
    if (reader->cells.size == 0) {
        mistakes_add(reader->mistakes, (struct position){reader->position.source, 1, 1},
                     "there are no rows of data%s",
                     table->column_count ? " under the names of the columns" : "");
        return;
    }
    table->cells =
        must(reader->cells.failed ? NULL : arena_allocate(reader->arena, reader->cells.size));
    memcpy(table->cells, reader->cells.data, reader->cells.size);
    table->row_count = reader->cells.size / sizeof *table->cells / table->column_count;
}

const struct data_table *data_read(const char *path, struct arena *arena, struct mistakes *mistakes)
{
    struct data_reader reader = {must(arena_array(arena, 1, sizeof *reader.table)),
                                 .position.source = path, .arena = arena, .mistakes = mistakes};
    size_t earlier_count = mistakes->count;
    TEXT(text);
    if (read_text(&reader, &text))
        read_rows(&reader, text.data);
    if (mistakes->count == earlier_count)
        keep_cells(&reader);
    text_release(&reader.cells);
    return mistakes->count == earlier_count ? reader.table : NULL;
}
