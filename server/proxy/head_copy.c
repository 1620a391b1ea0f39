#include "server/proxy/head_copy.h"

#include "base/error.h"

int head_copy_text(struct slice *text, struct arena *arena)
{
    *text = text->size > 0 ? ARENA_JOIN(arena, *text) : SLICE("");
    return text->data ? 0 : -ENOMEM;
}

int head_copy_fields(struct http_fields *fields, struct arena *arena)
{
    TRY(http_fields_copy(fields, fields, arena));
    for (uint32_t i = 0; i < fields->count; i++) {
        TRY(head_copy_text(&fields->items[i].name, arena));
        TRY(head_copy_text(&fields->items[i].value, arena));
    }
    return 0;
}

int head_copy(struct http_head *head, struct arena *arena)
{
    struct slice *texts[] = {&head->method, &head->target, &head->authority, &head->reason,
                             &head->protocols};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        TRY(head_copy_text(texts[i], arena));
    TRY(head_copy_fields(&head->fields, arena));
    if (!head->cgi_variables)
        return 0;
    struct http_fields *variables = arena_allocate(arena, sizeof *variables);
    if (!variables)
        return -ENOMEM;
    *variables = *head->cgi_variables;
    head->cgi_variables = variables;
    return head_copy_fields(variables, arena);
}
