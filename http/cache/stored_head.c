#include "http/cache/stored_head.h"

/* Room for what a cache and a route add to a response, so that the array is not made twice. */
enum { SPARE_FIELDS = 6 };

struct stored_field {
    uint32_t name_size, value_size;
    uint16_t known;
    bool is_secret;
};

/* After the fields come the reason, and then each name and value. */
struct stored_head {
    struct freshness freshness;
    uint64_t present;
    uint32_t status, reason_size, count;
    struct stored_field fields[];
};

static bool is_among(struct slice name, const struct slice *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (slice_equals_ignoring_case(name, names[i]))
            return true;
    return false;
}

static bool is_stored(const struct http_field *field)
{
    static const struct slice for_one_client[] = {
        SLICE_INIT("Set-Cookie"),
        SLICE_INIT("Set-Cookie2"),
        SLICE_INIT("Authentication-Info"),
        SLICE_INIT("Proxy-Authenticate"),
        SLICE_INIT("Proxy-Authentication-Info"),
        SLICE_INIT("Proxy-Authorization"),
        SLICE_INIT("X-Request-Id"),
        SLICE_INIT("Server-Timing"),
        SLICE_INIT("Age"),
    };
    return !is_among(field->name, for_one_client, COUNT_OF(for_one_client));
}

int stored_head_pack(const struct http_head *response, const struct freshness *freshness,
                     struct arena *arena, struct slice *block)
{
    const struct http_field *first = response->fields.items;
    size_t size = sizeof(struct stored_head) + response->reason.size;
    uint32_t count = 0;
    for (uint32_t i = 0; i < response->fields.count; i++)
        if (is_stored(&first[i])) {
            size += sizeof(struct stored_field) + first[i].name.size + first[i].value.size;
            count++;
        }
    struct stored_head *head = arena_array(arena, 1, size);
    if (!head)
        return -ENOMEM;
    head->freshness = *freshness;
    head->status = response->status;
    head->reason_size = (uint32_t)response->reason.size;
    char *text = slice_put((char *)&head->fields[count], response->reason);
    for (uint32_t i = 0; i < response->fields.count; i++) {
        const struct http_field *field = &first[i];
        if (!is_stored(field))
            continue;
        head->fields[head->count++] =
            (struct stored_field){(uint32_t)field->name.size, (uint32_t)field->value.size,
                                  (uint16_t)field->known, field->is_secret};
        head->present |= HTTP_BIT(field->known);
        text = slice_put(slice_put(text, field->name), field->value);
    }
    *block = (struct slice){(const char *)head, size};
    return 0;
}

static const struct stored_head *head_of(struct slice block)
{
    return (const void *)block.data;
}

int stored_head_unpack(struct slice block, struct arena *arena, struct http_head *response)
{
    const struct stored_head *head = head_of(block);
    uint32_t capacity = head->count + SPARE_FIELDS;
    struct http_field *items = arena_allocate(arena, capacity * sizeof *items);
    if (!items)
        return -ENOMEM;
    const char *text = (const char *)&head->fields[head->count];
    *response = (struct http_head){.status = head->status,
                                   .reason = {text, head->reason_size},
                                   .fields = {items, head->count, capacity, head->present}};
    text += head->reason_size;
    for (uint32_t i = 0; i < head->count; i++) {
        const struct stored_field *field = &head->fields[i];
        items[i].name = (struct slice){text, field->name_size};
        items[i].value = (struct slice){text + field->name_size, field->value_size};
        items[i].known = field->known;
        items[i].is_secret = field->is_secret;
        text += field->name_size + field->value_size;
    }
    return 0;
}

const struct freshness *stored_head_freshness(struct slice block)
{
    return &head_of(block)->freshness;
}

static struct slice opaque_tag(const struct http_head *response)
{
    struct slice tag = http_fields_find(&response->fields, SLICE("ETag"));
    return slice_starts_with(tag, SLICE("W/")) ? slice_after(tag, strlen("W/")) : tag;
}

bool stored_head_is_confirmed(const struct http_head *stored, const struct http_head *not_modified)
{
    struct slice ours = opaque_tag(stored), theirs = opaque_tag(not_modified);
    return !ours.data || !theirs.data || slice_equals(ours, theirs);
}

static bool describes_stored_bytes(struct slice name)
{
    static const struct slice names[] = {SLICE_INIT("Content-Encoding"),
                                         SLICE_INIT("Content-Range"), SLICE_INIT("Content-MD5"),
                                         SLICE_INIT("Content-Digest"), SLICE_INIT("ETag")};
    return is_among(name, names, COUNT_OF(names));
}

int stored_head_update(struct http_head *stored, const struct http_head *not_modified,
                       struct arena *arena)
{
    const struct http_fields *news = &not_modified->fields;
    for (uint32_t i = 0; i < news->count; i++)
        if (!describes_stored_bytes(news->items[i].name))
            http_fields_remove_named(&stored->fields, news->items[i].name);
    for (uint32_t i = 0; i < news->count; i++)
        if (!describes_stored_bytes(news->items[i].name))
            TRY(http_fields_append(&stored->fields, arena, news->items[i]));
    return 0;
}
