#include "load/import/correlate.h"

#include "base/memory.h"
#include "base/strings/span.h"
#include "config/load/op.h"
#include "load/import/given_values.h"
#include "load/import/names.h"
#include "load/import/sent_values.h"
#include "load/import/text_table.h"
#include "load/import/value_kinds.h"

#include <strings.h>

/* Each regex is tried on its response, so their number is bounded to keep the time linear. */
enum { MOST_REGEXES_A_RESPONSE = 64 };

/* Where an answer gave a value. */
struct source {
    struct recorded_request *request;
    struct given_value given;
    struct slice origin; /* of a link that was given as a whole URL */
    const char *capture; /* made at first use */
    bool is_unusable;
};

/* What is known of a text that some request sent. */
struct known_value {
    struct source source;
    const char *param;
    const struct recorded_request *last_sender;
    bool is_own; /* the user or the browser made it up: it was sent before any answer gave it */
};

struct correlator {
    struct recording *recording;
    struct recorded_request *request;  /* the one being read */
    struct text_table values, cookies; /* the cookies are "name=value", as answers have set them */
    struct names names;
    unsigned *regex_counts; /* for each request */
    size_t capture_count;
};

static struct known_value *look_up(const struct correlator *correlator, struct slice text)
{
    return text_table_find(&correlator->values, text);
}

static void index_text(struct correlator *correlator, struct slice text)
{
    if (text.size)
        text_table_add(&correlator->values, text);
}

/* A cookie may hold base64 with its padding percent-encoded, which a script decodes. */
static struct slice unpadded(struct slice text)
{
    return slice_chop(slice_chop(text, '='), '=');
}

static void index_value(void *correlator, const struct sent_value *value)
{
    index_text(correlator, value->meant);
    index_text(correlator, value->written);
    index_text(correlator, unpadded(value->written));
}

/* The scheme and authority of a whole URL, or nothing. */
static struct slice origin_of(struct slice text)
{
    size_t scheme_size = span_until(slice_first(text, sizeof "https"), ":");
    struct slice rest = slice_after(text, scheme_size);
    if (!is_among(slice_first(text, scheme_size), "http https ") ||
        !slice_starts_with(rest, SLICE("://")))
        return slice_first(text, 0);
    return slice_first(text, scheme_size + 3 + span_until(slice_after(rest, 3), "/"));
}

/* A token is taken from where it first came. A short ID may stand for different things in turn, so
 * it is taken from the last answer that had it, unless that only repeats what its request said. */
static bool is_better_source(const struct correlator *correlator, const struct known_value *known,
                             const struct given_value *given)
{
    const struct source *source = &known->source;
    if (is_like_token(given->text))
        return !known->is_own &&
               (!source->request || source->is_unusable ||
                (!source->capture && source->given.around.data && !given->around.data));
    if (known->last_sender == correlator->request)
        return false;
    if (!source->request)
        return true;
    return is_name_of_id(given->name) &&
           (source->request != correlator->request || !is_name_of_id(source->given.name));
}

static void note_source(struct correlator *correlator, const struct given_value *given,
                        struct slice origin)
{
    struct recording *recording = correlator->recording;
    struct known_value *known = look_up(correlator, slice_after(given->text, origin.size));
    if (!known || !is_better_source(correlator, known, given))
        return;
    struct source *source = &known->source;
    *source =
        (struct source){correlator->request, *given, .origin = recording_keep(recording, origin)};
    source->given.name = recording_keep(recording, slice_first(given->name, 100));
    if (given->pointer.data)
        source->given.pointer = recording_keep(recording, given->pointer);
}

static void note_given(void *correlator, const struct given_value *given)
{
    struct slice origin = origin_of(given->text);
    note_source(correlator, given, slice_first(origin, 0));
    if (origin.size)
        note_source(correlator, given, origin);
}

/* A bare `id` is named after what it identifies, where the request that sends it tells. */
static const char *name_capture(struct correlator *correlator, const struct source *source,
                                const struct sent_value *value)
{
    struct slice name = source->given.name;
    if (is_among(name, "id ") && value->place == PLACE_SEGMENT && value->name.size)
        name = slice_of(recording_format(correlator->recording, "%.*s id",
                                         SLICE_FORMAT(slice_first(value->name, 40))));
    else if (value->name.size && (!name.size || is_among(name, "id value ")))
        name = value->name;
    return names_make(&correlator->names, name, "value");
}

static const char *capture_of(struct correlator *correlator, struct source *source,
                              const struct sent_value *value)
{
    struct recording *recording = correlator->recording;
    if (source->capture || source->is_unusable || correlator->capture_count == MOST_LISTED)
        return source->capture;
    struct planned_capture capture = {.json = source->given.pointer.data,
                                      .header = source->given.header};
    if (source->given.around.data) {
        unsigned *count = &correlator->regex_counts[source->request - recording->requests.items];
        if (++*count <= MOST_REGEXES_A_RESPONSE)
            capture.regex = given_value_regex(recording, &source->given);
        source->is_unusable = !capture.regex;
        if (source->is_unusable)
            return NULL;
    }
    capture.name = source->capture = name_capture(correlator, source, value);
    *APPEND(&recording->arena, source->request->captures) = capture;
    correlator->capture_count++;
    return capture.name;
}

static void substitute(struct correlator *correlator, const struct sent_value *value,
                       const char *expression)
{
    *APPEND(&correlator->recording->arena, value->within->substitutions) = (struct substitution){
        (size_t)(value->written.data - value->within->text.data), value->written.size, expression};
}

static bool is_within_substitution(const struct sent_value *value)
{
    const struct sent_text *within = value->within;
    if (!within->substitutions.count)
        return false;
    const struct substitution *last = &within->substitutions.items[within->substitutions.count - 1];
    return value->written.data < within->text.data + last->offset + last->size;
}

/* For a name whose value is what the request meant, and has yet to be escaped. */
static const char *escaped(struct correlator *correlator, const struct sent_value *value,
                           const char *name)
{
    if (value->place == PLACE_BASIC)
        return recording_format(correlator->recording, "base64(%s)", name);
    if (value->is_escaped || slice_equals(value->written, value->meant))
        return name;
    return recording_format(correlator->recording, "urlencode(%s)", name);
}

static const char *unescaped(struct correlator *correlator, const struct sent_value *value,
                             const char *name)
{
    return value->is_escaped ? recording_format(correlator->recording, "%s | raw", name) : name;
}

/* Links in a page are mostly the same for everyone; their IDs and tokens are captured singly. */
static void capture_link(struct correlator *correlator, struct sent_value link,
                         struct source *source)
{
    if (!source->request || source->given.around.data ||
        span_until(link.meant, "?0123456789") == link.meant.size)
        return;
    if (source->origin.size) {
        struct slice before = {link.within->text.data,
                               (size_t)(link.written.data - link.within->text.data)};
        if (!slice_equals_ignoring_case(
                source->origin, before.size ? before : slice_of(correlator->request->target->url)))
            return;
        link.written = (struct slice){before.data, before.size + link.written.size};
    }
    const char *capture = capture_of(correlator, source, &link);
    if (capture)
        substitute(correlator, &link, unescaped(correlator, &link, capture));
}

/* Whether the two are the same value, and not only the same text. */
static bool came_from(const struct correlator *correlator, const struct sent_value *value,
                      const struct source *source)
{
    bool is_from_page = source->given.around.data && !source->given.header;
    if (!source->request)
        return false;
    /* The names and versions of a page's files change only with a release. */
    if (is_from_page && correlator->request->kind == RESOURCE_ASSET &&
        value->within == &correlator->request->path)
        return value->place == PLACE_QUERY && is_credential(value);
    if (is_like_token(value->meant))
        return true;
    if (is_name_of_id(source->given.name))
        return value->place == PLACE_SEGMENT ? !is_from_page : is_name_of_id(value->name);
    /* As "order": 42 is to /orders/42, or to order=42. */
    struct slice name = source->given.name;
    if (!is_from_page && name.size > 2 && value->meant.size > 1 &&
        span_until(value->meant, "0123456789") < value->meant.size &&
        slice_equals_ignoring_case(slice_chop(value->name, 's'), name))
        return true;
    return is_credential(value) && is_name_of_credential(name);
}

/* The capture that gives `text`, which is a form of the value; or NULL. */
static const char *find_capture(struct correlator *correlator, const struct sent_value *value,
                                struct slice text)
{
    struct known_value *known = look_up(correlator, text);
    return known && !known->source.origin.size && came_from(correlator, value, &known->source)
               ? capture_of(correlator, &known->source, value)
               : NULL;
}

static bool capture_value(struct correlator *correlator, struct sent_value value)
{
    const char *name = find_capture(correlator, &value, value.meant);
    if (name) {
        substitute(correlator, &value, escaped(correlator, &value, name));
        return true;
    }
    name = find_capture(correlator, &value, value.written);
    if (!name) {
        value.written = unpadded(value.written);
        name = find_capture(correlator, &value, value.written);
    }
    if (name)
        substitute(correlator, &value, unescaped(correlator, &value, name));
    return name;
}

static const char *add_credential(struct correlator *correlator, const struct sent_value *value)
{
    static const char *const places[] = {
        [PLACE_SEGMENT] = "the path segment after",
        [PLACE_QUERY] = "the query parameter",
        [PLACE_HEADER] = "the header",
        [PLACE_BASIC] = "USER:PASSWORD for the header",
        [PLACE_COOKIE] = "the cookie",
        [PLACE_BODY] = "the field",
    };
    struct recording *recording = correlator->recording;
    const char *param = names_make(&correlator->names, value->name, "secret");
    char *variable = must(arena_string(&recording->arena, slice_of(param)));
    for (char *at = variable; *at; at++)
        *at = (char)(*at >= 'a' ? *at - 'a' + 'A' : *at);
    bool follows_scheme =
        value->place == PLACE_HEADER && value->written.data > value->within->text.data;
    *APPEND(&recording->arena, recording->credentials) =
        (struct credential){param, variable,
                            recording_format(recording, "%s %.*s%s", places[value->place],
                                             SLICE_FORMAT(slice_first(value->name, 60)),
                                             follows_scheme ? ", without its first word" : "")};
    return param;
}

/* A token that is a credential in one place is one everywhere. */
static void hide_credential(struct correlator *correlator, struct sent_value value)
{
    if (value.place == PLACE_COOKIE)
        value.meant = value.written; /* as the user will copy it */
    struct known_value *known = look_up(correlator, value.meant);
    if (is_credential(&value))
        known->param = known->param ?: add_credential(correlator, &value);
    else if (!known->param || !is_like_token(value.meant))
        return;
    substitute(correlator, &value, escaped(correlator, &value, known->param));
}

static void replace_value(void *context, const struct sent_value *value)
{
    struct correlator *correlator = context;
    struct known_value *known = look_up(correlator, value->meant);
    known->last_sender = correlator->request;
    known->is_own |= !known->source.request;
    if (is_within_substitution(value))
        return;
    if (value->place == PLACE_LINK)
        capture_link(correlator, *value, &known->source);
    else if (!capture_value(correlator, *value))
        hide_credential(correlator, *value);
}

static void note_cookies(struct correlator *correlator, const struct recorded_response *response)
{
    for (size_t i = 0; i < response->headers.count; i++) {
        struct slice rest = response->headers.items[i].value.text;
        if (strcasecmp(response->headers.items[i].name, "Set-Cookie") != 0)
            continue;
        text_table_add(&correlator->cookies, slice_trim(slice_split(&rest, ';')));
    }
}

/* Leaves the cookies that the browser had before, or that scripts set. */
static void drop_jar_cookies(struct correlator *correlator, struct recorded_request *request)
{
    size_t kept = 0;
    for (size_t i = 0; i < request->headers.count; i++) {
        struct recorded_header header = request->headers.items[i];
        if (strcasecmp(header.name, "Cookie") == 0) {
            TEXT(own);
            for (struct slice rest = header.value.text; rest.size;) {
                struct slice cookie = slice_trim(slice_split(&rest, ';'));
                if (cookie.size && !text_table_find(&correlator->cookies, cookie))
                    text_format(&own, "%s%.*s", own.size ? "; " : "", SLICE_FORMAT(cookie));
            }
            if (!own.size)
                continue;
            header.value.text = recording_keep(correlator->recording, text_slice(&own));
        }
        request->headers.items[kept++] = header;
    }
    request->headers.count = kept;
}

void correlate(struct recording *recording)
{
    /* Templates have the first names already, and a shell the last ones. */
    static const char reserved[] = "cycle stanza repeat status now and or not true false null raw "
                                   "default pwd path home user lang term shell";
    struct recorded_request *first = recording->requests.items,
                            *end = first + recording->requests.count;
    struct correlator correlator = {
        recording, .values.item_size = sizeof(struct known_value), .names.recording = recording,
        .regex_counts =
            must(arena_array(&recording->arena, recording->requests.count, sizeof(unsigned)))};
    for (struct slice rest = slice_of(reserved); rest.size;)
        names_make(&correlator.names, slice_split(&rest, ' '), "");

    for (struct recorded_request *request = first; request < end; request++) {
        drop_jar_cookies(&correlator, request);
        note_cookies(&correlator, &request->response);
        sent_values_each(recording, request, index_value, &correlator);
    }
    for (correlator.request = first; correlator.request < end; correlator.request++) {
        sent_values_each(recording, correlator.request, replace_value, &correlator);
        if (correlator.request->kind != RESOURCE_ASSET)
            given_values_each(&correlator.request->response, note_given, &correlator);
    }
    text_table_release(&correlator.values);
    text_table_release(&correlator.cookies);
    names_release(&correlator.names);
}
