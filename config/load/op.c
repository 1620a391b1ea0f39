#include "config/load/op.h"

#include "config/value/units.h"

static VALUE_PARSER(parse_method)
{
    if (value_header_name.parse(&value_header_name, source, into) < 0)
        return value_refuse(source, "is not an HTTP method");
    if (strcmp(source->text, "CONNECT") == 0)
        return value_refuse(source, "opens a tunnel, which weft load cannot use");
    return 0;
}

const struct value_type value_http_method = {"word", sizeof(char *), .parse = parse_method};

static void check_poll(struct decoder *decoder, void *settings)
{
    const struct poll_config *poll = settings;
    if (poll->interval_ns >= poll->timeout_ns && !poll->section.faulty)
        diagnostics_error(decoder->diagnostics, POSITION_OF(poll, interval_ns),
                          "the poll would never repeat: its interval must be below its timeout");
}

static const struct key poll_keys[] = {
    VALUE_KEY("until", &value_text, struct poll_config, until,
              "The condition that ends it, judged after each response", .required = true),
    VALUE_KEY("interval", &value_duration, struct poll_config, interval_ns,
              "From a response to the next request", .fallback = "100ms"),
    VALUE_KEY("timeout", &value_timeout, struct poll_config, timeout_ns,
              "From the first request; then the op fails", .fallback = "30s"),
    {0},
};

static const struct schema poll_schema = {sizeof(struct poll_config), poll_keys, .shorthand = true,
                                          .check = check_poll};

static const struct key daemon_keys[] = {
    VALUE_KEY("limit", VALUE_COUNT(1, 1000000), struct daemon_config, limit,
              "How many may run at once; further ones are skipped", .fallback = "100"),
    {0},
};

static const struct schema daemon_schema = {sizeof(struct daemon_config), .keys = daemon_keys};

/* A bound that was written moves the default of the other out of its way. */
static void check_backoff(struct decoder *decoder, void *settings)
{
    struct backoff_config *backoff = settings;
    if (!GIVEN(backoff, max_ns))
        backoff->max_ns = MAX(backoff->max_ns, backoff->min_ns);
    else if (!GIVEN(backoff, min_ns))
        backoff->min_ns = MIN(backoff->max_ns, backoff->min_ns);
    else if (backoff->min_ns > backoff->max_ns && !backoff->section.faulty)
        diagnostics_error(decoder->diagnostics, POSITION_OF(backoff, max_ns),
                          "max cannot be below min");
    if (backoff->factor < 1)
        diagnostics_error(decoder->diagnostics, POSITION_OF(backoff, factor),
                          "factor must be at least 1");
}

static const struct key backoff_keys[] = {
    VALUE_KEY("min", &value_duration, struct backoff_config, min_ns, "Before the first retry",
              .fallback = "100ms"),
    VALUE_KEY("max", &value_duration, struct backoff_config, max_ns, "The most that it grows to",
              .fallback = "10s"),
    VALUE_KEY("factor", &value_number, struct backoff_config, factor,
              "What each retry multiplies it by", .fallback = "2"),
    {0},
};

static const struct schema backoff_schema = {sizeof(struct backoff_config), backoff_keys,
                                             .shorthand = true, .check = check_backoff};

static void check_retries(struct decoder *decoder, void *settings)
{
    const struct op_retries_config *retries = settings;
    if (retries->attempts == 1 && GIVEN(retries, backoff))
        diagnostics_error(decoder->diagnostics, POSITION_OF(retries, backoff),
                          "backoff has no effect with attempts: 1, which counts the first");
}

static const struct key retries_keys[] = {
    VALUE_KEY("attempts", VALUE_COUNT(1, 1000), struct op_retries_config, attempts,
              "The most attempts, including the first", .fallback = "3"),
    SECTION_KEY("backoff", &backoff_schema, struct op_retries_config, backoff,
                "The pause before a retry is between half and all of this"),
    {0},
};

static const struct schema op_retries_schema = {sizeof(struct op_retries_config), retries_keys,
                                                .shorthand = true, .check = check_retries};

static const struct key let_keys[] = {VALUE_KEY("", &value_text, struct let_config, text, NULL),
                                      {0}};

static const struct schema let_schema = {
    sizeof(struct let_config), let_keys, .shorthand = true,
    .name = VALUE_KEY("name", &value_name, struct let_config, name, NULL)};

static void check_delay(struct decoder *decoder, void *settings)
{
    const struct delay_config *delay = settings;
    bool has_max = GIVEN(delay, max_ns), has_mean = GIVEN(delay, mean_ns);
    if (delay->section.faulty)
        return;
    if (!has_max && !has_mean)
        diagnostics_error(decoder->diagnostics, delay->section.position,
                          "a random delay needs max or mean");
    else if (has_max && delay->max_ns < delay->min_ns)
        diagnostics_error(decoder->diagnostics, POSITION_OF(delay, max_ns),
                          "max cannot be below min");
    else if (has_mean &&
             (delay->mean_ns < delay->min_ns || (has_max && delay->mean_ns > delay->max_ns)))
        diagnostics_error(decoder->diagnostics, POSITION_OF(delay, mean_ns),
                          "mean must be between min and max");
}

static const struct key delay_keys[] = {
    VALUE_KEY("min", &value_duration, struct delay_config, min_ns, "The shortest pause",
              .fallback = "0"),
    VALUE_KEY("max", &value_duration, struct delay_config, max_ns, "The longest pause"),
    VALUE_KEY("mean", &value_duration, struct delay_config, mean_ns,
              "With it, pauses are exponential; without it, uniform"),
    {0},
};

static const struct schema delay_schema = {sizeof(struct delay_config), delay_keys,
                                           .check = check_delay};

static const struct key op_name_keys[] = {
    VALUE_KEY("", &value_name, struct op_name_config, name, NULL), {0}};

static const struct schema op_name_schema = {sizeof(struct op_name_config), op_name_keys,
                                             .shorthand = true};

static void check_one_body(struct decoder *decoder, const struct op_config *op)
{
    const struct {
        const char *key;
        const void *member;
    } bodies[] = {{"body", &op->body},
                  {"body_file", &op->body_file},
                  {"form", &op->form},
                  {"json", &op->json},
                  {"multipart", &op->multipart}};
    const char *first = NULL;
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        if (!section_given(&op->section, bodies[i].member))
            continue;
        if (first)
            diagnostics_error(decoder->diagnostics,
                              section_position(&op->section, bodies[i].member),
                              "give either %s or %s", first, bodies[i].key);
        first = first ?: bodies[i].key;
    }
}

static void refuse_on_daemon(struct decoder *decoder, const struct op_config *op,
                             const void *member, const char *key)
{
    if (section_given(&op->section, member))
        diagnostics_error(decoder->diagnostics, section_position(&op->section, member),
                          "%s has no effect on a daemon, which its stanza does not wait for", key);
}

void op_refuse_keys(struct decoder *decoder, const struct op_config *op, const char *beside,
                    const char *const *names)
{
    const struct key *keys = op->section.schema->keys;
    for (; *names; names++)
        for (size_t row = 0; keys[row].name; row++)
            if (op->section.key_positions[row].source && strcmp(keys[row].name, *names) == 0)
                diagnostics_error(decoder->diagnostics, op->section.key_positions[row],
                                  "%s has no effect beside %s", *names, beside);
}

static void check_group(struct decoder *decoder, const struct op_config *op)
{
    static const char *const allowed[] = {"parallel", "ratio", "if", "chance", "delay", "rate"};
    const struct key *keys = op->section.schema->keys;
    for (size_t row = 0; keys[row].name; row++) {
        bool is_allowed = !op->section.key_positions[row].source;
        for (size_t i = 0; i < COUNT_OF(allowed); i++)
            is_allowed |= strcmp(keys[row].name, allowed[i]) == 0;
        if (!is_allowed)
            diagnostics_error(decoder->diagnostics, op->section.key_positions[row],
                              "%s has no effect beside parallel: give it to the ops in the list",
                              keys[row].name);
    }
    if (op->parallel.count == 0)
        diagnostics_error(decoder->diagnostics, POSITION_OF(op, parallel),
                          "parallel cannot be empty");
}

static void check_op(struct decoder *decoder, void *settings)
{
    struct op_config *op = settings;
    op->is_daemon |= GIVEN(op, daemon);
    if (op->is_daemon) {
        refuse_on_daemon(decoder, op, &op->captures, "capture");
        refuse_on_daemon(decoder, op, &op->poll, "poll");
        refuse_on_daemon(decoder, op, &op->repeat_while, "while");
    }
    check_one_body(decoder, op);
    if (GIVEN(op, grpc))
        grpc_check_op(decoder, op);
    if (GIVEN(op, websocket))
        websocket_check_op(decoder, op);
    if (GIVEN(op, parallel))
        check_group(decoder, op);
    if (GIVEN(op, rate) && op->rate < 1e-6 && !op->section.faulty)
        diagnostics_error(decoder->diagnostics, POSITION_OF(op, rate), "rate must be above 0");
}

#define OP_VALUE(name, type, ...) VALUE_KEY(name, type, struct op_config, __VA_ARGS__)
#define OP_SECTION(name, schema, ...) SECTION_KEY(name, schema, struct op_config, __VA_ARGS__)

static const struct key op_keys[] = {
    OP_VALUE("path", &value_text, path, "A template, put after the target's own path"),
    OP_VALUE("method", &value_http_method, method, "GET, or POST if there is a body"),
    OP_SECTION("headers", &header_schema, headers, "Their values are templates", .shape = KEY_NAMED,
               .most = MOST_HEADERS),
    OP_VALUE("body", &value_text, body, "A template"),
    OP_VALUE("body_file", &value_path, body_file, "A file that is sent as it is"),
    OP_SECTION("form", &form_field_schema, form, "A URL-encoded body; its values are templates",
               .shape = KEY_NAMED, .most = MOST_LISTED),
    OP_SECTION("json", &json_body_schema, json, "A JSON body; its strings are templates"),
    OP_SECTION("multipart", &part_schema, multipart, "A `multipart/form-data` body",
               .shape = KEY_NAMED, .most = MOST_LISTED),
    OP_SECTION("grpc", &grpc_schema, grpc, "A gRPC call, in place of an HTTP request"),
    OP_VALUE("target", &value_name, target, "One of `targets`; by default the workload's `target`"),
    OP_VALUE("redirects", VALUE_COUNT(0, MOST_REDIRECTS), redirects,
             "How many it follows; by default as the workload says"),
    OP_VALUE("compressed", &value_bool, is_compressed,
             "Send `Accept-Encoding`; by default as the workload says"),
    OP_SECTION("stream", &stream_schema, stream, "Read the response as events, and time them"),
    OP_SECTION("websocket", &websocket_schema, websocket,
               "Steps on a WebSocket that the user keeps, in place of a request"),
    OP_SECTION("let", &let_schema, lets, "Templates that are rendered once, before the request",
               .shape = KEY_NAMED, .most = MOST_LISTED),
    OP_SECTION("measure", &measure_schema, measures, "Numbers in the response, kept as figures",
               .shape = KEY_NAMED, .most = MOST_LISTED),
    OP_VALUE("ratio", VALUE_COUNT(0, 1000000), ratio, "How many times it is in a stanza",
             .fallback = "1"),
    OP_SECTION("capture", &capture_schema, captures, "Values for the later ops of the stanza",
               .shape = KEY_NAMED),
    OP_SECTION("verify", &verify_schema, verify, "What a response must be like, or the op fails"),
    OP_VALUE("if", &value_text, only_if, "A condition; the op is skipped unless it holds"),
    OP_VALUE("while", &value_text, repeat_while,
             "A condition; the op runs once, and again while it holds"),
    OP_VALUE("delay", &value_duration, delay_ns, "A pause before the op"),
    OP_SECTION("delay", &delay_schema, delay, "The same, of a random length"),
    OP_VALUE("chance", &value_percentage, chance, "How often the op runs when its turn comes",
             .fallback = "100%"),
    OP_VALUE("timeout", &value_timeout, timeout_ns,
             "The limit of an attempt; by default the workload's"),
    OP_SECTION("parallel", &op_name_schema, parallel,
               "Ops that run side by side, in place of a request", .shape = KEY_LIST,
               .most = MOST_PARALLEL),
    OP_VALUE("rate", &value_number, rate, "The most times that it may start in a second"),
    OP_SECTION("poll", &poll_schema, poll,
               "Repeat the request, as one op, until a condition holds"),
    OP_VALUE("daemon", &value_bool, is_daemon, "Run in the background, until the phase ends"),
    OP_SECTION("daemon", &daemon_schema, daemon, "The same, with a limit"),
    OP_SECTION("retries", &op_retries_schema, retries, "Try again after a failure"),
    {0},
};

const struct schema op_schema = {sizeof(struct op_config), op_keys, .shorthand = true,
                                 .check = check_op,
                                 .name = OP_VALUE("name", &value_name, name, NULL)};
