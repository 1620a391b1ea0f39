/* Finds a part of a response, and says in words which part it is. */
#include "load/script/detail.h"
#include "load/script/inspector.h"

yyjson_val *inspector_json(struct inspector *inspector)
{
    if (inspector->events)
        return NULL;
    struct slice text = inspector->body, mark = SLICE("\xef\xbb\xbf");
    if (!inspector->json && !inspector->json_error.code)
        inspector->json =
            json_lookup_parse(slice_after(text, slice_starts_with(text, mark) ? mark.size : 0), 0,
                              &inspector->json_error);
    return yyjson_doc_get_root(inspector->json);
}

struct probe_value probe_find(struct inspector *inspector, const struct probe *probe)
{
    if (probe->kind == PROBE_BODY)
        return (struct probe_value){.text = inspector->body.size ? inspector->body : SLICE("")};
    if (probe->kind == PROBE_HEADER && !inspector->response)
        return (struct probe_value){0};
    if (probe->kind == PROBE_HEADER)
        return (struct probe_value){.text = response_field(inspector->response, probe->name)};
    yyjson_val *value = json_lookup(inspector_json(inspector), probe->name);
    return (struct probe_value){
        value ? json_lookup_text(value, inspector->scratch) : (struct slice){0}, value};
}

void probe_add_subject(struct text *into, const struct probe *probe)
{
    static const char *const subjects[] = {[PROBE_BODY] = "the body",
                                           [PROBE_HEADER] = "the header ",
                                           [PROBE_JSON] = "the JSON value at "};
    text_add(into, slice_of(subjects[probe->kind]));
    detail_add_name(into, probe->kind == PROBE_JSON && !probe->name.size ? SLICE("the top")
                                                                         : probe->name);
}

void probe_add_absence(struct text *into, const struct inspector *inspector,
                       const struct probe *probe)
{
    probe_add_subject(into, probe);
    text_add(into, SLICE(" is missing"));
    if (probe->kind != PROBE_JSON || inspector->json)
        return;
    if (inspector->events)
        text_add(into, inspector->events->count ? SLICE(" from every event")
                                                : SLICE(", as there was no event"));
    else if (inspector->body.size == 0)
        text_add(into, SLICE(", as the body is empty"));
    else
        text_format(into, ", as the body is not JSON (%s at byte %zu)", inspector->json_error.msg,
                    inspector->json_error.pos);
}
