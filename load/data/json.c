/* Rows are parsed one at a time, so a large array takes no more memory than as many lines. */
#include "load/data/table_internal.h"

#include "base/memory.h"
#include "config/value/name_map.h"
#include "load/util/json_lookup.h"

struct json_rows {
    struct data_reader *reader;
    const char *text, *at;
    const char *refusal;     /* how an error in the syntax begins */
    size_t count;            /* with the row at hand */
    struct name_map columns; /* to their places in `values` */
    yyjson_val **values;     /* of the row at hand */
};

#define REFUSE(rows, at, ...)                                                              \
    (diagnostics_error(                                                                    \
         (rows)->reader->diagnostics,                                                      \
         data_position_after((rows)->reader,                                               \
                             (struct slice){(rows)->text, (size_t)((at) - (rows)->text)}), \
         __VA_ARGS__),                                                                     \
     false)

static size_t comment_size(const char *at)
{
    if (at[0] == '#' || (at[0] == '/' && at[1] == '/'))
        return strcspn(at, "\r\n");
    if (at[0] != '/' || at[1] != '*')
        return 0;
    const char *end = strstr(at + 2, "*/");
    return end ? (size_t)(end + 2 - at) : strlen(at);
}

static const char *skip_blanks(const char *at)
{
    for (size_t size; (size = strspn(at, " \t\r\n") ?: comment_size(at));)
        at += size;
    return at;
}

/* Returns what follows the closing quote. */
static const char *skip_string(const char *at)
{
    for (at++; *(at += strcspn(at, "\"\\")) == '\\';)
        at += at[1] ? 2 : 1;
    return at + (*at == '"');
}

/* By its braces alone: the parser judges what is between them. */
static const char *skip_object(const char *at)
{
    size_t depth = 0;
    do {
        depth += (size_t)((*at == '{') - (*at == '}'));
        at = *at == '"' ? skip_string(at) : at + (comment_size(at) ?: 1);
    } while (depth > 0 && *at);
    return at;
}

static void take_columns(struct json_rows *rows, yyjson_val *row)
{
    struct data_table *table = rows->reader->table;
    struct arena *arena = rows->reader->arena;
    table->columns = must(arena_array(arena, yyjson_obj_size(row), sizeof(char *)));
    rows->values = must(arena_array(arena, yyjson_obj_size(row), sizeof(yyjson_val *)));
    yyjson_obj_iter members = yyjson_obj_iter_with(row);
    for (yyjson_val *key; (key = yyjson_obj_iter_next(&members)); table->column_count++) {
        const char *name = must(arena_string(arena, slice_of(yyjson_get_str(key))));
        table->columns[table->column_count] = name;
        name_map_put(&rows->columns, name, &rows->values[table->column_count]);
    }
}

static bool find_values(struct json_rows *rows, yyjson_val *row)
{
    yyjson_obj_iter members = yyjson_obj_iter_with(row);
    for (yyjson_val *key; (key = yyjson_obj_iter_next(&members));) {
        yyjson_val **value = (yyjson_val **)name_map_get(&rows->columns, yyjson_get_str(key));
        if (value && *value)
            return REFUSE(rows, rows->at, "row %zu has \"%.200s\" twice", rows->count,
                          yyjson_get_str(key));
        if (value)
            *value = yyjson_obj_iter_get_val(key);
    }
    return true;
}

static bool add_values(struct json_rows *rows)
{
    const struct data_table *table = rows->reader->table;
    ARENA(scratch, 1 << 10);
    for (size_t i = 0; i < table->column_count; i++) {
        yyjson_val *value = rows->values[i];
        if (!value)
            return REFUSE(rows, rows->at, "row %zu lacks \"%.200s\", which the first row has",
                          rows->count, table->columns[i]);
        struct slice text = yyjson_is_null(value) ? DATA_NULL : json_lookup_text(value, &scratch);
        must((char *)text.data);
        data_add_cell(rows->reader, text);
        bool is_json = !yyjson_is_str(value);
        text_add(&rows->reader->is_json, (struct slice){(const char *)&is_json, sizeof is_json});
        rows->values[i] = NULL;
    }
    return true;
}

static bool take_members(struct json_rows *rows, yyjson_val *row)
{
    if (++rows->count == 1)
        take_columns(rows, row);
    if (rows->reader->table->column_count == 0)
        return REFUSE(rows, rows->at, "the first row has no members");
    return find_values(rows, row) && add_values(rows);
}

static bool take_row(struct json_rows *rows)
{
    if (*rows->at != '{')
        return REFUSE(rows, rows->at, "%s: %s", rows->refusal,
                      *rows->at == ']' ? "trailing comma is not allowed" : "expected {");
    const char *end = skip_object(rows->at);
    yyjson_read_err error;
    yyjson_doc *row = json_lookup_parse((struct slice){rows->at, (size_t)(end - rows->at)},
                                        YYJSON_READ_ALLOW_COMMENTS, &error);
    if (!row)
        return REFUSE(rows, rows->at + error.pos, "%s: %s", rows->refusal, error.msg);
    bool is_taken = take_members(rows, yyjson_doc_get_root(row));
    yyjson_doc_free(row);
    rows->at = skip_blanks(end);
    return is_taken;
}

static bool take_sign(struct json_rows *rows, char sign)
{
    if (*rows->at != sign)
        return false;
    rows->at = skip_blanks(rows->at + 1);
    return true;
}

static bool read_array(struct json_rows *rows)
{
    rows->refusal = "not a JSON array of rows";
    if (*rows->at != ']')
        do {
            if (!take_row(rows))
                return false;
        } while (take_sign(rows, ','));
    if (!take_sign(rows, ']'))
        return REFUSE(rows, rows->at, "%s: expected , or ]", rows->refusal);
    return !*rows->at || REFUSE(rows, rows->at, "%s: there is more after its end", rows->refusal);
}

/* The names in a CSV header may be in brackets. */
bool data_is_json(const char *text)
{
    const char *start = skip_blanks(text);
    return *start == '{' || (*start == '[' && strspn(skip_blanks(start + 1), "{\"]"));
}

void data_read_json(struct data_reader *reader, const char *text)
{
    struct json_rows rows = {reader, text, skip_blanks(text),
                             .refusal = "each line must be one JSON object"};
    if (take_sign(&rows, '['))
        read_array(&rows);
    else
        while (*rows.at && take_row(&rows))
            ;
    name_map_release(&rows.columns);
}
