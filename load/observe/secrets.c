#include "load/observe/secrets.h"

#include "load/util/redact.h"

/* Many headers and cookies only look like credentials, and hold a word such as "true". */
enum { SHORTEST_SECRET = 4, SHORTEST_IN_A_HEADER = 8 };

static size_t count_of(const struct secrets *secrets)
{
    return MIN(secrets->added, SECRETS_KEPT);
}

void secrets_add(struct secrets *secrets, struct slice value)
{
    if (value.size < SHORTEST_SECRET)
        return;
    for (size_t i = 0; i < count_of(secrets); i++)
        if (slice_equals(text_slice(&secrets->items[i]), value))
            return;
    struct text *kept = &secrets->items[secrets->added++ % SECRETS_KEPT];
    text_release(kept);
    text_add(kept, value);
}

void secrets_release(struct secrets *secrets)
{
    for (size_t i = 0; i < count_of(secrets); i++)
        text_release(&secrets->items[i]);
}

/* How many bytes at the start of `text` stand for `byte`, or 0. */
static size_t spelling_size(struct slice text, char byte)
{
    const char *at = text.data;
    if (text.size >= 3 && at[0] == '%' && ascii_hex_value(at[1]) == (unsigned char)byte >> 4 &&
        ascii_hex_value(at[2]) == (byte & 15))
        return 3;
    if (text.size >= 2 && at[0] == '\\' && at[1] == (byte == '\n' ? 'n' : byte))
        return 2;
    return at[0] == byte || (at[0] == '+' && byte == ' ');
}

/* How many bytes at the start of `text` stand for `secret`, or 0. */
static size_t match_size(struct slice text, struct slice secret, enum excerpt_kind kind)
{
    if (slice_starts_with(text, secret))
        return secret.size;
    size_t size = 0;
    for (size_t i = 0; i < secret.size; i++) {
        if (size == text.size)
            return kind == EXCERPT_CUT && i >= SHORTEST_SECRET ? size : 0;
        size_t step = spelling_size(slice_after(text, size), secret.data[i]);
        if (step == 0)
            return 0;
        size += step;
    }
    return size;
}

void secrets_hide(const struct secrets *secrets, struct text *into, struct slice text,
                  enum excerpt_kind kind)
{
    text_add(into, SLICE(""));
    while (text.size > 0) {
        size_t longest = 0;
        for (size_t i = 0; i < count_of(secrets); i++) {
            size_t size = match_size(text, text_slice(&secrets->items[i]), kind);
            longest = MAX(longest, size);
        }
        text_add(into, longest ? REDACTED : text.data[0] ? slice_first(text, 1) : SLICE("\\x00"));
        text = slice_after(text, MAX(longest, 1));
    }
}

/* Keeps what stands before the separator, if there is one. */
static void hide_after(struct secrets *secrets, struct text *into, struct slice text,
                       char separator)
{
    struct slice secret = text;
    slice_split(&secret, separator);
    secret = secret.size ? secret : text;
    text_add(into, slice_first(text, text.size - secret.size));
    text_add(into, secret.size ? REDACTED : SLICE(""));
    if (secret.size >= SHORTEST_IN_A_HEADER)
        secrets_add(secrets, secret);
}

static bool is_named(const struct http_field *header, const char *name)
{
    return slice_equals_ignoring_case(header->name, slice_of(name));
}

/* Their names hold words such as "access" and "auth", but their values are public. */
static bool is_public(const struct http_field *header)
{
    struct slice cors = SLICE("Access-Control-");
    return slice_equals_ignoring_case(slice_first(header->name, cors.size), cors) ||
           is_named(header, "WWW-Authenticate");
}

void secrets_hide_header(struct secrets *secrets, struct text *into,
                         const struct http_field *header)
{
    struct slice rest = header->value;
    if (is_named(header, "Cookie")) {
        while (rest.size > 0) {
            hide_after(secrets, into, slice_split(&rest, ';'), '=');
            text_add(into, rest.size ? SLICE(";") : SLICE(""));
        }
    } else if (is_named(header, "Set-Cookie")) {
        hide_after(secrets, into, slice_split(&rest, ';'), '=');
        text_format(into, "%s%.*s", rest.size ? ";" : "", SLICE_FORMAT(rest));
    } else if (is_named(header, "Authorization") || is_named(header, "Proxy-Authorization")) {
        hide_after(secrets, into, rest, ' ');
    } else if (!is_public(header) && redact_is_secret(header->name, rest)) {
        hide_after(secrets, into, rest, '\0');
    } else {
        text_add(into, rest);
    }
}
