#include "load/script/detail.h"

#include "load/template/symbol_table.h"
#include "load/util/printable.h"
#include "load/util/redact.h"

enum {
    SHOWN_SIZE = 100,
    SCANNED_SIZE = 2 * SHOWN_SIZE,
    SHORTEST_SECRET = 4, /* anything shorter would be found everywhere */
};

struct detail detail_begin(struct user_state *user, const struct http_request *request)
{
    return (struct detail){.user = user, .request = request};
}

const char *detail_end(struct detail *detail)
{
    struct user_memory *memory = detail->text.failed ? NULL : user_state_memory(detail->user);
    if (!memory) {
        text_release(&detail->text);
        return "there is no memory to say more";
    }
    text_release(&memory->detail);
    memory->detail = detail->text;
    return memory->detail.data;
}

/* The start of a value, and which of its bytes are part of a known credential. */
struct excerpt {
    struct slice value;
    bool is_secret[SCANNED_SIZE];
};

static void mark(struct excerpt *excerpt, struct slice secret)
{
    if (secret.size < SHORTEST_SECRET)
        return;
    struct slice rest = slice_first(excerpt->value, SCANNED_SIZE - 1 + secret.size);
    for (const char *at;
         rest.size && (at = memmem(rest.data, rest.size, secret.data, secret.size));) {
        size_t offset = (size_t)(at - excerpt->value.data);
        memset(excerpt->is_secret + offset, true, MIN(secret.size, SCANNED_SIZE - offset));
        rest = slice_after(rest, (size_t)(at - rest.data) + secret.size);
    }
}

/* A server may echo a token without its scheme, or one cookie without its name. */
static void mark_field(struct excerpt *excerpt, const struct http_field *field)
{
    bool is_cookie = field->known == HTTP_COOKIE;
    for (struct slice rest = field->value; rest.size > 0;) {
        struct slice part = slice_trim(slice_split(&rest, ';')), after = part;
        slice_split(&after, is_cookie ? '=' : ' ');
        mark(excerpt, after.size ? after : part);
    }
}

static void mark_request(struct excerpt *excerpt, const struct http_head *head)
{
    for (uint32_t i = 0; i < head->fields.count; i++)
        if (redact_is_secret(head->fields.items[i].name, head->fields.items[i].value))
            mark_field(excerpt, &head->fields.items[i]);
    struct slice query = head->target;
    for (slice_split(&query, '?'); query.size > 0;) {
        struct slice value = slice_split(&query, '&'), name = slice_split(&value, '=');
        if (redact_is_secret(name, value))
            mark(excerpt, value);
    }
}

static void add_without_own_secrets(struct text *into, const struct detail *detail,
                                    struct slice value)
{
    struct excerpt excerpt = {.value = value};
    const struct symbol_table *symbols = detail->user->workload->symbols;
    for (size_t i = 0; i < symbols->secrets.count; i++)
        mark(&excerpt, symbol_text(&symbols->secrets.items[i], detail->user));
    if (detail->request)
        mark_request(&excerpt, &detail->request->head);
    for (size_t i = 0; i < MIN(value.size, SCANNED_SIZE); i++)
        if (!excerpt.is_secret[i])
            text_add(into, (struct slice){value.data + i, 1});
        else if (i == 0 || !excerpt.is_secret[i - 1])
            text_add(into, REDACTED);
}

/* Returns whether all of it fitted. */
static bool add_start(struct text *into, struct slice bytes)
{
    TEXT(printable);
    text_add_printable(&printable, slice_first(bytes, SCANNED_SIZE));
    size_t size = MIN(printable.size, SHOWN_SIZE);
    while (size < printable.size && (printable.data[size] & 0xc0) == 0x80)
        size--;
    text_add(into, slice_first(text_slice(&printable), size));
    return size == printable.size;
}

void detail_add_name(struct text *into, struct slice name)
{
    if (!add_start(into, name))
        text_add(into, SLICE("..."));
}

/* So that a check of /code or /authorized can still be debugged. */
static bool is_too_plain_to_hide(struct slice value)
{
    uint64_t number;
    return !value.size || (value.size < SHORTEST_SECRET && slice_to_number(value, &number)) ||
           slice_equals(value, SLICE("true")) || slice_equals(value, SLICE("false")) ||
           slice_equals(value, SLICE("null"));
}

void detail_add_value(struct detail *detail, struct slice name, struct slice value)
{
    if (redact_is_secret(name, SLICE("")) && !is_too_plain_to_hide(value)) {
        text_add(&detail->text, REDACTED);
        return;
    }
    TEXT(known);
    TEXT(shown);
    add_without_own_secrets(&known, detail, value);
    redact_text(&shown, known.data ?: "");
    text_add(&detail->text, SLICE("\""));
    bool is_whole = add_start(&detail->text, text_slice(&shown)) && value.size <= SCANNED_SIZE &&
                    strlen(known.data ?: "") == known.size;
    text_add(&detail->text, SLICE("\""));
    if (!is_whole)
        text_format(&detail->text, "... (%zu bytes)", value.size);
}
