/* Copies a workload event by event, with the credentials in its values replaced. */
#include "load/util/redact.h"

#include "base/memory.h"
#include "config/yaml/input.h"

#include <ctype.h>
#include <strings.h>

enum { DEPTH_LIMIT = 66 };

#define SPACES " \t\r\n"

static size_t word_size(const char *text)
{
    size_t size = 0;
    while (isalnum((unsigned char)text[size]) || text[size] == '_' || text[size] == '-')
        size++;
    return size;
}

/* Of a {{template}} or a ${VARIABLE} with no default that starts here, or 0. */
static size_t reference_size(const char *text)
{
    const char *end = strncmp(text, "{{", 2) == 0 ? strstr(text, "}}") : NULL;
    if (end)
        return strcspn(text, "'\"") < (size_t)(end - text) ? 0 : (size_t)(end - text) + 2;
    if (strncmp(text, "${", 2) != 0)
        return 0;
    size_t size = 2 + word_size(text + 2);
    return text[size] == '}' ? size + 1 : 0;
}

/* Adds a value that stands where a credential would, unless it only says where to find one. */
static void add_secret(struct text *into, struct slice value, struct text *exposed)
{
    text_format(exposed, "%.*s ", SLICE_FORMAT(value));
    const char *at = value.data, *end = at + value.size;
    if (strncasecmp(at, "Bearer ", strlen("Bearer ")) == 0 ||
        strncasecmp(at, "Basic ", strlen("Basic ")) == 0)
        at = strchr(at, ' ') + 1;
    while (at < end && reference_size(at))
        at += reference_size(at);
    text_add(into, at >= end ? value : REDACTED);
}

static size_t quoted_size(const char *text, char quote)
{
    size_t size = 0;
    while (text[size] && text[size] != quote)
        size += text[size] == '\\' && text[size + 1] ? 2 : 1;
    return size;
}

/* A bare value, or a whole JSON array or object. */
static size_t bare_size(const char *text)
{
    size_t size = 0;
    for (int depth = 0; text[size] && (depth > 0 || !strchr("&,;<}]\r\n", text[size])); size++)
        depth += !!strchr("[{", text[size]) - !!strchr("]}", text[size]);
    return size;
}

/* What joins a name to its value in a query, a form, JSON, XML or a multipart body; or 0. */
static size_t joint_size(const char *text)
{
    size_t size = strspn(text, "\\\"'");
    bool is_part = size > 0 && (text[size] == '\r' || text[size] == '\n');
    size += strspn(text + size, SPACES);
    size_t signs = strncmp(text + size, ":-", 2) == 0 ? 2 : strspn(text + size, ":=>");
    if (signs == 0)
        return is_part ? size : 0;
    return size + signs + strspn(text + size + signs, SPACES "\\");
}

/* Returns what follows the value. */
static const char *add_secret_at(struct text *into, const char *text, struct text *exposed)
{
    bool is_quoted = *text == '"' || *text == '\'';
    struct slice value = {text + is_quoted,
                          is_quoted ? quoted_size(text + 1, *text) : bare_size(text)};
    text_add(into, (struct slice){text, is_quoted});
    add_secret(into, value, exposed);
    return value.data + value.size;
}

/* For the first argument of a function that signs: quoted text, or a name. */
static const char *add_key_at(struct text *into, const char *text, struct text *exposed)
{
    if (*text == '"' || *text == '\'')
        return add_secret_at(into, text, exposed);
    text_format(exposed, "%.*s ", (int)word_size(text), text);
    return text;
}

/* For any text that may hold names with values. */
static void add_scanned(struct text *into, const char *text, struct text *exposed)
{
    for (const char *start = text; *text;) {
        struct slice word = {text, word_size(text) ?: 1};
        bool is_name = word_size(text) && (text == start || text[-1] != '/');
        size_t joint = is_name ? joint_size(text + word.size) : 0;
        if (slice_starts_with(word, SLICE("eyJ"))) {
            text_add(into, REDACTED);
            text += strcspn(text, SPACES "\"'&,;<}");
        } else if (slice_equals(word, SLICE("hmac_sha256"))) {
            size_t opening = word.size + strspn(text + word.size, SPACES "(");
            text_add(into, (struct slice){text, opening});
            text = add_key_at(into, text + opening, exposed);
        } else if (joint && redact_is_secret(word, SLICE(""))) {
            text_add(into, (struct slice){text, word.size + joint});
            text = add_secret_at(into, text + word.size + joint, exposed);
        } else {
            text_add(into, word);
            text += word.size;
        }
    }
}

void redact_named(struct text *into, const char *text)
{
    TEXT(unused);
    add_scanned(into, text, &unused);
}

void redact_text(struct text *into, const char *text)
{
    if (redact_is_secret(SLICE(""), slice_of(text)))
        text_add(into, REDACTED);
    else
        redact_named(into, text);
}

static bool is_exposed(const struct text *exposed, const char *name)
{
    for (const char *at = exposed->data; name && at && *at; at += word_size(at) ?: 1)
        if (slice_equals((struct slice){at, word_size(at)}, slice_of(name)))
            return true;
    return false;
}

void redact_param(struct text *into, const char *name, const char *value,
                  const struct text *exposed)
{
    TEXT(unused);
    if (redact_is_secret(slice_of(name), slice_of(value)) || is_exposed(exposed, name))
        add_secret(into, slice_of(value), &unused);
    else
        add_scanned(into, value, &unused);
}

enum place {
    PLACE_PLAIN,
    PLACE_NAMED,   /* a map whose keys are the user's names for values */
    PLACE_SECRET,  /* under such a name that suggests a credential */
    PLACE_FIGURES, /* conditions and rules, which hold none */
};

struct level {
    enum place place, value_place;
    bool is_map, has_key;
};

struct copier {
    struct level levels[DEPTH_LIMIT];
    size_t depth;
    struct text *exposed;
};

static bool is_among(const char *word, const char *const *words)
{
    while (*words && strcmp(*words, word) != 0)
        words++;
    return *words;
}

static enum place place_under(const struct copier *copier, enum place place, const char *key)
{
    static const char *const named[] = {"params", "headers",   "header",   "json",    "let",
                                        "form",   "multipart", "metadata", "message", NULL};
    static const char *const figures[] = {"errors", "thresholds", "stop_when", NULL};
    if (place == PLACE_NAMED && strcmp(key, "<<") != 0)
        return redact_is_secret(slice_of(key), SLICE("")) || is_exposed(copier->exposed, key)
                   ? PLACE_SECRET
                   : PLACE_PLAIN;
    if (place != PLACE_PLAIN)
        return place;
    /* At depth 2, a key is the name of an op or a table. */
    if (copier->depth == 2)
        return PLACE_PLAIN;
    return is_among(key, named)     ? PLACE_NAMED
           : is_among(key, figures) ? PLACE_FIGURES
                                    : PLACE_PLAIN;
}

static void redact_scalar(struct copier *copier, yaml_event_t *event, enum place place)
{
    struct slice value = {(const char *)event->data.scalar.value, event->data.scalar.length};
    TEXT(text);
    if (place == PLACE_SECRET || redact_is_secret(SLICE(""), value) ||
        is_exposed(copier->exposed, (const char *)event->data.scalar.anchor))
        add_secret(&text, value, copier->exposed);
    else
        add_scanned(&text, value.data, copier->exposed);

    yaml_event_t copy;
    if (!yaml_scalar_event_initialize(&copy, event->data.scalar.anchor, NULL,
                                      (yaml_char_t *)(text.data ?: ""), (int)text.size, true, true,
                                      event->data.scalar.style))
        must(NULL);
    yaml_event_delete(event);
    *event = copy;
}

static void take_node(struct copier *copier, yaml_event_t *event)
{
    struct level *level = &copier->levels[copier->depth];
    enum place place = level->is_map ? level->value_place : level->place;
    level->has_key = level->is_map && !level->has_key;
    if (event->type == YAML_SCALAR_EVENT && level->has_key)
        level->value_place =
            place_under(copier, level->place, (const char *)event->data.scalar.value);
    else if (event->type == YAML_SCALAR_EVENT && place != PLACE_FIGURES)
        redact_scalar(copier, event, place);
    else if (event->type == YAML_ALIAS_EVENT && place == PLACE_SECRET)
        text_format(copier->exposed, "%s ", event->data.alias.anchor);
    else if (event->type == YAML_MAPPING_START_EVENT || event->type == YAML_SEQUENCE_START_EVENT)
        copier->levels[++copier->depth] =
            (struct level){place, .is_map = event->type == YAML_MAPPING_START_EVENT};
}

static int write_text(void *into, unsigned char *bytes, size_t size)
{
    text_add(into, (struct slice){(const char *)bytes, size});
    return true;
}

static void copy_events(struct text *into, struct yaml_input *input, struct text *exposed)
{
    AT_EXIT(yaml_emitter_delete) yaml_emitter_t emitter;
    if (!yaml_emitter_initialize(&emitter))
        must(NULL);
    yaml_emitter_set_output(&emitter, write_text, into);
    yaml_emitter_set_encoding(&emitter, YAML_UTF8_ENCODING);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, -1);

    DIAGNOSTICS(none);
    struct copier copier = {.exposed = exposed};
    struct position position;
    for (yaml_event_t event; yaml_input_next(input, &event, &position, &none) == 0;) {
        yaml_event_type_t type = event.type;
        if (type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT)
            copier.depth--;
        else if (type >= YAML_ALIAS_EVENT)
            take_node(&copier, &event);
        if (!yaml_emitter_emit(&emitter, &event) || type == YAML_STREAM_END_EVENT)
            break;
    }
}

/* Twice, for a param may be defined before the place that shows it to be a credential. */
void redact_workload(struct text *into, struct slice yaml, struct text *exposed)
{
    TEXT(draft);
    for (int pass = 0; pass < 2; pass++) {
        AT_EXIT(yaml_input_close) struct yaml_input input;
        yaml_input_open(&input, "", yaml);
        copy_events(pass ? into : &draft, &input, exposed);
    }
}
