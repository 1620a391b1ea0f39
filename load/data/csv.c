#include "load/data/table_internal.h"

#include "base/memory.h"
#include "config/value/name_map.h"

#include <csv.h>

struct csv_reader {
    struct data_reader *reader;
    struct text fields;   /* of the row at hand: an array of slices */
    struct arena texts;   /* that they point into */
    unsigned header_line; /* 0 until the header is read */
    bool in_row, failed;
};

static void take_field(void *data, size_t size, void *argument)
{
    struct csv_reader *csv = argument;
    struct slice field = {must(arena_string(&csv->texts, (struct slice){data, size})), size};
    text_add(&csv->fields, (struct slice){(const char *)&field, sizeof field});
}

static void forget_fields(struct csv_reader *csv)
{
    csv->fields.size = 0;
    arena_release(&csv->texts);
}

static void take_header(struct csv_reader *csv, const struct slice *cells, size_t count)
{
    struct data_reader *reader = csv->reader;
    const char **columns = must(arena_array(reader->arena, count, sizeof *columns));
    NAME_MAP(seen);
    for (size_t i = 0; i < count && !csv->failed; i++) {
        columns[i] = must(arena_string(reader->arena, slice_trim(cells[i])));
        csv->failed = *columns[i] && name_map_put(&seen, columns[i], columns[i]);
        if (csv->failed)
            diagnostics_error(reader->diagnostics, reader->position,
                              "two columns are named \"%.200s\"", columns[i]);
    }
    reader->table->columns = columns;
    reader->table->column_count = count;
    csv->header_line = reader->position.line;
}

/* Empty cells at the end of a row are a spreadsheet's padding. Returns how many cells to keep. */
static size_t take_cells(struct csv_reader *csv, const struct slice *cells, size_t count)
{
    struct data_reader *reader = csv->reader;
    size_t filled = count, wanted = reader->table->column_count;
    while (filled > 0 && slice_trim(cells[filled - 1]).size == 0)
        filled--;
    if (filled == 0 || csv->failed)
        return 0;
    if (!csv->header_line) {
        take_header(csv, cells, filled);
        return 0;
    }
    csv->failed = count < wanted || filled > wanted;
    if (csv->failed)
        diagnostics_error(
            reader->diagnostics, reader->position,
            "this row has %zu field%s, but line %u names %zu column%s%s", count,
            count == 1 ? "" : "s", csv->header_line, wanted, wanted == 1 ? "" : "s",
            reader->size == 0 && filled > wanted ? "; if that line is a title, remove it" : "");
    return csv->failed ? 0 : wanted;
}

static void take_row(__attribute__((unused)) int terminator, void *argument)
{
    struct csv_reader *csv = argument;
    csv->in_row = false;
    if (csv->fields.size == 0)
        return;
    const struct slice *cells = must(csv->fields.failed ? NULL : (void *)csv->fields.data);
    size_t kept = take_cells(csv, cells, csv->fields.size / sizeof *cells);
    for (size_t i = 0; i < kept; i++)
        data_add_cell(csv->reader, cells[i]);
    forget_fields(csv);
}

/* The one that the header has most of, outside quotes. */
static char find_separator(struct slice text)
{
    static const char separators[] = ",;\t|";
    size_t counts[sizeof separators] = {0}, best = 0;
    bool quoted = false, begun = false;
    for (size_t i = 0; i < text.size && (quoted || !begun || !strchr("\r\n", text.data[i])); i++) {
        const char *found = quoted ? NULL : strchr(separators, text.data[i]);
        quoted ^= text.data[i] == '"';
        begun |= !found && !strchr(" \r\n", text.data[i]);
        if (found && ++counts[found - separators] > counts[best])
            best = (size_t)(found - separators);
    }
    return separators[best];
}

/* Takes the line by which Excel is told the separator. Returns 0 if there is none. */
static char take_declared_separator(struct slice *text)
{
    struct slice rest = *text, line = data_take_line(&rest);
    line = slice_after(line, slice_starts_with(line, SLICE("\"")));
    if (!slice_equals_ignoring_case(slice_first(line, 4), SLICE("sep=")) || line.size < 6)
        return 0;
    *text = rest;
    return line.data[4];
}

static int is_space(unsigned char byte)
{
    return byte == ' ';
}

/* Line by line, so that an error has a place. A quote inside a bare field is only a character, but
 * one that is never closed would swallow the rest of the file. */
void data_read_csv(struct data_reader *reader, struct slice text)
{
    struct csv_reader csv = {.reader = reader};
    AT_EXIT(csv_free) struct csv_parser parser;
    csv_init(&parser, CSV_REPALL_NL);
    char declared = take_declared_separator(&text);
    csv_set_delim(&parser, (unsigned char)(declared ?: find_separator(text)));
    csv_set_space_func(&parser, is_space);

    for (unsigned number = declared ? 2 : 1; text.size > 0 && !csv.failed; number++) {
        if (!csv.in_row)
            reader->position = (struct position){reader->position.source, number, 1};
        csv.in_row = true;
        struct slice line = data_take_line(&text);
        if (csv_parse(&parser, line.data, line.size, take_field, take_row, &csv) < line.size)
            must(NULL);
    }
    csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
    if (!csv.failed && csv_fini(&parser, take_field, take_row, &csv) != 0)
        diagnostics_error(reader->diagnostics, reader->position,
                          "a quote in this row is never closed");
    forget_fields(&csv);
    text_release(&csv.fields);
}
