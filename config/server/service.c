#include "config/server/server_internal.h"

static const struct key admin_keys[] = {
    VALUE_KEY("address", &value_admin, struct admin_config, address, "Where to listen",
              .fallback = DEFAULT_ADMIN_ADDRESS),
    VALUE_KEY("token_file", &value_path, struct admin_config, token_file,
              "Its first line is the bearer token that all but `/metrics` and the health checks "
              "then need"),
    {0},
};

const struct schema admin_schema = {sizeof(struct admin_config), admin_keys, .shorthand = true};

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

static const struct key access_log_keys[] = {
    VALUE_KEY("to", &value_destination, struct access_log_config, to, "Where the lines go",
              .fallback = "off"),
    VALUE_KEY("format", VALUE_CHOICE("json", "combined"), struct access_log_config, format,
              "One JSON object a line, or the combined format of nginx and Apache",
              .fallback = "json"),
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
    if (log->to)
        warn_of_keyword(decoder, log);
}

const struct schema access_log_schema = {sizeof(struct access_log_config), access_log_keys,
                                         .shorthand = true, .check = check_access_log};

static const struct key shutdown_keys[] = {
    VALUE_KEY("delay", &value_duration, struct shutdown_config, delay_ns,
              "How long to go on serving after SIGTERM, while `/readyz` fails", .fallback = "0s"),
    VALUE_KEY("drain", &value_duration, struct shutdown_config, drain_ns,
              "How long requests then have to finish, as they do on a listener that is removed",
              .fallback = "20s"),
    {0},
};

const struct schema shutdown_schema = {sizeof(struct shutdown_config), .keys = shutdown_keys};
