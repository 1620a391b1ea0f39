#include "tls/names.h"

#include "base/hash/fnv.h"
#include "base/memory.h"
#include "tls/openssl.h"

/* "*.example.com" is a wildcard with the text "example.com". */
struct regex {
    struct slice text;
    bool wildcard;
};

struct entry {
    struct regex pattern;
    struct tls_choice choice; /* empty in a vacant entry */
};

/* A hash table with linear probing, at most half full. */
struct tls_names {
    struct tls_choice fallback;
    size_t size;
    struct entry entries[];
};

static struct regex pattern_of(const char *name)
{
    bool wildcard = slice_starts_with(slice_of(name), SLICE("*."));
    return (struct regex){slice_chop(slice_of(wildcard ? name + 2 : name), '.'), wildcard};
}

/* Peers only look names up, so they cannot make the table degenerate. */
static uint64_t hash(struct slice text)
{
    uint64_t value = FNV_START;
    for (size_t i = 0; i < text.size; i++)
        value = fnv_add_byte(value, ascii_lower(text.data[i]));
    return value;
}

/* The index of the pattern's entry, or of the vacant one where it belongs. */
static size_t locate(const struct tls_names *names, struct regex pattern)
{
    for (size_t at = hash(pattern.text) % names->size;; at = (at + 1) % names->size) {
        const struct entry *entry = &names->entries[at];
        if (entry->choice.count == 0 ||
            (entry->pattern.wildcard == pattern.wildcard &&
             slice_equals_ignoring_case(entry->pattern.text, pattern.text)))
            return at;
    }
}

static const struct tls_choice *look_up(const struct tls_names *names, struct regex pattern)
{
    return &names->entries[locate(names, pattern)].choice;
}

static void add(struct tls_names *names, const char *name,
                const struct tls_certificate *certificate)
{
    struct regex pattern = pattern_of(name);
    struct entry *entry = &names->entries[locate(names, pattern)];
    struct tls_choice *choice = &entry->choice;
    entry->pattern = pattern;
    for (unsigned i = 0; i < choice->count; i++)
        if (EVP_PKEY_get_base_id(choice->items[i]->key) == EVP_PKEY_get_base_id(certificate->key))
            return;
    if (choice->count < TLS_KEY_TYPES)
        choice->items[choice->count++] = certificate;
}

struct tls_names *tls_names_create(struct tls_certificate *const *certificates, size_t count)
{
    size_t size = 1;
    for (size_t i = 0; i < count; i++)
        size += 2 * certificates[i]->name_count;
    struct tls_names *names = must(calloc(1, sizeof *names + size * sizeof(struct entry)));
    names->size = size;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < certificates[i]->name_count; j++)
            add(names, certificates[i]->names[j], certificates[i]);

    const struct tls_certificate *first = certificates[0];
    names->fallback = first->name_count ? *look_up(names, pattern_of(first->names[0]))
                                        : (struct tls_choice){{first}, 1};
    return names;
}

const struct tls_choice *tls_names_find(const struct tls_names *names, const char *name)
{
    if (!name)
        return &names->fallback;
    struct slice rest = slice_chop(slice_of(name), '.');
    const struct tls_choice *choice = look_up(names, (struct regex){rest, false});
    if (choice->count == 0 && slice_split(&rest, '.').size > 0 && rest.size > 0)
        choice = look_up(names, (struct regex){rest, true});
    return choice->count ? choice : &names->fallback;
}
