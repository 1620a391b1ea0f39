#include "load/protobuf/decode.h"

#include "base/strings/base64.h"
#include "base/strings/json_text.h"
#include "load/protobuf/number.h"
#include "load/protobuf/time_text.h"

#include <ctype.h>
#include <stdlib.h>

enum { DECODED_LIMIT = DECODED_LIMIT_MIB << 20, ONEOFS_SIZE = 64 };

struct decoder_state {
    const struct descriptor_set *set;
    struct text *json;
    struct problem *problem;
    /* An array of the records of the messages that are open, each message's by number. It moves as
     * it grows, so its items are known by their indexes. */
    struct text records;
    size_t fields_seen; /* a field that is absent takes time too */
    unsigned depth;
};

/* Records that follow one another. */
struct run {
    size_t first, end;
};

static struct wire_record record_at(const struct decoder_state *state, size_t index)
{
    return ((const struct wire_record *)(const void *)state->records.data)[index];
}

static struct wire_record last_of(const struct decoder_state *state, struct run run)
{
    return run.first < run.end ? record_at(state, run.end - 1) : (struct wire_record){0};
}

static int refuse(const struct decoder_state *state, const char *name)
{
    return problem_set(state->problem, -EBADMSG, "it holds no valid %s", name);
}

static int check_size(const struct decoder_state *state)
{
    if (state->json->size + state->fields_seen > DECODED_LIMIT)
        return problem_set(state->problem, -EFBIG, "it is more than %d MiB as JSON",
                           DECODED_LIMIT_MIB);
    return state->json->failed || state->records.failed ? -ENOMEM : 0;
}

static int compare_records(const void *left, const void *right)
{
    const struct wire_record *a = left, *b = right;
    return (a->number > b->number) - (a->number < b->number)
               ?: (a->bytes.data > b->bytes.data) - (a->bytes.data < b->bytes.data);
}

static bool suits(const struct protobuf_field *field, enum wire_type type)
{
    return type == field_wire_type(field) || (type == WIRE_SIZED && field_can_be_packed(field));
}

/* Of the fields of a oneof, only the one that came last is set. */
static void drop_replaced(const struct protobuf_type *type, uint32_t *chosen,
                          struct wire_record *records, size_t *count)
{
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++)
        chosen[type_field_numbered(type, records[i].number)->oneof] = records[i].number;
    for (size_t i = 0; i < *count; i++) {
        unsigned oneof = type_field_numbered(type, records[i].number)->oneof;
        if (!oneof || chosen[oneof] == records[i].number)
            records[kept++] = records[i];
    }
    *count = kept;
}

/* Adds the message's records, which the caller takes off again with `release`. */
static int gather(struct decoder_state *state, const struct protobuf_type *type,
                  struct slice message, struct run *run)
{
    struct wire_record record;
    size_t count = 0;
    uint32_t highest = 0;
    bool is_sorted = true;
    run->first = run->end = state->records.size / sizeof record;
    while (wire_take(&message, &record) > 0) {
        const struct protobuf_field *field = type_field_numbered(type, record.number);
        if (!field || !suits(field, record.type))
            continue;
        text_add(&state->records, (struct slice){(const char *)&record, sizeof record});
        is_sorted &= record.number >= highest;
        highest = record.number;
        count++;
    }
    state->fields_seen += type->fields.count + type->oneof_count;
    TRY(message.size ? refuse(state, type->name) : check_size(state));
    if (!count)
        return 0;

    struct wire_record *records = (struct wire_record *)(void *)state->records.data + run->first;
    if (type->oneof_count) {
        ARENA(scratch, ONEOFS_SIZE);
        uint32_t *chosen = arena_array(&scratch, type->oneof_count + 1, sizeof *chosen);
        if (!chosen)
            return -ENOMEM;
        drop_replaced(type, chosen, records, &count);
    }
    if (!is_sorted)
        qsort(records, count, sizeof record, compare_records);
    run->end += count;
    return 0;
}

static void release(struct decoder_state *state, struct run run)
{
    state->records.size = run.first * sizeof(struct wire_record);
}

/* Takes the field's records, if they come next. */
static struct run take_run(const struct decoder_state *state, struct run *rest,
                           const struct protobuf_field *field)
{
    struct run run = {rest->first, rest->first};
    while (run.end < rest->end && record_at(state, run.end).number == (uint32_t)field->number)
        run.end++;
    rest->first = run.end;
    return run;
}

/* Before a member or an item. */
static void separate(struct text *json)
{
    if (json->failed)
        return;
    char last = json->data[json->size - 1];
    if (last != '{' && last != '[')
        text_add(json, SLICE(","));
}

static void add_base64(struct text *json, struct slice bytes)
{
    text_add(json, SLICE("\""));
    text_add_base64(json, bytes, BASE64_STANDARD);
    text_add(json, SLICE("\""));
}

static int add_message(struct decoder_state *state, const struct protobuf_type *type,
                       struct slice message);

static int add_item(struct decoder_state *state, const struct protobuf_field *field,
                    struct wire_record record)
{
    if (field_is_message(field))
        return add_message(state, field->type, record.bytes);
    if (field->kind == FIELD_STRING)
        text_add_json(state->json, record.bytes);
    else if (field->kind == FIELD_BYTES)
        add_base64(state->json, record.bytes);
    else
        protobuf_number_add_json(state->json, field, record.bits, NUMBER_AS_VALUE);
    return check_size(state);
}

/* The last value counts, but the parts of a message are merged. */
static int add_single(struct decoder_state *state, const struct protobuf_field *field,
                      struct run run)
{
    if (!field_is_message(field) || run.end - run.first < 2)
        return add_item(state, field, last_of(state, run));
    TEXT(whole);
    for (size_t i = run.first; i < run.end; i++)
        text_add(&whole, record_at(state, i).bytes);
    state->fields_seen += whole.size;
    return whole.failed ? -ENOMEM : add_message(state, field->type, text_slice(&whole));
}

static int add_map_entry(struct decoder_state *state, const struct protobuf_type *type,
                         struct slice entry)
{
    const struct protobuf_field *key = &type->fields.items[0], *value = &type->fields.items[1];
    struct run all;
    TRY(gather(state, type, entry, &all));
    struct run rest = all;
    struct wire_record name = last_of(state, take_run(state, &rest, key));
    if (key->kind == FIELD_STRING)
        text_add_json(state->json, name.bytes);
    else
        protobuf_number_add_json(state->json, key, name.bits, NUMBER_AS_KEY);
    text_add(state->json, SLICE(":"));
    TRY(add_single(state, value, rest));
    release(state, all);
    return 0;
}

static int add_packed(struct decoder_state *state, const struct protobuf_field *field,
                      struct slice items)
{
    while (items.size) {
        struct wire_record item = {0};
        if (!wire_take_bits(&items, field_wire_type(field), &item.bits))
            return refuse(state, field->name);
        separate(state->json);
        TRY(add_item(state, field, item));
    }
    return 0;
}

static int add_field(struct decoder_state *state, const struct protobuf_field *field,
                     struct run run)
{
    if (!field->is_repeated)
        return add_single(state, field, run);
    bool is_map = field_is_map(field);
    text_add(state->json, is_map ? SLICE("{") : SLICE("["));
    for (size_t i = run.first; i < run.end; i++) {
        struct wire_record record = record_at(state, i);
        if (record.type != field_wire_type(field)) {
            TRY(add_packed(state, field, record.bytes));
            continue;
        }
        separate(state->json);
        TRY(is_map ? add_map_entry(state, field->type, record.bytes)
                   : add_item(state, field, record));
    }
    text_add(state->json, is_map ? SLICE("}") : SLICE("]"));
    return 0;
}

/* Into an object that is open. */
static int add_members(struct decoder_state *state, const struct protobuf_type *type,
                       struct run rest)
{
    for (size_t i = 0; i < type->fields.count; i++) {
        const struct protobuf_field *field = &type->fields.items[i];
        struct run run = take_run(state, &rest, field);
        if (run.first == run.end && field->has_presence)
            continue;
        separate(state->json);
        text_add_json(state->json, slice_of(field->json_name));
        text_add(state->json, SLICE(":"));
        TRY(add_field(state, field, run));
    }
    return 0;
}

/* One of a type that the descriptors do not have keeps its bytes. */
static int add_any_members(struct decoder_state *state, struct slice any)
{
    struct slice url = wire_bytes(any, ANY_TYPE_URL), packed = wire_bytes(any, ANY_VALUE);
    const struct protobuf_type *type = descriptor_set_find_url(state->set, url);
    if (!url.size && !packed.size)
        return 0;
    text_add(state->json, SLICE("\"@type\":"));
    text_add_json(state->json, url);
    if (type && type_is_ordinary(type)) {
        struct run run;
        TRY(gather(state, type, packed, &run));
        return add_members(state, type, run);
    }
    text_add(state->json, SLICE(",\"value\":"));
    if (type)
        return add_message(state, type, packed);
    add_base64(state->json, packed);
    return 0;
}

static int add_time(struct decoder_state *state, const struct protobuf_type *type,
                    struct slice message)
{
    struct protobuf_time time = {(int64_t)wire_varint(message, TIME_SECONDS, 0),
                                 (int32_t)wire_varint(message, TIME_NANOS, 0)};
    return (type->form == FORM_TIMESTAMP ? timestamp_add_json : duration_add_json)(state->json,
                                                                                   time)
               ? 0
               : refuse(state, type->name);
}

static int add_field_mask(struct decoder_state *state, struct run run)
{
    TEXT(paths);
    for (size_t i = run.first; i < run.end; i++) {
        struct slice path = record_at(state, i).bytes;
        text_add(&paths, slice_first(SLICE(","), i > run.first));
        for (size_t k = 0; k < path.size; k++) {
            char letter = path.data[k];
            if (letter == '_' && k + 1 < path.size)
                letter = (char)toupper((unsigned char)path.data[++k]);
            text_add(&paths, (struct slice){&letter, 1});
        }
    }
    text_add_json(state->json, text_slice(&paths));
    return paths.failed ? -ENOMEM : 0;
}

static int add_by_form(struct decoder_state *state, const struct protobuf_type *type,
                       struct slice message, struct run run)
{
    switch (type->form) {
    case FORM_TIMESTAMP:
    case FORM_DURATION:
        return add_time(state, type, message);
    case FORM_FIELD_MASK:
        return add_field_mask(state, run);
    case FORM_WRAPPER:
        return add_field(state, type->fields.items, run);
    case FORM_VALUE:
        return add_single(state,
                          type_field_numbered(type, last_of(state, run).number ?: VALUE_NULL), run);
    default:
        text_add(state->json, SLICE("{"));
        TRY(type->form == FORM_ANY ? add_any_members(state, message)
                                   : add_members(state, type, run));
        text_add(state->json, SLICE("}"));
        return 0;
    }
}

static int add_message(struct decoder_state *state, const struct protobuf_type *type,
                       struct slice message)
{
    if (++state->depth > PROTOBUF_DEPTH_LIMIT)
        return problem_set(state->problem, -EFBIG, "it nests messages more than %d deep",
                           PROTOBUF_DEPTH_LIMIT);
    struct run run;
    TRY(gather(state, type, message, &run));
    TRY(add_by_form(state, type, message, run));
    release(state, run);
    state->depth--;
    return check_size(state);
}

int protobuf_decode(const struct descriptor_set *set, const struct protobuf_type *type,
                    struct slice message, struct text *json, struct problem *problem)
{
    struct decoder_state state = {set, json, .problem = problem};
    int result = add_message(&state, type, message);
    text_release(&state.records);
    return result;
}
