#include "load/import/names.h"

#include "base/memory.h"

#include <ctype.h>

enum { LONGEST_NAME = 48 };

static bool starts_word(const unsigned char *at, const unsigned char *end)
{
    return !isalnum(at[-1]) ||
           (isupper(*at) && (islower(at[-1]) || (at + 1 < end && islower(at[1]))));
}

void text_add_snake_case(struct text *into, struct slice words)
{
    const unsigned char *bytes = (const unsigned char *)words.data;
    size_t start = into->size;
    for (size_t i = 0; i < MIN(words.size, LONGEST_NAME); i++) {
        if (!isalnum(bytes[i]))
            continue;
        if (into->size > start && starts_word(bytes + i, bytes + words.size))
            text_add(into, SLICE("_"));
        text_add(into, (struct slice){&(char){ascii_lower(words.data[i])}, 1});
    }
}

const char *names_make(struct names *names, struct slice words, const char *fallback)
{
    struct recording *recording = names->recording;
    TEXT(text);
    text_add_snake_case(&text, words);
    const char *base = text.size && isalpha((unsigned char)*text.data)
                           ? recording_keep(recording, text_slice(&text)).data
                           : recording_format(recording, "%s%s%s", fallback, text.size ? "_" : "",
                                              text.data ?: "");
    const char *name = base;
    for (size_t *last = (size_t *)name_map_get(&names->taken, base);
         name_map_get(&names->taken, name);)
        name = recording_format(recording, "%s_%zu", base, ++*last);
    size_t *last = must(arena_allocate(&recording->arena, sizeof *last));
    *last = 1;
    name_map_put(&names->taken, name, last);
    return name;
}

void names_release(struct names *names)
{
    name_map_release(&names->taken);
}
