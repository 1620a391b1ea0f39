#include "config/value/value.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "config/value/suggest.h"
#include "config/value/units.h"

#include <inttypes.h>
#include <strings.h>

int value_refuse(const struct value_source *source, const char *reason)
{
    return problem_set(source->problem, -EINVAL, "\"%.200s\" %s", source->text, reason);
}

static VALUE_PARSER(parse_text)
{
    *(const char **)into = source->text;
    return 0;
}

static VALUE_PARSER(parse_name)
{
    if (!*source->text)
        return problem_set(source->problem, -EINVAL, "a name cannot be empty");
    for (const unsigned char *at = (const unsigned char *)source->text; *at; at++)
        if (*at < ' ' || *at == 0x7f)
            return value_refuse(source, "holds a control character");
    return parse_text(type, source, into);
}

/* What to put before a path, so that it counts from the file that it is written in. */
static struct slice folder_for(const struct value_source *source, const char *path)
{
    const char *slash = source->file && *path && *path != '/' ? strrchr(source->file, '/') : NULL;
    return (struct slice){source->file, slash ? (size_t)(slash + 1 - source->file) : 0};
}

static VALUE_PARSER(parse_path)
{
    if (!*source->text)
        return problem_set(source->problem, -EINVAL, "the path is empty");
    struct slice folder = folder_for(source, source->text);
    char *path = must(arena_allocate(source->arena, folder.size + strlen(source->text) + 1));
    *slice_put(slice_put(path, folder), slice_of(source->text)) = '\0';
    *(const char **)into = path;
    return 0;
}

static VALUE_PARSER(parse_bool)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(source->text, words[i]) == 0) {
            *(bool *)into = i % 2;
            return 0;
        }
    }
    return value_refuse(source, "is neither true nor false");
}

static VALUE_PARSER(parse_duration)
{
    return duration_parse(slice_of(source->text), into, source->problem);
}

static VALUE_PARSER(parse_seconds)
{
    return seconds_parse(slice_of(source->text), into, source->problem);
}

static VALUE_PARSER(parse_timeout)
{
    uint64_t *timeout_ns = into;
    *timeout_ns = NEVER;
    if (strcmp(source->text, "none") != 0 && strcmp(source->text, "off") != 0)
        TRY(parse_duration(type, source, timeout_ns));
    return *timeout_ns ? 0 : value_refuse(source, "leaves no time at all: for no limit, say none");
}

static VALUE_PARSER(parse_size)
{
    return size_parse(slice_of(source->text), into, source->problem);
}

static VALUE_PARSER(parse_number)
{
    return number_parse(slice_of(source->text), into, source->problem);
}

static VALUE_PARSER(parse_host)
{
    struct location location;
    TRY(location_parse_host(slice_of(source->text), &location, source->problem));
    struct slice host = slice_chop(slice_of(location.host), '.');
    *(const char **)into = must(arena_string(source->arena, host));
    return 0;
}

static struct slice address_in(const struct value_source *source)
{
    if (!slice_starts_with(slice_of(source->text), SLICE(UNIX_PREFIX)))
        return slice_of(source->text);
    const char *path = source->text + strlen(UNIX_PREFIX);
    struct slice text =
        ARENA_JOIN(source->arena, SLICE(UNIX_PREFIX), folder_for(source, path), slice_of(path));
    return (struct slice){must((void *)text.data), text.size};
}

static VALUE_PARSER(parse_listen)
{
    return location_parse_listen(address_in(source), into, source->problem);
}

static VALUE_PARSER(parse_ip_range)
{
    if (ip_range_parse(slice_of(source->text), into))
        return 0;
    return value_refuse(source, "is not an IP address, a range such as 10.0.0.0/8, or unix");
}

static VALUE_PARSER(parse_url)
{
    return url_parse(slice_of(source->text), source->arena, into, source->problem);
}

static VALUE_PARSER(parse_server)
{
    return url_parse_server(address_in(source), source->arena, into, source->problem);
}

VALUE_PARSER(value_parse_count)
{
    uint64_t *count = into;
    TRY(count_parse(slice_of(source->text), count, source->problem));
    if (*count >= type->least && *count <= type->most)
        return 0;
    bool low = *count < type->least;
    return problem_set(source->problem, -EINVAL, "\"%s\" is too %s: the %s is %" PRIu64,
                       source->text, low ? "small" : "large", low ? "least" : "most",
                       low ? type->least : type->most);
}

VALUE_PARSER(value_parse_choice)
{
    struct suggestion suggestion = {.word = source->text};
    TEXT(reason);
    for (int i = 0; type->choices[i]; i++) {
        if (strcmp(source->text, type->choices[i]) == 0) {
            *(int *)into = i;
            return 0;
        }
        suggestion_offer(&suggestion, type->choices[i]);
        const char *joint = type->choices[i + 1] ? "," : " or";
        text_format(&reason, "%s %s", i ? joint : "is not", type->choices[i]);
    }
    if (suggestion.best)
        text_format(&reason, "; did you mean \"%s\"?", suggestion.best);
    return value_refuse(source, must(reason.data));
}

static VALUE_PARSER(parse_percentage)
{
    struct slice text = slice_of(source->text), number = slice_chop(text, '%');
    double *share = into;
    bool is_number = number_parse(slice_trim(number), share, source->problem) == 0;
    if (is_number && number.size < text.size)
        *share /= 100;
    return is_number && *share <= 1
               ? 0
               : value_refuse(source, "is not a share from 0% to 100%, such as 30%");
}

#define TYPE(label, stored, parser)                                \
    {                                                              \
        .name = (label), .size = sizeof(stored), .parse = (parser) \
    }

const struct value_type value_text = TYPE("text", const char *, parse_text);
const struct value_type value_name = TYPE("name", const char *, parse_name);
const struct value_type value_path = TYPE("path", const char *, parse_path);
const struct value_type value_bool = TYPE("boolean", bool, parse_bool);
const struct value_type value_duration = TYPE("duration", uint64_t, parse_duration);
const struct value_type value_seconds = TYPE("duration", uint64_t, parse_seconds);
const struct value_type value_timeout = TYPE("duration or `none`", uint64_t, parse_timeout);
const struct value_type value_size = TYPE("size", uint64_t, parse_size);
const struct value_type value_percentage = TYPE("percentage", double, parse_percentage);
const struct value_type value_number = TYPE("number", double, parse_number);
const struct value_type value_host = TYPE("host", const char *, parse_host);
const struct value_type value_listen = TYPE("address", struct location, parse_listen);
const struct value_type value_ip_range = TYPE("IP range", struct ip_range, parse_ip_range);
const struct value_type value_url = TYPE("URL", struct url, parse_url);
const struct value_type value_server = TYPE("address or URL", struct url, parse_server);

static VALUE_PARSER(parse_regex)
{
    return regex_compile(source->text, source->arena, into, source->problem);
}

const struct value_type value_regex = {"regular expression", sizeof(struct regex *),
                                       .parse = parse_regex};

static bool is_visible_ascii(const char *text)
{
    while (*text > ' ' && *text < 0x7f)
        text++;
    return !*text;
}

static VALUE_PARSER(parse_target)
{
    if (*source->text != '/' || !is_visible_ascii(source->text) || strchr(source->text, '#'))
        return value_refuse(source, "is not a path that starts with / and is percent-encoded");
    return value_text.parse(&value_text, source, into);
}

static VALUE_PARSER(parse_authority)
{
    struct url url;
    if (!is_visible_ascii(source->text) || strpbrk(source->text, "/?#") ||
        url_parse(slice_of(source->text), source->arena, &url, source->problem) < 0)
        return value_refuse(source, "is not a host, with or without a port");
    return value_text.parse(&value_text, source, into);
}

const struct value_type value_target = {"path", sizeof(char *), .parse = parse_target};
const struct value_type value_authority = {"host", sizeof(char *), .parse = parse_authority};
