#include "config/load/body.h"

static const struct key form_field_keys[] = {
    VALUE_KEY("", &value_text, struct form_field_config, values, NULL, .shape = KEY_LIST),
    {0},
};

const struct schema form_field_schema = {
    sizeof(struct form_field_config), form_field_keys, .shorthand = true,
    .name = VALUE_KEY("name", &value_text, struct form_field_config, name, NULL)};

static const struct value_type value_any = {"any value", sizeof(struct node *), .is_tree = true};

static const struct key json_body_keys[] = {
    VALUE_KEY("", &value_any, struct json_body_config, root, NULL),
    {0},
};

const struct schema json_body_schema = {sizeof(struct json_body_config), json_body_keys,
                                        .shorthand = true};

static void check_part(struct decoder *decoder, void *settings)
{
    const struct part_config *part = settings;
    if (GIVEN(part, value) == GIVEN(part, file) && !part->section.faulty)
        diagnostics_error(decoder->diagnostics, part->section.position,
                          "a part needs exactly one of value and file");
    if (part->file && strstr(part->file, "{{"))
        diagnostics_warning(decoder->diagnostics, POSITION_OF(part, file),
                            "file is not a template, so {{ stands for itself here");
}

#define PART(key, type, help) VALUE_KEY(#key, type, struct part_config, key, help)

static const struct key part_keys[] = {
    PART(value, &value_text, "The content; a template"),
    PART(file, &value_path, "A file that is sent as it is"),
    PART(filename, &value_text,
         "The name that the server is told, by default the file's; a template"),
    VALUE_KEY("type", &value_name, struct part_config, type,
              "Its Content-Type; for a file, by default from the file's name"),
    {0},
};

const struct schema part_schema = {
    sizeof(struct part_config), part_keys, .shorthand = true, .check = check_part,
    .name = VALUE_KEY("name", &value_text, struct part_config, name, NULL)};
