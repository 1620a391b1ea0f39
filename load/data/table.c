#include "load/data/table_internal.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/strings/encoding.h"
#include "base/strings/utf8.h"

enum { FILE_LIMIT_MIB = 1024, BYTE_ORDER_MARK = 0xfeff };

/* A byte of a file becomes at most three of UTF-8. */
_Static_assert(3ULL * FILE_LIMIT_MIB << 20 <= UINT32_MAX, "the bounds of cells must fit");

static void add_bound(struct data_reader *reader)
{
    uint32_t bound = (uint32_t)reader->size;
    text_add(&reader->bounds, (struct slice){(const char *)&bound, sizeof bound});
}

/* No cell is longer than it was written. */
void data_add_cell(struct data_reader *reader, struct slice text)
{
    slice_put(must(text.size <= reader->room - reader->size ? reader->cells + reader->size : NULL),
              text);
    reader->size += text.size;
    add_bound(reader);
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

static bool is_plain_utf8(struct slice bytes)
{
    uint32_t code = 0;
    for (size_t size; bytes.size > 0; bytes = slice_after(bytes, size))
        if (!(size = utf8_decode(bytes, &code)) || code == 0 || code == BYTE_ORDER_MARK)
            return false;
    return true;
}

static bool read_text(struct data_reader *reader, struct text *into)
{
    TEXT(bytes);
    struct problem why;
    if (file_read_input(reader->position.source, FILE_LIMIT_MIB, &bytes, &why) < 0) {
        diagnostics_error(reader->diagnostics, reader->position, "cannot read it: %s", why.text);
        return false;
    }
    /* The usual file is not held twice. */
    if (is_plain_utf8(text_slice(&bytes))) {
        *into = bytes;
        bytes = (struct text){0};
        return true;
    }
    must(text_make_room(into, bytes.size) ? into->data : NULL);
    if (encoding_decode(text_slice(&bytes), into))
        return true;
    diagnostics_error(reader->diagnostics, data_position_after(reader, text_slice(into)),
                      "it is not text in one encoding: save it as CSV or JSON Lines in UTF-8");
    return false;
}

static void read_rows(struct data_reader *reader)
{
    TEXT(text);
    if (!read_text(reader, &text))
        return;
    reader->room = text.size;
    reader->cells = must(arena_allocate(reader->arena, reader->room));
    add_bound(reader);
    struct slice blanks = {text.data, strspn(text.data, " \t\r\n")};
    if (strncmp(text.data + blanks.size, "```", 3) == 0)
        diagnostics_error(reader->diagnostics, data_position_after(reader, blanks),
                          "remove the Markdown fence");
    else if (data_is_json(text.data))
        data_read_json(reader, text.data);
    else
        data_read_csv(reader, text_slice(&text));
}

static void keep_cells(struct data_reader *reader)
{
    struct data_table *table = reader->table;
    struct slice bounds = ARENA_JOIN(reader->arena, text_slice(&reader->bounds));
    table->bounds = must(reader->bounds.failed ? NULL : (void *)bounds.data);
    table->text = reader->cells;
    if (reader->is_json.size || reader->is_json.failed) {
        struct slice is_json = ARENA_JOIN(reader->arena, text_slice(&reader->is_json));
        table->is_json = must(reader->is_json.failed ? NULL : (void *)is_json.data);
    }
    size_t count = bounds.size / sizeof *table->bounds - 1;
    if (count > 0)
        table->row_count = count / table->column_count;
    else
        diagnostics_error(reader->diagnostics, (struct position){reader->position.source, 1, 1},
                          "there are no rows of data%s",
                          table->column_count ? " under the names of the columns" : "");
}

const struct data_table *data_read(const char *path, struct arena *arena,
                                   struct diagnostics *diagnostics)
{
    struct data_reader reader = {must(arena_array(arena, 1, sizeof *reader.table)),
                                 .position.source = path, .arena = arena,
                                 .diagnostics = diagnostics};
    size_t earlier_count = diagnostics->error_count;
    read_rows(&reader);
    if (diagnostics->error_count == earlier_count)
        keep_cells(&reader);
    text_release(&reader.bounds);
    text_release(&reader.is_json);
    return diagnostics->error_count == earlier_count ? reader.table : NULL;
}
