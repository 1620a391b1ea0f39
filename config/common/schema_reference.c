/* A schema as Markdown. */
#include "config/yaml/schema.h"

#include "base/memory.h"
#include "config/cli/help.h"

/* False for a section that is only its shorthand. */
static bool has_table(const struct schema *schema)
{
    return schema && (*schema->keys[0].name || schema->keys[1].name);
}

static void write_type(struct text *page, const struct value_type *type)
{
    if (!type->choices)
        text_add(page, slice_of(type->name));
    for (size_t i = 0; type->choices && type->choices[i]; i++)
        text_format(page, "%s`%s`", i ? " or " : "", type->choices[i]);
}

static void write_row(struct text *page, const struct key *key)
{
    static const char *const shapes[] = {
        [KEY_SINGLE] = "", [KEY_LIST] = ", in a list", [KEY_NAMED] = ", by name"};
    text_format(page, "| `%s` | ", key->name);
    if (has_table(key->schema))
        text_add(page, SLICE("map"));
    else
        write_type(page, key->schema ? key->schema->keys[0].type : key->type);
    text_add(page, slice_of(shapes[key->shape]));

    if (key->fallback && *key->fallback)
        text_format(page, " | `%s` | ", key->fallback);
    else
        text_format(page, " | %s | ", key->required ? "required" : "");
    help_write_cell(page, key->help);
    text_add(page, SLICE(" |\n"));
}

static void write_shorthand(struct text *page, const struct key *first)
{
    if (*first->name)
        text_format(page, "The value of `%s` alone may stand for the map.\n\n", first->name);
    else
        text_format(page, "%s.\n\n", first->help);
}

static void write_section(struct text *page, const struct schema *schema, const char *path)
{
    static const char *const steps[] = {
        [KEY_SINGLE] = "", [KEY_LIST] = "[]", [KEY_NAMED] = ".NAME"};
    if (schema->shorthand)
        write_shorthand(page, schema->keys);
    text_add(page, SLICE("| Key | Value | Default | Meaning |\n|---|---|---|---|\n"));
    for (const struct key *key = schema->keys; key->name; key++)
        if (*key->name)
            write_row(page, key);

    for (const struct key *key = schema->keys; key->name; key++) {
        if (!has_table(key->schema) || key->schema->is_defaults)
            continue;
        TEXT(inner);
        text_format(&inner, "%s%s%s%s", path, *path ? "." : "", key->name, steps[key->shape]);
        text_format(page, "\n### `%s`\n\n", (const char *)must(inner.data));
        write_section(page, key->schema, inner.data);
    }
}

void schema_write_reference(const struct schema *schema, struct text *page)
{
    text_add(page, SLICE("### Top level\n\n"));
    write_section(page, schema, "");
}
