#include "load/util/redact.h"

#include "base/strings/percent.h"

static bool begins_with(struct slice text, const char *word)
{
    return slice_equals_ignoring_case(slice_first(text, strlen(word)), slice_of(word));
}

static bool contains(struct slice text, const char *word)
{
    for (; text.size > 0; text = slice_after(text, 1))
        if (begins_with(text, word))
            return true;
    return false;
}

/* The APIs of language models count text in tokens, as in max_tokens. Leaves the rest of the name.
 */
static struct slice without_count_of_tokens(struct slice name)
{
    static const char *const counts[] = {"max_tokens",   "prompt_tokens", "completion_tokens",
                                         "input_tokens", "output_tokens", "total_tokens"};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        size_t start = name.size - MIN(name.size, strlen(counts[i]));
        if (begins_with(slice_after(name, start), counts[i]))
            return slice_first(name, start);
    }
    return name;
}

bool redact_is_secret(struct slice name, struct slice value)
{
    /* An escape in a name could hide any of the others. */
    static const char *const name_parts[] = {
        "auth", "cookie", "token",  "secret", "key",    "pass", "pwd",  "sess",
        "sid",  "cred",   "sig",    "jwt",    "csrf",   "xsrf", "code", "hmac",
        "otp",  "api",    "access", "assert", "ticket", "%",
    };
    static const char *const beginnings[] = {"Bearer", "Basic ", "eyJ"};
    name = without_count_of_tokens(name);
    for (size_t i = 0; i < COUNT_OF(name_parts); i++)
        if (contains(name, name_parts[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(beginnings); i++)
        if (begins_with(value, beginnings[i]))
            return true;
    return contains(value, "://") && contains(value, "@");
}

static void add_ascii(struct text *into, struct slice text)
{
    text_add_percent_encoded(into, text, PERCENT_NON_ASCII);
}

/* Takes the text up to and with the first of the separators. */
static struct slice take_through(struct slice *rest, const char *separators)
{
    size_t size = 0;
    while (size < rest->size && !strchr(separators, rest->data[size]))
        size++;
    struct slice taken = slice_first(*rest, size + 1);
    *rest = slice_after(*rest, taken.size);
    return taken;
}

/* For any text that may hold NAME=VALUE pairs, as a URL does. */
static void redact_pairs(struct text *into, struct slice rest)
{
    while (rest.size > 0) {
        struct slice name = take_through(&rest, "=?&;/");
        add_ascii(into, name);
        if (name.data[name.size - 1] != '=')
            continue;
        struct slice after = rest, value = slice_split(&after, '&');
        if (redact_is_secret(name, value)) {
            text_add(into, REDACTED);
            rest = slice_after(rest, value.size);
        }
    }
}

void redact_url(struct text *into, const struct url *url)
{
    text_format(into, "%s://%s", url->scheme == URL_HTTPS ? "https" : "http", url->authority);
    redact_pairs(into, slice_of(url->target));
}

void redact_field(struct text *into, const struct http_field *field)
{
    text_format(into, "%.*s: ", SLICE_FORMAT(field->name));
    redact_pairs(into, redact_is_secret(field->name, field->value) ? REDACTED : field->value);
}
