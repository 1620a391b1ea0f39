#include "load/import/value_kinds.h"

#include "base/strings/span.h"
#include "load/import/names.h"

#include <ctype.h>

enum { SHORTEST_TOKEN = 6, SHORTEST_KEY = 16 };

bool is_like_token(struct slice text)
{
    size_t digits = 0, inner_capitals = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (isspace(byte))
            return false;
        digits += isdigit(byte) != 0;
        inner_capitals += i > 0 && isupper(byte) && islower((unsigned char)text.data[i - 1]);
    }
    return text.size >= SHORTEST_KEY ||
           (text.size >= SHORTEST_TOKEN && (digits || inner_capitals > 2));
}

static bool ends_with_word(struct slice name, const char *words)
{
    TEXT(snake);
    text_add_snake_case(&snake, slice_after(name, name.size - MIN(name.size, 32)));
    return snake.size &&
           is_among(slice_of(strrchr(snake.data, '_') ? strrchr(snake.data, '_') + 1 : snake.data),
                    words);
}

bool is_name_of_id(struct slice name)
{
    return ends_with_word(name, "id ids uuid guid pk key slug sku ref code cursor next after nonce "
                                "state number handle etag match ");
}

bool is_name_of_credential(struct slice name)
{
    static const char *const endings[] = {"token", "secret", "apikey", "sessid", "sessionid"};
    static const char *const parts[] = {"passw",   "passphrase", "authorization", "credential",
                                        "api_key", "api-key",    "session_id",    "session-id",
                                        "csrf",    "xsrf",       "secret_",       "secretk"};
    name = slice_after(name, name.size - MIN(name.size, 100));
    struct slice bare = slice_chop(slice_chop(slice_chop(name, '"'), '\''), ']');
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (contains_ignoring_case(
                slice_after(bare, bare.size - MIN(bare.size, strlen(endings[i]))), endings[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (contains_ignoring_case(name, parts[i]))
            return true;
    return ends_with_word(name, "auth authentication jwt otp totp pass passcode pwd pin session "
                                "sess sid sig signature cvv cvc assertion ");
}

bool is_credential(const struct sent_value *value)
{
    struct slice text = value->meant;
    if (slice_starts_with(text, SLICE("eyJ")) && span_until(text, ".") < text.size)
        return true;
    if (value->place == PLACE_SEGMENT || is_among(text, "true false null undefined "))
        return false;
    bool follows_scheme =
        value->place == PLACE_HEADER && value->written.data > value->within->text.data;
    if (follows_scheme || is_name_of_credential(value->name))
        return true;
    /* A session's cookie may have any name. */
    if (value->place == PLACE_COOKIE && text.size >= SHORTEST_KEY)
        return true;
    return is_like_token(text) && ends_with_word(value->name, "key ticket ") &&
           !contains_ignoring_case(slice_first(value->name, 100), "idempotency");
}
