#include "config/yaml/schema.h"

#include "base/hash/fingerprint.h"
#include "base/memory.h"
#include "config/value/suggest.h"

static const struct position *written_position(const struct section *section, const void *member)
{
    size_t offset = (size_t)((const char *)member - (const char *)section);
    for (size_t i = 0; section->key_positions && section->schema->keys[i].name; i++)
        if (section->schema->keys[i].offset == offset && section->key_positions[i].source)
            return &section->key_positions[i];
    return NULL;
}

bool section_given(const struct section *section, const void *member)
{
    return written_position(section, member);
}

bool section_written(const struct section *section, const void *member)
{
    const struct position *position = written_position(section, member);
    return position &&
           !(section->inherited && section->inherited >> (position - section->key_positions) & 1);
}

struct position section_position(const struct section *section, const void *member)
{
    const struct position *position = written_position(section, member);
    return position ? *position : section->position;
}

static void *member_of(void *settings, const struct key *key)
{
    return (char *)settings + key->offset;
}

static int refuse_variables(const struct value_type *type, const struct value_source *source)
{
    if (type->takes_variables || source->variables.count == 0)
        return 0;
    const char *variable = source->text + source->variables.items[0];
    return problem_set(
        source->problem, -EINVAL,
        "%.*s} is a request variable, which this key does not take; write ${NAME} for "
        "the environment, or $${ for a literal ${",
        (int)MIN(strcspn(variable, "}"), 100), variable);
}

/* `label` names the value in an error. */
static bool parse_value(struct decoder *decoder, const struct value_type *type, const char *label,
                        const struct node *scalar, void *into)
{
    struct problem problem;
    struct value_source source = {scalar->text, scalar->position.source, decoder->arena, &problem,
                                  scalar->variables};
    if (refuse_variables(type, &source) == 0 && type->parse(type, &source, into) == 0)
        return true;
    diagnostics_error(decoder->diagnostics, scalar->position, "%s: %s", label, problem.text);
    return false;
}

static void set_default(struct decoder *decoder, const struct key *key, struct position position,
                        void *into)
{
    if (key->fallback)
        parse_value(decoder, key->type, key->name,
                    &(struct node){.position = position, .text = key->fallback}, into);
    else
        memset(into, 0, key->type->size);
}

void schema_init(const struct schema *schema, struct decoder *decoder, struct position position,
                 void *settings)
{
    *(struct section *)settings = (struct section){.schema = schema, .position = position};
    for (const struct key *key = schema->keys; key->name; key++) {
        if (key->shape != KEY_SINGLE)
            memset(member_of(settings, key), 0, sizeof(struct array));
        else if (key->schema)
            schema_init(key->schema, decoder, position, member_of(settings, key));
        else
            set_default(decoder, key, position, member_of(settings, key));
    }
}

void schema_refuse_kind(struct decoder *decoder, const char *label, const struct node *node,
                        const char *wanted)
{
    static const char *const found[] = {
        [NODE_SCALAR] = "a single value", [NODE_LIST] = "a list", [NODE_MAP] = "a map"};
    if (node->kind == NODE_NULL)
        diagnostics_error(decoder->diagnostics, node->position, "%s has no value", label);
    else if (node->kind != NODE_FAULTY)
        diagnostics_error(decoder->diagnostics, node->position, "%s must be %s, not %s", label,
                          wanted, found[node->kind]);
}

static void decode_value(struct decoder *decoder, const struct key *key, const char *label,
                         const struct node *node, void *into)
{
    if (key->type->is_tree) {
        *(const struct node **)into = node;
        return;
    }
    if (node->kind != NODE_SCALAR) {
        schema_refuse_kind(decoder, label, node, "a single value");
        return;
    }
    struct node kept = *node;
    kept.text = must(arena_string(decoder->arena, slice_of(node->text)));
    if (!parse_value(decoder, key->type, label, &kept, into))
        set_default(decoder, key, node->position, into);
}

static void decode_section(struct decoder *decoder, const char *label, const struct node *node,
                           struct section *section);

static size_t item_size(const struct key *key)
{
    return key->schema ? key->schema->size : key->type->size;
}

static void decode_item(struct decoder *decoder, const struct key *key, const char *label,
                        const struct entry *entry, void *item)
{
    if (!key->schema) {
        decode_value(decoder, key, label, entry->value, item);
        return;
    }
    schema_init(key->schema, decoder, (entry->key ? entry->key : entry->value)->position, item);
    if (entry->key)
        decode_value(decoder, &key->schema->name, label, entry->key,
                     member_of(item, &key->schema->name));
    decode_section(decoder, entry->key ? entry->key->text : label, entry->value, item);
}

void schema_refuse_excess(struct decoder *decoder, struct position position, const char *label,
                          size_t most)
{
    diagnostics_error(decoder->diagnostics, position, "too many %s: the most is %zu", label, most);
    decoder->diagnostics->past_limit = true;
}

static void decode_array(struct decoder *decoder, const struct key *key, const char *label,
                         const struct node *node, void *into)
{
    struct node lone = {.first = &(struct entry){.value = node}, .count = 1};
    if (key->shape == KEY_LIST && node->kind != NODE_LIST) {
        node = &lone;
    } else if (key->shape == KEY_NAMED && node->kind != NODE_MAP) {
        schema_refuse_kind(decoder, label, node, "a map from names");
        return;
    }
    if (key->required && !node->count)
        diagnostics_error(decoder->diagnostics, node->position, "%s cannot be empty", label);

    size_t count = MIN(node->count, key->most ?: SIZE_MAX);
    char *items = must(arena_array(decoder->arena, count, item_size(key)));
    memcpy(into, &(struct array){items, count}, sizeof(struct array));
    const struct entry *entry = node->first;
    for (size_t i = 0; i < count; i++, entry = entry->next)
        decode_item(decoder, key, label, entry, items + i * item_size(key));
    if (entry)
        schema_refuse_excess(decoder, (entry->key ?: entry->value)->position, label, count);
}

static void decode_key(struct decoder *decoder, const struct key *key, const char *label,
                       const struct entry *entry, struct section *section)
{
    const struct node *value = entry->value;
    struct position position = (value->kind == NODE_SCALAR ? value : entry->key)->position;
    section->key_positions[key - section->schema->keys] = position;

    void *member = member_of(section, key);
    if (key->shape != KEY_SINGLE) {
        decode_array(decoder, key, label, value, member);
    } else if (key->schema) {
        ((struct section *)member)->position = position;
        decode_section(decoder, label, value, member);
    } else {
        decode_value(decoder, key, label, value, member);
    }
}

static const struct key *find_key(const struct schema *schema, const char *name)
{
    for (const struct key *key = schema->keys; *name && key->name; key++)
        if (strcmp(key->name, name) == 0)
            return key;
    return NULL;
}

static bool has_next_form(const struct key *key)
{
    return key[1].name && strcmp(key[1].name, key->name) == 0;
}

static const struct key *form_for(const struct key *first, const struct node *value)
{
    if (value->kind == NODE_MAP && has_next_form(first))
        return first + 1;
    const struct key *last = first;
    while (has_next_form(last))
        last++;
    bool takes_list = first->shape != KEY_LIST && last->shape == KEY_LIST;
    return value->kind == NODE_LIST && takes_list ? last : first;
}

static void refuse_unknown(struct decoder *decoder, const struct node *name,
                           struct section *section)
{
    const struct schema *schema = section->schema;
    struct suggestion suggestion = {.word = name->text};
    TEXT(valid);
    for (const struct key *key = schema->keys; key->name; key++) {
        if (has_next_form(key) || (schema->is_defaults && !key->inherits))
            continue;
        suggestion_offer(&suggestion, key->name);
        text_format(&valid, "%s%s", valid.size ? ", " : "", key->name);
    }
    if (!suggestion.best) {
        diagnostics_error(decoder->diagnostics, name->position,
                          "unknown key \"%.200s\"; valid here: %s", name->text, valid.data);
        return;
    }
    diagnostics_error(decoder->diagnostics, name->position,
                      "unknown key \"%.200s\"; did you mean \"%s\"?", name->text, suggestion.best);
    /* So that it is not reported as missing too. */
    struct position *meant =
        &section->key_positions[find_key(schema, suggestion.best) - schema->keys];
    if (!meant->source)
        *meant = name->position;
}

static bool is_off(const struct key *key, const struct node *node)
{
    if (!key->may_be_off || node->kind != NODE_SCALAR)
        return false;
    return strcmp(node->text, "off") == 0 ||
           (!key->needs_word_off &&
            (strcmp(node->text, "false") == 0 || strcmp(node->text, "none") == 0));
}

static void decode_map(struct decoder *decoder, const struct node *map, struct section *section)
{
    for (const struct entry *entry = map->first; entry; entry = entry->next) {
        const struct key *key = find_key(section->schema, entry->key->text);
        if (key)
            key = form_for(key, entry->value);
        if (key && is_off(key, entry->value))
            continue;
        if (key && section->schema->is_defaults && !key->inherits)
            diagnostics_error(decoder->diagnostics, entry->key->position,
                              "%s cannot be a default: write it in each route", key->name);
        else if (key)
            decode_key(decoder, key, key->name, entry, section);
        else if (!decoder->diagnostics->past_limit)
            refuse_unknown(decoder, entry->key, section);
    }
}

static size_t count_keys(const struct schema *schema)
{
    size_t count = 0;
    while (schema->keys[count].name)
        count++;
    return count;
}

/* Only the member is copied: all who inherit share what it points to. */
static void inherit_row(struct section *section, const struct section *defaults, size_t row)
{
    const struct key *key = &section->schema->keys[row];
    memcpy(member_of(section, key), (const char *)defaults + key->offset,
           key->shape == KEY_SINGLE ? item_size(key) : sizeof(struct array));
    section->key_positions[row] = defaults->key_positions[row];
    section->inherited |= UINT64_C(1) << row;
}

void schema_inherit(struct decoder *decoder, struct section *section, const void *member)
{
    const struct section *defaults = decoder->defaults;
    size_t count = count_keys(section->schema);
    if (!section->key_positions)
        section->key_positions = must(arena_array(decoder->arena, count, sizeof(struct position)));
    for (size_t i = 0; defaults->key_positions && i < count; i++)
        if (member_of(section, &section->schema->keys[i]) == member &&
            defaults->key_positions[i].source)
            inherit_row(section, defaults, i);
}

static void inherit_missing(const struct section *defaults, const struct node *map,
                            struct section *section)
{
    const struct key *keys = section->schema->keys;
    if (!defaults || !defaults->key_positions || defaults == section ||
        defaults->schema->keys != keys)
        return;
    for (size_t i = 0; keys[i].name; i++)
        if (defaults->key_positions[i].source && !document_find(map, keys[i].name))
            inherit_row(section, defaults, i);
    section->digest = fingerprint_add_number(section->digest, defaults->digest);
    section->faulty |= defaults->faulty;
}

/* The same relative path names another file in another folder. */
static uint64_t add_folder(uint64_t digest, const char *file)
{
    const char *slash = strrchr(file, '/');
    return fingerprint_add(digest, (struct slice){file, slash ? (size_t)(slash - file) : 0});
}

static uint64_t digest_of(const struct node *node)
{
    uint64_t digest =
        node->kind == NODE_SCALAR ? fingerprint_add(0, slice_of(node->text)) : node->kind;
    for (size_t i = 0; i < node->variables.count; i++)
        digest = fingerprint_add_number(digest, node->variables.items[i]);
    for (const struct entry *entry = node->first; entry; entry = entry->next)
        digest = entry->key ? digest + fingerprint_add_number(digest_of(entry->key),
                                                              digest_of(entry->value))
                            : fingerprint_add_number(digest, digest_of(entry->value));
    return digest;
}

/* Whether an error in it was reported while the document was parsed. */
static bool contains_error(const struct node *node)
{
    for (const struct entry *entry = node->first; entry; entry = entry->next)
        if (contains_error(entry->value))
            return true;
    return node->kind == NODE_FAULTY;
}

static void decode_section(struct decoder *decoder, const char *label, const struct node *node,
                           struct section *section)
{
    const struct schema *schema = section->schema;
    size_t count = count_keys(schema);
    bool as_map = node->kind == NODE_MAP && (count > 1 || *schema->keys[0].name);
    if (!as_map && !schema->shorthand) {
        schema_refuse_kind(decoder, label, node, "a map");
        return;
    }
    section->key_positions = must(arena_array(decoder->arena, count, sizeof(struct position)));
    section->digest = add_folder(digest_of(node), node->position.source);
    size_t earlier_count = decoder->diagnostics->error_count;
    if (as_map)
        decode_map(decoder, node, section);
    else
        decode_key(decoder, schema->keys, label, &(struct entry){node, node, NULL}, section);

    for (size_t i = 0; i < count; i++)
        if (schema->keys[i].required && !section->key_positions[i].source)
            diagnostics_error(decoder->diagnostics, section->position, "the key \"%s\" is missing",
                              schema->keys[i].name);
    section->faulty = decoder->diagnostics->error_count > earlier_count ||
                      (earlier_count > 0 && contains_error(node));
    inherit_missing(decoder->defaults, node, section);
    if (schema->check)
        schema->check(decoder, section);
}

void schema_decode(struct decoder *decoder, const struct node *node, void *settings)
{
    decode_section(decoder, "the top level", node, settings);
}
