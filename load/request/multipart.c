#include "load/request/multipart.h"

#include "base/hash/fingerprint.h"

#define BOUNDARY_PREFIX "weft-"

enum { BOUNDARY_SIZE = sizeof BOUNDARY_PREFIX - 1 + 2 * sizeof(uint64_t) };

struct rendered_part {
    struct slice head, value;
};

void multipart_add(struct multipart *multipart, struct multipart_part part)
{
    multipart->parts.items[multipart->parts.count++] = part;
    if (part.file)
        multipart->fingerprint =
            fingerprint_add(fingerprint_add_number(multipart->fingerprint, part.file->size),
                            text_slice(&part.file->contents));
}

static bool is_in_values(struct slice boundary, const struct rendered_part *parts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (parts[i].value.size &&
            memmem(parts[i].value.data, parts[i].value.size, boundary.data, boundary.size))
            return true;
    return false;
}

/* It follows from the content, so a run can be repeated, and a body that was sent before can be
 * sent inside another. */
static struct slice choose_boundary(const struct multipart *multipart,
                                    const struct rendered_part *parts,
                                    char storage[static BOUNDARY_SIZE])
{
    struct slice boundary = {storage, BOUNDARY_SIZE};
    uint64_t bits = multipart->fingerprint;
    for (size_t i = 0; i < multipart->parts.count; i++)
        bits = fingerprint_add(bits, parts[i].value);
    do {
        bits = fingerprint_add_number(bits, 1);
        char *end = slice_put(storage, SLICE(BOUNDARY_PREFIX));
        for (unsigned shift = 0; shift < 64; shift += 8)
            end = ascii_put_hex(end, (unsigned char)(bits >> shift));
    } while (is_in_values(boundary, parts, multipart->parts.count));
    return boundary;
}

static int set_type(struct http_fields *fields, struct slice boundary, struct arena *arena)
{
    struct slice given = http_fields_get(fields, HTTP_CONTENT_TYPE);
    struct slice type = SLICE("multipart/form-data"), family = SLICE("multipart/");
    if (slice_equals_ignoring_case(slice_first(given, family.size), family))
        type = memmem(given.data, given.size, "boundary=", strlen("boundary="))
                   ? slice_split(&given, ';')
                   : given;
    type = ARENA_JOIN(arena, type, SLICE("; boundary="), boundary);
    if (!type.data)
        return -ENOMEM;
    TRY(http_fields_copy(fields, fields, arena));
    return http_fields_set(fields, arena, HTTP_CONTENT_TYPE, type);
}

static int assemble(const struct multipart *multipart, const struct rendered_part *parts,
                    struct slice boundary, struct arena *arena, struct body *body)
{
    size_t count = multipart->parts.count;
    for (size_t i = 0; i <= count; i++) {
        struct slice dashes = i ? SLICE("\r\n--") : SLICE("--");
        struct slice text = i < count ? ARENA_JOIN(arena, dashes, boundary, SLICE("\r\n"),
                                                   parts[i].head, parts[i].value)
                                      : ARENA_JOIN(arena, dashes, boundary, SLICE("--\r\n"));
        if (!text.data)
            return -ENOMEM;
        body_add(body, text, i < count ? multipart->parts.items[i].file : NULL);
    }
    return 0;
}

int multipart_render(const struct multipart *multipart, const struct user_state *user,
                     struct arena *arena, struct http_fields *fields, const struct body **body)
{
    size_t count = multipart->parts.count;
    struct rendered_part *parts = arena_array(arena, count, sizeof *parts);
    struct body *made = body_create(count + 1, arena);
    if (!parts || !made)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        const struct multipart_part *part = &multipart->parts.items[i];
        TRY(template_render(part->head, user, arena, &parts[i].head));
        if (part->value)
            TRY(template_render(part->value, user, arena, &parts[i].value));
    }
    char storage[BOUNDARY_SIZE];
    struct slice boundary = choose_boundary(multipart, parts, storage);
    TRY(assemble(multipart, parts, boundary, arena, made));
    *body = made;
    return set_type(fields, boundary, arena);
}
