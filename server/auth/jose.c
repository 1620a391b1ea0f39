#include "server/auth/jose.h"

#include "base/error.h"
#include "base/strings/base64.h"

static void *allocate(void *arena, size_t size)
{
    return arena_allocate(arena, size);
}

static void *reallocate(void *arena, void *old, size_t old_size, size_t size)
{
    void *fresh = arena_allocate(arena, size);
    return fresh ? memcpy(fresh, old, MIN(old_size, size)) : NULL;
}

static void keep(void *arena, void *memory)
{
    (void)arena, (void)memory;
}

#define ALLOCATOR(arena) (&(yyjson_alc){allocate, reallocate, keep, arena})

int jose_decode(struct slice base64url, struct arena *arena, struct slice *bytes)
{
    char *storage = arena_allocate(arena, base64url.size);
    if (!storage)
        return -ENOMEM;
    return base64_decode(base64url, BASE64_URL, storage, bytes) ? 0 : -EINVAL;
}

int jose_parse(struct slice json, struct arena *arena, yyjson_val **object, size_t *fault_at)
{
    yyjson_read_err error;
    yyjson_doc *document = yyjson_read_opts((char *)json.data, json.size, YYJSON_READ_NUMBER_AS_RAW,
                                            ALLOCATOR(arena), &error);
    if (!document && fault_at)
        *fault_at = error.pos;
    if (!document)
        return error.code == YYJSON_READ_ERROR_MEMORY_ALLOCATION ? -ENOMEM : -EINVAL;
    *object = yyjson_doc_get_root(document);
    return yyjson_is_obj(*object) ? 0 : -EINVAL;
}

yyjson_val *jose_member(yyjson_val *object, struct slice name)
{
    yyjson_val *found = NULL;
    yyjson_obj_iter members = yyjson_obj_iter_with(object);
    for (yyjson_val *key; (key = yyjson_obj_iter_next(&members));)
        if (yyjson_equals_strn(key, name.data, name.size))
            found = yyjson_obj_iter_get_val(key);
    return found;
}

struct slice jose_string(yyjson_val *object, struct slice name)
{
    yyjson_val *value = jose_member(object, name);
    return yyjson_is_str(value) ? (struct slice){yyjson_get_str(value), yyjson_get_len(value)}
                                : (struct slice){0};
}

bool jose_has(yyjson_val *value, const char *string)
{
    yyjson_arr_iter items = yyjson_arr_iter_with(value);
    for (yyjson_val *item; (item = yyjson_arr_iter_next(&items));)
        if (yyjson_equals_str(item, string))
            return true;
    return yyjson_equals_str(value, string);
}

int jose_text(yyjson_val *value, struct arena *arena, struct slice *text)
{
    if (!value || yyjson_is_null(value))
        *text = SLICE("");
    else if (yyjson_is_str(value))
        *text = (struct slice){yyjson_get_str(value), yyjson_get_len(value)};
    else
        text->data = yyjson_val_write_opts(value, 0, ALLOCATOR(arena), &text->size, NULL);
    return text->data ? 0 : -ENOMEM;
}
