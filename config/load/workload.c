/* The top level of a workload. */
#include "config/load/workload_internal.h"

#include "base/clock.h"
#include "base/memory.h"
#include "config/common/file_kind.h"

#include <sys/stat.h>

#define NAMED_TEXT_SCHEMA(keys)                                                   \
    {                                                                             \
        sizeof(struct named_text), keys,                                          \
            .shorthand = true,                                                    \
            .name = VALUE_KEY("name", &value_name, struct named_text, name, NULL) \
    }

static const struct key param_keys[] = {VALUE_KEY("", &value_text, struct named_text, text, NULL),
                                        {0}};
static const struct schema param_schema = NAMED_TEXT_SCHEMA(param_keys);

static void count_captures(struct decoder *decoder, const struct workload_config *config)
{
    size_t count = 0;
    for (size_t i = 0; i < config->ops.count && count <= MOST_LISTED; i++) {
        const struct op_config *op = &config->ops.items[i];
        count += op->captures.count;
        if (count > MOST_LISTED)
            schema_refuse_excess(decoder, POSITION_OF(op, captures), "captures", MOST_LISTED);
    }
}

static void check_workload(struct decoder *decoder, void *settings)
{
    const struct workload_config *config = settings;
    count_captures(decoder, config);
    if (config->deadline_ns < MILLISECOND)
        diagnostics_error(decoder->diagnostics, POSITION_OF(config, deadline_ns),
                          "deadline must be at least 1ms");
    if (GIVEN(config, tls) && config->target.authority && config->target.scheme != URL_HTTPS)
        diagnostics_error(decoder->diagnostics, POSITION_OF(config, tls),
                          "tls has no effect on an http:// target");
    for (size_t i = 0; i < config->stops.count; i++) {
        const struct stop_config *stop = &config->stops.items[i];
        if (GIVEN(stop, ends) && stop->ends == ENDS_PHASE && !stop->section.faulty)
            diagnostics_error(decoder->diagnostics, POSITION_OF(stop, ends),
                              "a condition at the top level ends the run; move it into a phase");
    }
}

#define TOP_VALUE(name, type, ...) VALUE_KEY(name, type, struct workload_config, __VA_ARGS__)
#define TOP_SECTION(name, schema, ...) \
    SECTION_KEY(name, schema, struct workload_config, __VA_ARGS__)

static const struct key workload_keys[] = {
    TOP_VALUE("target", &value_target_url, target,
              "The server; needed unless the command gives a URL"),
    TOP_SECTION("params", &param_schema, params, "Values for templates, which `--set` changes",
                .shape = KEY_NAMED),
    TOP_SECTION("data", &table_schema, tables,
                "CSV or JSON files, whose rows go to stanzas or users", .shape = KEY_NAMED,
                .most = MOST_LISTED),
    TOP_SECTION("headers", &header_schema, headers, "For each op that has none of that name",
                .shape = KEY_NAMED, .most = MOST_HEADERS),
    TOP_SECTION("ops", &op_schema, ops, "The requests", .shape = KEY_NAMED, .most = MOST_LISTED,
                .required = true),
    TOP_SECTION("phases", &phase_schema, phases, "They run in order; by default one, with every op",
                .shape = KEY_LIST, .most = MOST_LISTED),
    TOP_SECTION("setup", &placed_text_schema, setup,
                "Ops that run once, before the phases; every user has their captures",
                .shape = KEY_LIST, .most = MOST_LISTED),
    TOP_SECTION("teardown", &placed_text_schema, teardown,
                "Ops that run once after the phases, however those ended", .shape = KEY_LIST,
                .most = MOST_LISTED),
    TOP_VALUE("cookies", &value_bool, keeps_cookies,
              "Whether users keep cookies; by default they do in a flow"),
    TOP_SECTION("errors", &placed_text_schema, errors,
                "Rules of the form `patterns: verbs`, for phases that have none",
                .shape = KEY_LIST),
    TOP_SECTION("stop_when", &stop_schema, stops,
                "Conditions that end the run early, on all recorded phases", .shape = KEY_LIST,
                .most = MOST_LISTED),
    TOP_SECTION("thresholds", &placed_text_schema, thresholds,
                "What the result must meet, or the exit status is 3", .shape = KEY_LIST,
                .most = MOST_LISTED),
    TOP_VALUE("seed", VALUE_COUNT(0, INT64_MAX), seed,
              "Repeats a run's values and arrivals; random by default, or 1 with `--shard`"),
    TOP_VALUE("timeout", &value_timeout, timeout_ns, "The limit of an attempt, with connecting",
              .fallback = "30s"),
    TOP_VALUE("deadline", &value_timeout, deadline_ns,
              "The limit of an op from when it is due; what is left is sent as `X-Timeout-Ms`",
              .fallback = "none"),
    TOP_VALUE("grace", &value_duration, grace_ns,
              "Time for the ops that are due or in flight when a duration ends", .fallback = "5s"),
    TOP_VALUE("protocol", VALUE_CHOICE("http1", "h2", "h3"), protocol,
              "HTTP/2 is by ALPN on https, and with prior knowledge on http; HTTP/3 needs https",
              .fallback = "http1"),
    TOP_VALUE("streams", VALUE_COUNT(1, MOST_DEPTH), streams,
              "Ops in flight on each HTTP/2 or HTTP/3 connection"),
    TOP_VALUE("pipeline", VALUE_COUNT(1, MOST_DEPTH), pipeline,
              "Requests outstanding on each HTTP/1.1 connection"),
    TOP_VALUE("keepalive", &value_bool, keeps_alive, "`false` opens a connection for each op",
              .fallback = "true"),
    TOP_SECTION("tls", &client_tls_schema, tls, "For an https target"),
    TOP_SECTION("targets", &target_schema, targets, "More servers, for ops and redirects",
                .shape = KEY_NAMED, .most = MOST_TARGETS),
    TOP_VALUE("redirects", VALUE_COUNT(0, MOST_REDIRECTS), redirects,
              "How many an op follows, to the workload's targets only", .fallback = "0"),
    TOP_VALUE("compressed", &value_bool, is_compressed, "Send `Accept-Encoding`, as browsers do",
              .fallback = "false"),
    {0},
};

static const struct schema workload_schema = {sizeof(struct workload_config), workload_keys,
                                              .check = check_workload};

static void add_usual_phase(struct workload_config *config, struct decoder *decoder)
{
    config->phases.items = must(arena_array(decoder->arena, 1, sizeof *config->phases.items));
    config->phases.count = 1;
    schema_init(&phase_schema, decoder, config->section.position, config->phases.items);
}

void workload_config_init(struct workload_config *config, const char *source, struct arena *arena,
                          struct diagnostics *diagnostics)
{
    struct decoder decoder = {arena, .diagnostics = diagnostics};
    schema_init(&workload_schema, &decoder, (struct position){.source = source}, config);
    add_usual_phase(config, &decoder);
}

struct op_config *workload_config_add_op(struct workload_config *config, const char *name,
                                         struct arena *arena, struct diagnostics *diagnostics)
{
    struct op_config *op = must(arena_array(arena, 1, sizeof *op));
    schema_init(&op_schema, &(struct decoder){arena, .diagnostics = diagnostics},
                config->section.position, op);
    op->name = name;
    config->ops.items = op;
    config->ops.count = 1;
    return op;
}

static struct entry *find_entry(const struct node *map, const char *key)
{
    for (struct entry *entry = map->first; map->kind == NODE_MAP && entry; entry = entry->next)
        if (strcmp(entry->key->text, key) == 0)
            return entry;
    return NULL;
}

/* Without quotes, `timeout: retry` is a map to YAML. This gives it back as the text that was meant.
 */
static const struct node *rules_as_text(const struct node *node, struct arena *arena)
{
    if (node->kind != NODE_MAP || !node->first)
        return node;
    TEXT(rules);
    for (const struct entry *rule = node->first; rule; rule = rule->next) {
        text_format(&rules, "%s: %s", rule->key->text, rule->value->text ?: "");
        for (const struct entry *verb = rule->value->first; verb; verb = verb->next)
            text_format(&rules, "%s,", verb->value->text ?: "?");
        text_add(&rules, SLICE(";"));
    }
    struct node *scalar = must(arena_allocate(arena, sizeof *scalar));
    *scalar = (struct node){NODE_SCALAR, node->first->key->position,
                            .text = must(arena_string(arena, text_slice(&rules)))};
    return scalar;
}

static void flatten_errors(const struct node *map, struct arena *arena)
{
    struct entry *errors = find_entry(map, "errors");
    if (!errors)
        return;
    errors->value = rules_as_text(errors->value, arena);
    for (struct entry *item = errors->value->first; item; item = item->next)
        item->value = rules_as_text(item->value, arena);
}

static void flatten_all_errors(const struct node *root, struct arena *arena)
{
    flatten_errors(root, arena);
    const struct entry *phases = find_entry(root, "phases");
    if (!phases)
        return;
    flatten_errors(phases->value, arena);
    for (const struct entry *phase = phases->value->first; phase; phase = phase->next)
        flatten_errors(phase->value, arena);
}

bool workload_config_parse(struct workload_config *config, struct slice yaml, struct arena *arena,
                           struct diagnostics *diagnostics)
{
    const struct node *root =
        document_parse(config->section.position.source, yaml, arena, diagnostics);
    if (!root)
        return false;
    if (file_kind_of(root) == FILE_KIND_CONFIGURATION) {
        diagnostics_error(diagnostics, root->position,
                          "this is a configuration, not a workload: run it with weft serve");
        return false;
    }
    struct decoder decoder = {arena, .diagnostics = diagnostics};
    flatten_all_errors(root, arena);
    config->section.position = config->phases.items->section.position = root->position;
    schema_decode(&decoder, root, config);
    if (config->phases.count == 0) {
        diagnostics_error(diagnostics, POSITION_OF(config, phases), "phases cannot be empty");
        add_usual_phase(config, &decoder);
    }
    return root->kind == NODE_MAP && !diagnostics->past_limit;
}

bool file_is_workload(const char *path)
{
    DIAGNOSTICS(ignored);
    TEXT(yaml);
    ARENA(arena, 256);
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        !document_read(path, &yaml, &ignored))
        return false;
    const struct node *root = document_parse(path, text_slice(&yaml), &arena, &ignored);
    return root && file_kind_of(root) == FILE_KIND_WORKLOAD;
}

bool workload_config_is_multiplexed(const struct workload_config *config)
{
    for (size_t i = 0; i < config->targets.count; i++)
        if (config->targets.items[i].protocol != SPEAKS_HTTP1)
            return true;
    return config->protocol != SPEAKS_HTTP1 || workload_config_has_grpc(config);
}

void workload_write_reference(struct text *page)
{
    schema_write_reference(&workload_schema, page);
}
