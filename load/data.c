#include "load/data_formats.h"

#include "base/error.h"
#include "base/memory.h"
#include "load/request.h"

#include <iconv.h>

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

/* Replaces `into` with the text as UTF-8. */
static bool convert(struct slice bytes, const char *encoding, struct text *into)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return false;
    text_release(into);
    char *next = (char *)bytes.data, piece[4096];
    bool is_valid = true;
    while (is_valid && bytes.size > 0) {
        char *end = piece;
        size_t room = sizeof piece;
        is_valid = iconv(converter, &next, &bytes.size, &end, &room) != (size_t)-1 ||
                   last_error() == -E2BIG;
        text_add(into, (struct slice){piece, sizeof piece - room});
    }
    iconv_close(converter);
    return is_valid && !into->failed;
}

/* What is not Unicode is taken for what a spreadsheet on Windows writes. */
static bool decode(struct slice bytes, struct text *into)
{
    if (slice_starts_with(bytes, SLICE("\xff\xfe")) || (bytes.size > 1 && !bytes.data[1]))
        return convert(bytes, "UTF-16LE", into);
    if (slice_starts_with(bytes, SLICE("\xfe\xff")) || (bytes.size > 1 && !bytes.data[0]))
        return convert(bytes, "UTF-16BE", into);
    return convert(bytes, "UTF-8", into) || convert(bytes, "WINDOWS-1252", into);
}

static bool read_text(struct data_reader *reader, struct text *into)
{
    TEXT(bytes);
    int error = request_read_file(reader->position.source, &bytes);
    if (error < 0) {
        mistakes_add(reader->mistakes, reader->position, "cannot read it: %s", error_text(error));
        return false;
    }
    if (decode(text_slice(&bytes), into) && strlen(into->data ?: "") == into->size)
        return true;
    mistakes_add(reader->mistakes, reader->position, "it is not text: save it as CSV in UTF-8");
    return false;
}

static void read_rows(struct data_reader *reader, const char *text)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    while (slice_starts_with(slice_of(text), slice_of(byte_order_mark)))
        text += strlen(byte_order_mark);
    const char *start = text + strspn(text, " \t\r\n");
    bool is_array = *start == '[' && start[1 + strspn(start + 1, " \t\r\n")] == '{';
    if (*start == '{' || is_array)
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
        read_rows(&reader, text.data ?: "");
    if (mistakes->count == earlier_count)
        keep_cells(&reader);
    text_release(&reader.cells);
    return mistakes->count == earlier_count ? reader.table : NULL;
}
