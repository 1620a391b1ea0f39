#include "http/accept.h"

#include "base/text.h"

enum { FULL_QUALITY = 1000 };

enum exactness { NO_MATCH, ANYTHING, SAME_TYPE, SAME_NAME, SAME_PARAMETERS, EXACTNESS_COUNT };

struct match {
    enum exactness exactness;
    unsigned quality;
};

struct parameter {
    struct slice name, value;
};

/* As slice_split, but it trims, and passes over quoted strings. */
static struct slice next_part(struct slice *rest, char separator)
{
    size_t size = 0;
    for (bool quoted = false; size < rest->size && (quoted || rest->data[size] != separator);) {
        quoted ^= rest->data[size] == '"';
        size += quoted && rest->data[size] == '\\' ? 2 : 1;
    }
    struct slice part = slice_first(*rest, size);
    *rest = slice_after(*rest, size + 1);
    return slice_trim(part);
}

static struct parameter next_parameter(struct slice *rest)
{
    struct slice value = next_part(rest, ';');
    struct slice name = next_part(&value, '=');
    value = slice_trim(value);
    if (value.size >= 2 && value.data[0] == '"')
        value = slice_first(slice_after(value, 1), value.size - 2);
    return (struct parameter){name, value};
}

/* Empty if there is none. */
static struct slice find_parameter(struct slice parameters, struct slice name)
{
    while (parameters.size) {
        struct parameter parameter = next_parameter(&parameters);
        if (slice_equals_ignoring_case(parameter.name, name))
            return parameter.value;
    }
    return SLICE("");
}

/* In thousandths. What is not a number is 0. */
static unsigned parse_quality(struct slice text)
{
    struct slice units = slice_split(&text, '.');
    uint64_t whole = 0, thousandths;
    char decimals[] = "000";
    slice_put(decimals, slice_first(text, 3));
    if ((units.size && !slice_to_number(units, &whole)) ||
        !slice_to_number((struct slice){decimals, 3}, &thousandths))
        return 0;
    return whole ? FULL_QUALITY : (unsigned)thousandths;
}

static enum exactness match_name(struct slice wanted, struct slice offered)
{
    if (slice_equals_ignoring_case(wanted, offered))
        return SAME_NAME;
    if (slice_equals(wanted, SLICE("*")) || slice_equals(wanted, SLICE("*/*")))
        return ANYTHING;
    bool same_type =
        slice_equals_ignoring_case(slice_split(&wanted, '/'), slice_split(&offered, '/'));
    return same_type && slice_equals(wanted, SLICE("*")) ? SAME_TYPE : NO_MATCH;
}

static struct match match_member(struct slice member, struct slice offer)
{
    struct match match = {match_name(next_part(&member, ';'), next_part(&offer, ';')),
                          FULL_QUALITY};
    while (member.size) {
        struct parameter wanted = next_parameter(&member);
        struct slice offered = find_parameter(offer, wanted.name);
        if (slice_equals_ignoring_case(wanted.name, SLICE("q")))
            match.quality = parse_quality(wanted.value);
        else if (offered.size && !slice_equals_ignoring_case(offered, wanted.value))
            match.exactness = NO_MATCH;
        else if (offered.size && match.exactness == SAME_NAME)
            match.exactness = SAME_PARAMETERS;
    }
    return match;
}

static void match_list(struct match *best, struct slice list, struct slice offer)
{
    while (list.size) {
        struct match match = match_member(next_part(&list, ','), offer);
        if (match.exactness > best->exactness)
            *best = match;
    }
}

unsigned http_preference(const struct http_fields *fields, struct slice name, struct slice offer)
{
    struct match best = {NO_MATCH, 0};
    for (uint32_t i = 0; i < fields->count; i++)
        if (slice_equals_ignoring_case(fields->items[i].name, name))
            match_list(&best, fields->items[i].value, offer);
    return best.quality ? best.quality * EXACTNESS_COUNT + best.exactness : 0;
}

int http_vary_add(struct http_fields *fields, struct arena *arena, struct slice name)
{
    TEXT(names);
    struct slice list;
    for (uint32_t index = 0; (list = http_fields_next(fields, SLICE("Vary"), &index)).data;) {
        if (http_list_has(list, name) || http_list_has(list, SLICE("*")))
            return 0;
        if (list.size > 0)
            text_format(&names, "%.*s, ", SLICE_FORMAT(list));
    }
    struct slice value = names.size > 0 ? ARENA_JOIN(arena, text_slice(&names), name) : name;
    if (names.failed || !value.data)
        return -ENOMEM;
    http_fields_remove_named(fields, SLICE("Vary"));
    return http_fields_add(fields, arena, SLICE("Vary"), value);
}
