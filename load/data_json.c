#include "load/data_formats.h"

#include "base/memory.h"

#include <jansson.h>

/* With 15 digits a decimal fraction comes back as it was written; some numbers need all 17. */
static void add_value(struct data_reader *reader, const json_t *value)
{
    if (json_is_string(value)) {
        data_add_cell(reader, (struct slice){json_string_value(value), json_string_length(value)});
        return;
    }
    size_t flags = JSON_COMPACT | JSON_ENCODE_ANY;
    char *text = must(json_dumps(value, flags | JSON_REAL_PRECISION(15)));
    json_auto_t *reread = json_loads(text, JSON_DECODE_ANY, NULL);
    if (!json_equal(value, reread)) {
        free(text);
        text = must(json_dumps(value, flags));
    }
    data_add_cell(reader, slice_of(text));
    free(text);
}

static void take_columns(struct data_reader *reader, json_t *row)
{
    struct data_table *table = reader->table;
    table->columns = must(arena_array(reader->arena, json_object_size(row), sizeof(char *)));
    for (void *at = json_object_iter(row); at; at = json_object_iter_next(row, at))
        table->columns[table->column_count++] =
            must(arena_string(reader->arena, slice_of(json_object_iter_key(at))));
}

static bool take_row(struct data_reader *reader, json_t *row, const char *label)
{
    const struct data_table *table = reader->table;
    if (table->column_count == 0)
        take_columns(reader, row);
    for (size_t i = 0; i < table->column_count; i++) {
        const json_t *value = json_object_get(row, table->columns[i]);
        if (!value) {
            mistakes_add(reader->mistakes, reader->position,
                         "%s lacks \"%.200s\", which the first row has", label, table->columns[i]);
            return false;
        }
        add_value(reader, value);
    }
    return true;
}

static bool take_line(struct data_reader *reader, struct slice line)
{
    json_error_t error;
    json_auto_t *row = json_loadb(line.data, line.size, JSON_REJECT_DUPLICATES, &error);
    if (json_object_size(row) > 0)
        return take_row(reader, row, "this row");
    if (!row && error.column > 0)
        reader->position.column = (unsigned)error.column;
    mistakes_add(reader->mistakes, reader->position,
                 "each line must be one JSON object with members%s%s", row ? "" : ": ",
                 row ? "" : error.text);
    return false;
}

void data_read_json_lines(struct data_reader *reader, struct slice text)
{
    for (unsigned number = 1; text.size > 0; number++) {
        struct slice line = data_take_line(&text), content = slice_trim(line);
        reader->position = (struct position){reader->position.source, number, 1};
        if (content.size > 0 && !strchr("\r\n", *content.data) && !take_line(reader, line))
            return;
    }
}

/* Its first item must be an object. */
void data_read_json_array(struct data_reader *reader, struct slice text)
{
    json_error_t error;
    json_auto_t *rows = json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, &error);
    size_t read_size = rows ? 0 : (size_t)MAX(error.position - 1, 0);
    reader->position = data_position_after(reader, slice_first(text, read_size));
    if (json_object_size(json_array_get(rows, 0)) == 0) {
        mistakes_add(reader->mistakes, reader->position, "not a JSON array of rows: %s",
                     rows ? "the first has no members" : error.text);
        return;
    }
    for (size_t i = 0; i < json_array_size(rows); i++) {
        char label[sizeof "row " + DECIMAL_SIZE];
        (void)snprintf(label, sizeof label, "row %zu", i + 1);
        if (!take_row(reader, json_array_get(rows, i), label))
            return;
    }
}
