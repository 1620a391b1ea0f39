#include "config/server/access_log.h"

#include "base/memory.h"
#include "base/strings/token.h"
#include "config/yaml/schema.h"

const char access_log_stdout[] = "stdout";

static VALUE_PARSER(parse_destination)
{
    bool is_stdout = strcmp(source->text, access_log_stdout) == 0;
    if (!is_stdout && strcmp(source->text, "off") != 0 && strcmp(source->text, "false") != 0)
        return value_path.parse(&value_path, source, into);
    *(const char **)into = is_stdout ? access_log_stdout : NULL;
    return 0;
}

static const struct value_type value_destination = {
    "`off`, `stdout` or a path", sizeof(const char *), .parse = parse_destination};

/* Returns whether a double quote is open after `text`. */
static bool scan_literal(struct slice text, bool is_quoted, struct log_format *format)
{
    for (size_t i = 0; i < text.size; i++) {
        char letter = text.data[i];
        if (letter == '"')
            is_quoted = !is_quoted;
        else if (is_quoted)
            i += letter == '\\';
        else if (strchr(LOG_SEPARATORS, letter) && !strchr(format->separators, letter))
            format->separators[strlen(format->separators)] = letter;
    }
    return is_quoted;
}

static bool is_json_object(const char *text)
{
    text += strspn(text, " \t");
    return *text == '{' && text[1 + strspn(text + 1, " \t")] == '"';
}

static int parse_own_format(const struct value_source *source, struct log_format *format)
{
    struct slice text = slice_chop(slice_of(source->text), '\n');
    for (size_t i = 0; i < text.size; i++)
        if ((unsigned char)text.data[i] < ' ' && text.data[i] != '\t')
            return problem_set(source->problem, -EINVAL,
                               "a format is one line, with no control character but the tab");
    TRY(text_template_parse_for_log(source, text, &format->text));
    format->kind = is_json_object(source->text) ? LOG_FORMAT_OWN_JSON : LOG_FORMAT_OWN_TEXT;
    format->is_quoted = must(arena_array(source->arena, format->text.parts.count, sizeof(bool)));
    bool is_quoted = false;
    for (size_t i = 0; i < format->text.parts.count; i++)
        format->is_quoted[i] = is_quoted =
            scan_literal(format->text.parts.items[i].text, is_quoted, format);
    if (scan_literal(format->text.tail, is_quoted, format))
        return problem_set(source->problem, -EINVAL, "a double quote is never closed");
    return 0;
}

static VALUE_PARSER(parse_format)
{
    struct log_format *format = into;
    *format = (struct log_format){0};
    if (source->variables.count > 0)
        return parse_own_format(source, format);
    if (strpbrk(source->text, "$%{ "))
        return value_refuse(
            source, "is not json or combined, and has no variable such as ${response.status}");
    const struct value_type *word = VALUE_CHOICE("json", "combined");
    return word->parse(word, source, &format->kind);
}

static const struct value_type value_format = {"`json`, `combined` or text with variables",
                                               sizeof(struct log_format), .parse = parse_format,
                                               .takes_variables = true};

static VALUE_PARSER(parse_token)
{
    if (!is_token(slice_of(source->text)))
        return value_refuse(source, "is not the name of a header or a cookie");
    return value_text.parse(&value_text, source, into);
}

static const struct value_type value_token = {"name", sizeof(char *), .parse = parse_token};

static const struct key redact_keys[] = {
    VALUE_KEY("query", &value_name, struct redact_config, query,
              "Query parameters, in the target and in headers such as `Referer`",
              .shape = KEY_LIST),
    VALUE_KEY("headers", &value_token, struct redact_config, headers, "Request headers",
              .shape = KEY_LIST),
    VALUE_KEY("cookies", &value_token, struct redact_config, cookies,
              "Cookies, in the `Cookie` header too", .shape = KEY_LIST),
    {0},
};

static const struct schema redact_schema = {sizeof(struct redact_config), .keys = redact_keys};

static const struct key access_log_keys[] = {
    VALUE_KEY("to", &value_destination, struct access_log_config, to, "Where the lines go",
              .fallback = "off"),
    VALUE_KEY(
        "format", &value_format, struct access_log_config, format,
        "One JSON object a line, the combined format of nginx and Apache, or a line of your own",
        .fallback = "json"),
    SECTION_KEY("redact", &redact_schema, struct access_log_config, redact,
                "Values to write as `REDACTED`"),
    {0},
};

/* Words that mean something else to other servers are names of files here. */
static void warn_of_keyword(struct decoder *decoder, const struct access_log_config *log)
{
    static const char *const words[] = {"on", "true", "yes", "no", "none", "stderr", "syslog", "-"};
    const char *slash = strrchr(log->to, '/');
    struct slice name = slice_of(slash ? slash + 1 : log->to);
    name = slice_split(&name, ':');
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (slice_equals(name, slice_of(words[i])) &&
            !slice_starts_with(slice_of(log->to), SLICE("/dev/")))
            diagnostics_warning(
                decoder->diagnostics, POSITION_OF(log, to),
                "this writes the access log to the file %.200s; the only special words are "
                "stdout and off",
                log->to);
}

static void check_access_log(struct decoder *decoder, void *settings)
{
    struct access_log_config *log = settings;
    if (GIVEN(log, format) && !GIVEN(log, to))
        diagnostics_error(decoder->diagnostics, POSITION_OF(log, format),
                          "format has no effect without \"to\": add stdout or a path");
    if (GIVEN(log, redact) && !GIVEN(log, to))
        diagnostics_error(decoder->diagnostics, POSITION_OF(log, redact),
                          "redact has no effect without \"to\": add stdout or a path");
    if (log->to)
        warn_of_keyword(decoder, log);
}

const struct schema access_log_schema = {sizeof(struct access_log_config), access_log_keys,
                                         .shorthand = true, .check = check_access_log};
