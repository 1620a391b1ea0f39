#include "load/protobuf/input.h"

#include "load/protobuf/wire.h"
#include "load/util/json_lookup.h"

#include <errno.h>

static int copy_text(yyjson_val *value, struct arena *arena, struct slice *text)
{
    struct slice found = json_lookup_text(value, arena);
    *text = found.data ? ARENA_JOIN(arena, found) : found;
    return text->data ? 0 : -ENOMEM;
}

static int convert(yyjson_val *value, unsigned depth, struct arena *arena,
                   struct protobuf_input *input)
{
    if (!yyjson_is_ctn(value)) {
        input->kind = yyjson_is_null(value)  ? INPUT_NULL
                      : yyjson_is_str(value) ? INPUT_STRING
                                             : INPUT_PLAIN;
        return copy_text(value, arena, &input->text);
    }
    if (depth > PROTOBUF_DEPTH_LIMIT)
        return -EINVAL;
    input->kind = yyjson_is_arr(value) ? INPUT_LIST : INPUT_MAP;
    input->members.count = yyjson_get_len(value);
    input->members.items = arena_array(arena, input->members.count, sizeof *input);
    if (!input->members.items)
        return -ENOMEM;
    yyjson_arr_iter items = yyjson_arr_iter_with(value);
    yyjson_obj_iter keys = yyjson_obj_iter_with(value);
    for (size_t i = 0; i < input->members.count; i++) {
        struct protobuf_input *member = &input->members.items[i];
        yyjson_val *key = yyjson_obj_iter_next(&keys);
        member->origin = input->origin;
        if (key)
            TRY(copy_text(key, arena, &member->key));
        TRY(convert(key ? yyjson_obj_iter_get_val(key) : yyjson_arr_iter_next(&items), depth + 1,
                    arena, member));
    }
    return 0;
}

int input_parse_json(struct protobuf_input *input, struct arena *arena)
{
    yyjson_read_err error;
    yyjson_doc *document = json_lookup_parse(input->text, 0, &error);
    if (!document)
        return error.code == YYJSON_READ_ERROR_MEMORY_ALLOCATION ? -ENOMEM : -EINVAL;
    int result = convert(yyjson_doc_get_root(document), 1, arena, input);
    yyjson_doc_free(document);
    return result;
}
