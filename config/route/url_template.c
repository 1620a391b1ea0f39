#include "config/route/url_template.h"

#include "base/memory.h"
#include "base/strings/span.h"
#include "base/strings/url_path.h"
#include "base/text.h"
#include "config/common/header.h"

/* The text before the variable with that index, or the tail. */
static struct slice literal_at(const struct text_template *template, size_t index)
{
    return index < template->parts.count ? template->parts.items[index].text : template->tail;
}

static void set_first_literal(struct text_template *template, struct slice text)
{
    *(template->parts.count ? &template->parts.items->text : &template->tail) = text;
}

static bool is_path(enum variable_kind kind)
{
    return kind == VARIABLE_REQUEST_PATH || kind == VARIABLE_REQUEST_TARGET;
}

/* With something harmless for each variable, so that the rest can be checked. */
static void add_sample(struct text *sample, const struct text_template *template)
{
    for (size_t i = 0; i < template->parts.count; i++) {
        struct slice text = template->parts.items[i].text;
        text_add(sample, text);
        text_add(sample, text.size && text.data[text.size - 1] == ':' ? SLICE("1") : SLICE("x"));
    }
    text_add(sample, template->tail);
}

int url_template_check_authority(const struct text_template *authority, struct arena *arena,
                                 struct problem *problem)
{
    TEXT(sample);
    add_sample(&sample, authority);
    struct url url;
    if (span_until(text_slice(&sample), "/?#") < sample.size)
        return problem_set(problem, -EINVAL, "a host has no /, ? or #");
    return url_parse(text_slice(&sample), arena, &url, problem);
}

int url_template_check_target(const struct text_template *target, struct problem *problem)
{
    struct slice start = literal_at(target, 0);
    const struct template_part *first = target->parts.count ? target->parts.items : NULL;
    if (start.size == 0 && first
            ? !is_path(first->variable.kind) && first->variable.kind != VARIABLE_MATCH
            : !slice_starts_with(start, SLICE("/")))
        return problem_set(problem, -EINVAL, "a path must start with a slash");
    TEXT(sample);
    add_sample(&sample, target);
    struct slice whole = text_slice(&sample);
    if (path_has_dot_segment(slice_first(whole, span_until(whole, "?#"))))
        return problem_set(problem, -EINVAL, "write the path without . and .. segments");
    return 0;
}

bool url_template_has_query(const struct text_template *target)
{
    for (size_t i = 0; i <= target->parts.count; i++) {
        struct slice text = literal_at(target, i);
        size_t end = span_until(text, "?#");
        if (end < text.size)
            return text.data[end] == '?';
    }
    return false;
}

/* A variable after what could be a whole host starts the path, as in https://a.test${match.1}.
 * If it went on with the host, a request could choose another one. */
static bool continues_host(const struct text_template *text, size_t index)
{
    struct slice before = literal_at(text, index), after = literal_at(text, index + 1);
    if (is_path(text->parts.items[index].variable.kind))
        return false;
    if (before.size == 0)
        return index == 0;
    return strchr(".-:", before.data[before.size - 1]) ||
           (index == 0 && span_until(before, ".") == before.size &&
            slice_starts_with(after, SLICE(".")));
}

/* `text` follows the "://". */
static void split_authority(struct text_template text, struct arena *arena,
                            struct url_template *url)
{
    size_t count = 0;
    struct slice literal;
    for (;; count++) {
        literal = literal_at(&text, count);
        if (count == text.parts.count || span_until(literal, "/?#") < literal.size ||
            !continues_host(&text, count))
            break;
    }
    struct slice end = slice_first(literal, span_until(literal, "/?#"));
    url->authority =
        (struct text_template){{text.parts.items, count}, slice_of(must(arena_string(arena, end)))};
    if (count == text.parts.count && end.size == literal.size)
        return;
    url->target = (struct text_template){
        {count ? text.parts.items + count : text.parts.items, text.parts.count - count}, text.tail};
    literal = slice_after(literal, end.size);
    if (!slice_starts_with(literal, SLICE("/")))
        literal = slice_of(must((void *)ARENA_JOIN(arena, SLICE("/"), literal, SLICE("\0")).data));
    set_first_literal(&url->target, literal);
}

static bool take_start(struct text_template *text, struct slice start)
{
    struct slice literal = literal_at(text, 0);
    if (!slice_equals_ignoring_case(slice_first(literal, start.size), start))
        return false;
    set_first_literal(text, slice_after(literal, start.size));
    return true;
}

static bool take_scheme(struct text_template *text, enum scheme *scheme)
{
    *scheme = take_start(text, SLICE("https://"))  ? SCHEME_HTTPS
              : take_start(text, SLICE("http://")) ? SCHEME_HTTP
                                                   : SCHEME_ANY;
    if (*scheme)
        return true;
    if (text->parts.count == 0 || text->parts.items->text.size > 0 ||
        text->parts.items->variable.kind != VARIABLE_REQUEST_SCHEME ||
        !slice_starts_with(literal_at(text, 1), SLICE("://")))
        return false;
    text->parts.items++;
    text->parts.count--;
    return take_start(text, SLICE("://"));
}

int url_template_split(struct text_template text, struct arena *arena, struct url_template *url,
                       struct problem *problem)
{
    *url = (struct url_template){0};
    struct slice start = literal_at(&text, 0);
    if (take_scheme(&text, &url->scheme)) {
        split_authority(text, arena, url);
        TRY(url_template_check_authority(&url->authority, arena, problem));
        return text_template_is_set(&url->target) ? url_template_check_target(&url->target, problem)
                                                  : 0;
    }
    if (slice_starts_with(start, SLICE("//")) || (start.size > 0 && start.data[0] != '/'))
        return problem_set(problem, -EINVAL, "must start with http://, https:// or one slash");
    url->target = text;
    return url_template_check_target(&text, problem);
}

static VALUE_PARSER(parse_url_template)
{
    const char *checked;
    TRY(value_header_value.parse(&value_header_value, source, &checked));
    struct text_template text;
    TRY(text_template_parse(source, slice_trim(slice_of(source->text)), &text));
    return url_template_split(text, source->arena, into, source->problem);
}

const struct value_type value_url_template = {"URL with variables", sizeof(struct url_template),
                                              .parse = parse_url_template, .takes_variables = true};
