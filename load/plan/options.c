#include "load/plan/options.h"

#include "base/memory.h"
#include "base/strings/token.h"
#include "config/value/units.h"

#include <ctype.h>

/* The value may be a credential, so no message repeats it. */
static VALUE_PARSER(parse_header)
{
    struct slice value = slice_of(source->text), name = slice_split(&value, ':');
    if (!source->text[name.size] || !is_token(name))
        return problem_set(source->problem, -EINVAL, "a header is written \"Name: value\"");
    for (size_t i = 0; i < value.size; i++)
        if (iscntrl((unsigned char)value.data[i]) && value.data[i] != '\t')
            return problem_set(source->problem, -EINVAL,
                               "the value of %.*s holds a line break or a control character",
                               SLICE_FORMAT(name));
    *(struct http_field *)into = http_field_of(name, slice_trim(value));
    return 0;
}

static int add_address(struct resolution *resolution, struct slice text, struct problem *problem)
{
    struct address_list *list = &resolution->addresses;
    struct location location;
    TRY(location_parse_host(text, &location, problem));
    if (list->count == ADDRESS_LIST_LIMIT)
        return problem_set(problem, -EINVAL, "there are more than %d addresses", list->count);
    if (!address_parse(&list->items[list->count++], location.host, resolution->location.port))
        return problem_set(problem, -EINVAL, "\"%s\" is not an IP address", location.host);
    return 0;
}

static VALUE_PARSER(parse_resolution)
{
    struct resolution *resolution = into;
    struct slice rest = slice_of(source->text), host = slice_split(&rest, ':');
    uint64_t port;
    if (!slice_to_number(slice_split(&rest, ':'), &port) || port > UINT16_MAX || rest.size == 0)
        return value_refuse(source, "is not HOST:PORT:ADDRESS");
    if (slice_equals(host, SLICE("*")))
        resolution->location.kind = HOST_ANY;
    else
        TRY(location_parse_host(host, &resolution->location, source->problem));
    resolution->location.port = (uint16_t)port;
    while (rest.size > 0)
        TRY(add_address(resolution, slice_split(&rest, ','), source->problem));
    return 0;
}

/* As a timeout, but a bare number is seconds, as in wrk. */
static VALUE_PARSER(parse_limit)
{
    if (value_seconds.parse(&value_seconds, source, into) == 0 && *(uint64_t *)into > 0)
        return 0;
    return value_timeout.parse(&value_timeout, source, into);
}

/* The value may be a credential here too. */
static VALUE_PARSER(parse_assignment)
{
    const char *equals = strchr(source->text, '=');
    if (!equals || equals == source->text)
        return problem_set(source->problem, -EINVAL, "a param is set as NAME=VALUE");
    struct slice name = {source->text, (size_t)(equals - source->text)};
    *(struct assignment *)into =
        (struct assignment){must(arena_string(source->arena, name)), equals + 1};
    return 0;
}

static VALUE_PARSER(parse_sweep)
{
    struct sweep_option *sweep = into;
    struct slice rest = slice_of(source->text), name = slice_trim(slice_split(&rest, '='));
    if (name.size == 0 || rest.size == 0)
        return problem_set(source->problem, -EINVAL, "a sweep is written NAME=A,B,C");
    *sweep = (struct sweep_option){
        must(arena_string(source->arena, name)),
        .values.items = must(arena_array(source->arena, MOST_SWEEP_VALUES, sizeof(char *)))};
    while (rest.size > 0) {
        struct slice value = slice_trim(slice_split(&rest, ','));
        if (value.size == 0)
            return problem_set(source->problem, -EINVAL, "value %zu is empty",
                               sweep->values.count + 1);
        if (sweep->values.count == MOST_SWEEP_VALUES)
            return problem_set(source->problem, -EINVAL, "there are more than %d values",
                               MOST_SWEEP_VALUES);
        sweep->values.items[sweep->values.count++] = must(arena_string(source->arena, value));
    }
    return 0;
}

static const struct value_type value_sweep = {"NAME=A,B,C", sizeof(struct sweep_option),
                                              .parse = parse_sweep};
static const struct value_type value_assignment = {"NAME=VALUE", sizeof(struct assignment),
                                                   .parse = parse_assignment};
static const struct value_type value_header = {"header", sizeof(struct http_field),
                                               .parse = parse_header};
static const struct value_type value_resolution = {"HOST:PORT:ADDRESS", sizeof(struct resolution),
                                                   .parse = parse_resolution};
static const struct value_type value_limit = {"duration or `none`", sizeof(uint64_t),
                                              .parse = parse_limit};

static VALUE_PARSER(parse_trace_policy)
{
    struct trace_policy *policy = into;
    policy->is_on = true;
    return value_percentage.parse(&value_percentage, source, &policy->sample);
}

static const struct value_type value_trace_policy = {"percentage", sizeof(struct trace_policy),
                                                     .parse = parse_trace_policy};

static VALUE_PARSER(parse_speed)
{
    double *speed = into;
    struct slice text = slice_chop(slice_of(source->text), 'x');
    if (number_parse(text, speed, source->problem) < 0 || *speed <= 0)
        return value_refuse(source, "is not a number above 0, such as 2 or 0.5");
    return 0;
}

/* It keeps them in upper case, with only commas between them. */
static VALUE_PARSER(parse_methods)
{
    char *list = must(arena_array(source->arena, strlen(source->text) + 2, 1)), *end = list;
    struct slice rest = slice_of(source->text);
    do {
        struct slice method = slice_trim(slice_split(&rest, ','));
        if (!is_token(method))
            return value_refuse(source, "is not a list of methods, such as GET,HEAD,POST");
        for (size_t i = 0; i < method.size; i++)
            *end++ = (char)toupper((unsigned char)method.data[i]);
        *end++ = ',';
    } while (rest.size > 0);
    end[-1] = '\0';
    *(const char **)into = list;
    return 0;
}

static const struct value_type value_speed = {"number", sizeof(double), .parse = parse_speed};
static const struct value_type value_methods = {"list of methods", sizeof(char *),
                                                .parse = parse_methods};

enum { MOST_TRACED = 100000 };

#define OPTION(name, placeholder, type, ...) \
    FLAG(name, placeholder, type, struct load_options, __VA_ARGS__)

static const struct flag flags[] = {
    OPTION("file", "WORKLOAD", &value_path, file, "Run a workload; see `weft help workloads`",
           .letter = 'f'),
    OPTION("set", "NAME=VALUE", &value_assignment, assignments, "Change a param of the workload",
           .repeatable = true),
    OPTION("replay", "LOG", &value_path, replay.path,
           "Send an access log's requests to the URL, at the log's own times; - is standard input"),
    OPTION("speed", "N", &value_speed, replay.speed, "Replay this many times as fast",
           .fallback = "1"),
    OPTION("max-gap", "D", &value_limit, replay.longest_gap_ns,
           "Shorten the log's longer pauses to this, before --speed applies", .fallback = "none"),
    OPTION("replay-methods", "METHOD,...", &value_methods, replay.methods,
           "The methods to replay; a log has no bodies, so none is sent", .fallback = "GET,HEAD"),
    SWITCH("replay-host", struct load_options, replay.keeps_host,
           "Send the log's hosts as the Host header; connections still go to the URL"),
    OPTION("group-by", "route|path", VALUE_CHOICE("route", "path"), replay.grouping,
           "Group a replay's results by route where the log has one, or always by the path's shape",
           .fallback = "route"),
    OPTION("dry-run", "N", VALUE_COUNT(1, MOST_CYCLES), dry_run,
           "Print the first N requests, and send nothing"),
    OPTION("trace", "N", VALUE_COUNT(1, MOST_TRACED), trace,
           "Run N stanzas of each phase, and print each request, answer, capture and check"),
    OPTION("users", "N", VALUE_COUNT(1, MOST_OPS_IN_FLIGHT), users,
           "Virtual users in all, each with its own connection, cookies and captures"),
    OPTION("connections", "N", VALUE_COUNT(1, MOST_OPS_IN_FLIGHT), connections,
           "Connections in all: 10, or with a rate as many as it needs, up to 10k", .letter = 'c'),
    OPTION("duration", "D", &value_seconds, duration_ns, "How long to start ops for", .letter = 'd',
           .fallback = "10s"),
    OPTION("ops", "N", VALUE_COUNT(1, MOST_CYCLES), cycles,
           "Exactly this many ops, instead of a duration", .letter = 'n'),
    OPTION("rate", "N", &value_rate, rate,
           "Ops a second in all; without it, each connection sends as soon as it is answered",
           .letter = 'R'),
    OPTION("arrivals", "constant|poisson", VALUE_CHOICE("constant", "poisson"), arrivals,
           "How a rate spaces the ops", .fallback = "constant"),
    OPTION(
        "seed", "N", VALUE_COUNT(0, INT64_MAX), seed,
        "Repeats the values and arrivals of an earlier run; random by default, or 1 with --shard"),
    OPTION("warmup", "D", &value_seconds, warmup_ns, "Load to send first, and not record"),
    OPTION("grace", "D", &value_seconds, grace_ns,
           "Time for the ops that are due or in flight when the duration ends", .fallback = "5s"),
    OPTION("timeout", "D", &value_limit, timeout_ns, "The limit of an attempt, with connecting",
           .fallback = "30s"),
    OPTION("deadline", "D", &value_timeout, deadline_ns,
           "The limit of an op from when it is due; what is left is sent as X-Timeout-Ms",
           .fallback = "none"),
    OPTION("method", "METHOD", &value_http_method, method, "GET by default, or POST with a body",
           .letter = 'X'),
    OPTION("header", "'NAME: VALUE'", &value_header, headers,
           "A header to send; its value is a template", .letter = 'H', .repeatable = true),
    OPTION("body", "TEXT", &value_text, body, "The request's body"),
    OPTION("body-file", "FILE", &value_path, body_file,
           "The request's body, from a file; - is standard input"),
    SWITCH("location", struct load_options, follows_redirects, "Follow up to 20 redirects",
           .letter = 'L'),
    SWITCH("compressed", struct load_options, is_compressed, "Ask for compressed responses"),
    OPTION("traceparent", "SHARE", &value_trace_policy, tracing,
           "Start a trace in each op, mark this share as sampled, and list the slowest ops' ids"),
    SWITCH("h2", struct load_options, h2, "HTTP/2: by ALPN on https, with prior knowledge on http"),
    SWITCH("h3", struct load_options, h3, "HTTP/3, for an https target"),
    OPTION(
        "streams", "N", VALUE_COUNT(1, MOST_DEPTH), streams,
        "Ops in flight on each HTTP/2 or HTTP/3 connection: 1, or with a rate and no -c as many as "
        "it needs"),
    OPTION("pipeline", "N", VALUE_COUNT(1, MOST_DEPTH), pipeline,
           "Requests outstanding on each HTTP/1.1 connection; 1 by default"),
    SWITCH("no-keepalive", struct load_options, no_keepalive, "A new connection for each op"),
    OPTION("resolve", "HOST:PORT:ADDR", &value_resolution, resolutions,
           "Connect to ADDR in place of HOST", .repeatable = true),
    OPTION("source", "ADDR,...", &value_text, sources,
           "Local addresses to connect from, in turn; each has ports of its own"),
    SWITCH("insecure", struct load_options, tls.insecure, "Accept any certificate", .letter = 'k'),
    OPTION("cacert", "FILE", &value_path, tls.ca_file,
           "The authorities to trust, in place of the system's"),
    OPTION("cert", "FILE", &value_path, tls.identity.certificate_file, "A client certificate"),
    OPTION("key", "FILE", &value_path, tls.identity.key_file, "Its key, if that is another file"),
    OPTION("threshold", "CONDITION", &value_text, thresholds,
           "Exit with status 3 unless the result meets it, as in 'p99<50ms'", .repeatable = true),
    SWITCH("find-max", struct load_options, finds_max,
           "Search for the highest rate that meets the thresholds, from -R (100) in trials of -d "
           "(2s)"),
    OPTION("sweep", "NAME=A,B,C", &value_sweep, sweep,
           "One run for each value of a param, of rate or of users, in one report"),
    SWITCH("latency", struct load_options, outputs.spectrum,
           "Print the full spectrum of percentiles"),
    OPTION("json", "FILE", &value_path, outputs.paths[RENDERING_JSON],
           "Write the result; - is standard output"),
    OPTION("html", "FILE", &value_path, outputs.paths[RENDERING_HTML],
           "Write a report that works offline"),
    OPTION("hlog", "FILE", &value_path, outputs.paths[RENDERING_HLOG], "Write an HdrHistogram log"),
    OPTION("junit", "FILE", &value_path, outputs.paths[RENDERING_JUNIT],
           "Write the verdicts as JUnit XML"),
    OPTION("markdown", "FILE", &value_path, outputs.paths[RENDERING_MARKDOWN],
           "Write a summary in Markdown"),
    OPTION("log", "FILE", &value_path, outputs.paths[RENDERING_LOG],
           "Write a line of JSON for each attempt"),
    SWITCH("fail-on-warning", struct load_options, outputs.fails_on_warning,
           "Exit with status 3 if the result has a warning"),
    OPTION("shard", "K/N|auto", &value_shard, shard,
           "Be part K, from 0, of a run of N processes; {shard} in an output's path becomes K"),
    OPTION("start-at", "TIME", &value_moment, start_at_ns,
           "Wait for this time: RFC 3339, Unix seconds, or today's HH:MM:SS"),
    WORKERS_FLAG(struct load_options, workers, .letter = 't'),
    FLAG("admin", "ADDR|off", &value_admin, struct load_options, admin,
         "Where to serve /metrics and /controls", .fallback = "off"),
    IO_FLAG(struct load_options, io),
    {0},
};

static const struct example examples[] = {
    {"weft load -c 64 -d 30s http://127.0.0.1:8080/", "As fast as 64 connections can go"},
    {"weft load -R 5k -d 1m --warmup 5s --json run.json http://127.0.0.1:8080/",
     "Latency at 5,000 requests a second"},
    {"weft load --h2 -c 4 --streams 100 http://127.0.0.1:8080/",
     "400 ops in flight, on 4 HTTP/2 connections"},
    {"weft load -n 1000 -k -H 'Content-Type: application/json' --body '{}' https://localhost:8443/",
     "Exactly 1,000 POSTs, to a server with a self-signed certificate"},
    {"weft load -f shop.yaml --set items=50 --html report.html", "A workload, with a report"},
    {"weft load --find-max --threshold 'p99<50ms' http://127.0.0.1:8080/",
     "The highest rate at which 99% of the requests take under 50 ms"},
    {"weft load --sweep rate=1k,2k,4k --html curve.html http://127.0.0.1:8080/",
     "Latency against rate"},
    {"weft load --replay access.log --speed 2 http://127.0.0.1:8080/",
     "The GETs and HEADs of an access log, twice as fast as they came"},
    {"weft load -f shop.yaml --trace 1",
     "One pass over a workload, with all that is sent and received"},
    {0},
};

const struct syntax load_syntax = {
    .name = "load",
    .summary = "Send load to a URL or from a workload, and report rate, latency and errors",
    .usage = "[URL]",
    .most_operands = 1,
    .flags = flags,
    .options_size = sizeof(struct load_options),
    .examples = examples,
};
