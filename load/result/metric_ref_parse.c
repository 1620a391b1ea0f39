#include "load/result/metric_ref.h"

#include "base/memory.h"

struct word {
    const char *text;
    enum metric_ref_kind kind;
};

/* Each list ends in zeroes. A percentile may stand wherever `min` does. */
static const struct word statistics[] = {
    {"min", METRIC_REF_MIN}, {"mean", METRIC_REF_MEAN}, {"max", METRIC_REF_MAX}, {0}};

static const struct word op_words[] = {
    {"elapsed", METRIC_REF_ELAPSED},
    {"rate", METRIC_REF_RATE},
    {"error_rate", METRIC_REF_ERROR_RATE},
    {"ops", METRIC_REF_OPS},
    {"failed", METRIC_REF_FAILED},
    {"ok", METRIC_REF_OK},
    {"skipped", METRIC_REF_SKIPPED},
    {"unsent", METRIC_REF_UNSENT},
    {"cut_off", METRIC_REF_CUT_OFF},
    {"resent", METRIC_REF_RESENT},
    {0},
};

static const struct word stanza_words[] = {
    {"total", METRIC_REF_OPS},
    {"ok", METRIC_REF_OK},
    {"failed", METRIC_REF_FAILED},
    {"cut_off", METRIC_REF_CUT_OFF},
    {"rate", METRIC_REF_RATE},
    {"error_rate", METRIC_REF_ERROR_RATE},
    {0},
};

static const struct word event_words[] = {{"total", METRIC_REF_OPS},
                                          {"rate", METRIC_REF_RATE},
                                          {"stream_rate", METRIC_REF_STREAM_RATE},
                                          {0}};

static const struct word measure_words[] = {
    {"sum", METRIC_REF_SUM}, {"count", METRIC_REF_COUNT}, {0}};

/* What follows `word` and a dot in `name`, or NULL. */
static const char *after(const char *name, const char *word)
{
    size_t size = strlen(word);
    return strncmp(name, word, size) == 0 && name[size] == '.' ? name + size + 1 : NULL;
}

static bool parse_percentile(struct metric_ref *metric, const char *name)
{
    if (name[0] != 'p' || !name[1] || name[1 + strspn(name + 1, "0123456789.")])
        return false;
    char *end;
    metric->kind = METRIC_REF_PERCENTILE;
    metric->percent = strtod(name + 1, &end);
    return !*end && metric->percent > 0 && metric->percent <= 100;
}

static bool parse_word(struct metric_ref *metric, const char *name, const struct word *words)
{
    while (words->text && strcmp(name, words->text) != 0)
        words++;
    metric->kind = words->kind;
    return words->text;
}

static bool parse_statistic(struct metric_ref *metric, const char *name)
{
    return parse_word(metric, name, statistics) || parse_percentile(metric, name);
}

/* Such as grpc_unavailable, or close_1011. */
static bool parse_named_status(struct metric_ref *metric, enum metric_ref_kind kind,
                               const char *name)
{
    unsigned status;
    if (!status_parse_name(slice_of(name), &status) || status_is_http(status))
        return false;
    metric->kind = kind;
    metric->first_status = metric->last_status = status;
    return true;
}

/* 503, or 5xx. */
static bool parse_status(struct metric_ref *metric, enum metric_ref_kind kind, const char *digits)
{
    uint64_t status;
    if (strlen(digits) != 3 || digits[0] < '1' || digits[0] > '5')
        return false;
    bool is_exact = slice_to_number(slice_of(digits), &status);
    metric->kind = kind;
    metric->first_status = is_exact ? (unsigned)status : (unsigned)(digits[0] - '0') * 100;
    metric->last_status = metric->first_status + (is_exact ? 0 : 99);
    return is_exact || strcmp(digits + 1, "xx") == 0;
}

static bool parse_class(struct metric_ref *metric, const char *name)
{
    if (slice_starts_with(slice_of(name), SLICE("status_")))
        return parse_status(metric, METRIC_REF_BAD_STATUS, name + strlen("status_"));
    if (parse_named_status(metric, METRIC_REF_BAD_STATUS, name))
        return true;
    if (strcmp(name, error_kind_info(ERROR_KIND_GRPC)->class_name) == 0) {
        metric->first_status = STATUS_GRPC;
        metric->last_status = STATUS_CLOSE - 1;
    }
    metric->kind = METRIC_REF_CAUSE;
    metric->class_name = name;
    for (enum error_kind cause = ERROR_KIND_NONE + 1; cause < ERROR_KIND_COUNT; cause++)
        if (strcmp(name, error_kind_info(cause)->class_name) == 0)
            return true;
    return false;
}

static bool parse_timing(struct metric_ref *metric, const char *name, enum subject subject)
{
    for (enum timing timing = 0; timing < TIMING_COUNT; timing++) {
        const char *rest = after(name, timing_info(timing)->name);
        if (rest && timing_info(timing)->subject == subject && parse_statistic(metric, rest)) {
            metric->timing = timing;
            return true;
        }
    }
    return false;
}

static bool parse_measure(struct metric_ref *metric, const char *name,
                          const struct metric_scopes *names)
{
    for (size_t i = 0; i < names->measures.count; i++) {
        const char *rest = after(name, names->measures.items[i]);
        if (rest && (parse_statistic(metric, rest) || parse_word(metric, rest, measure_words))) {
            metric->measure = names->measures.items[i];
            return true;
        }
    }
    return false;
}

static bool parse_of_ops(struct metric_ref *metric, const char *name,
                         const struct metric_scopes *names)
{
    const char *rest;
    if (parse_measure(metric, name, names))
        return true;
    if ((rest = after(name, "events")) && parse_word(metric, rest, event_words)) {
        metric->timing = TIMING_EVENT_GAP;
        return true;
    }
    if ((rest = after(name, "errors")))
        return parse_class(metric, rest);
    if ((rest = after(name, "status")))
        return parse_named_status(metric, METRIC_REF_STATUS, rest) ||
               parse_status(metric, METRIC_REF_STATUS, rest);
    return parse_timing(metric, name, OF_OPS) || parse_statistic(metric, name) ||
           parse_word(metric, name, op_words);
}

static bool parse_of_stanzas(struct metric_ref *metric, const char *name)
{
    const char *rest = after(name, "stanzas");
    if (!rest || !parse_word(metric, rest, stanza_words))
        return parse_timing(metric, name, OF_STANZAS);
    metric->timing = TIMING_STANZA;
    return true;
}

static bool parse_in_op_or_journey(struct metric_ref *metric, const char *name,
                                   const struct metric_scopes *names)
{
    for (size_t i = 0; i < names->ops.count; i++) {
        const char *rest = after(name, names->ops.items[i]);
        if (rest && parse_of_ops(metric, rest, names)) {
            metric->op = names->ops.items[i];
            return true;
        }
    }
    for (size_t i = 0; i < names->journeys.count; i++) {
        const char *rest = after(name, names->journeys.items[i]);
        if (rest && parse_of_stanzas(metric, rest)) {
            metric->journey = names->journeys.items[i];
            return true;
        }
    }
    return false;
}

/* The names that the user chose come before the built-in ones. */
static bool parse_in_phase(struct metric_ref *metric, const char *name,
                           const struct metric_scopes *names)
{
    return parse_in_op_or_journey(metric, name, names) || parse_of_ops(metric, name, names) ||
           parse_of_stanzas(metric, name);
}

static bool parse_scoped(struct metric_ref *metric, const struct metric_scopes *names)
{
    if (parse_in_op_or_journey(metric, metric->name, names))
        return true;
    for (size_t i = 0; i < names->phases.count; i++) {
        metric->phase = names->phases.items[i];
        const char *rest = after(metric->name, metric->phase);
        if (rest && parse_in_phase(metric, rest, names))
            return true;
    }
    metric->phase = NULL;
    return parse_in_phase(metric, metric->name, names);
}

/* Each op and phase has some hundred figures, so of many only the first are suggested. */
enum { OFFERED_SCOPES = 32 };

struct offer {
    struct suggestion *suggestion;
    struct arena *arena;
    const struct metric_scopes *names;
    const char *scope; /* or "" */
};

static void offer(const struct offer *to, const char *group, const char *word)
{
    struct slice name =
        ARENA_JOIN(to->arena, slice_of(to->scope), slice_of(*to->scope ? "." : ""), slice_of(group),
                   slice_of(*group ? "." : ""), slice_of(word), SLICE("\0"));
    suggestion_offer(to->suggestion, must((char *)name.data));
}

static void offer_words(const struct offer *to, const char *group, const struct word *words)
{
    for (; words->text; words++)
        offer(to, group, words->text);
}

static void offer_statistics(const struct offer *to, const char *group)
{
    static const char *const percentiles[] = {"p50", "p90", "p95", "p99", "p99.9"};
    offer_words(to, group, statistics);
    for (size_t i = 0; i < COUNT_OF(percentiles); i++)
        offer(to, group, percentiles[i]);
}

static void offer_scope(const struct offer *to, enum subject subjects)
{
    for (enum timing timing = 0; timing < TIMING_COUNT; timing++)
        if (timing_info(timing)->subject & subjects)
            offer_statistics(to, timing_info(timing)->name);
    if (subjects & OF_STANZAS)
        offer_words(to, "stanzas", stanza_words);
    if (!(subjects & OF_OPS))
        return;
    offer_statistics(to, "");
    offer_words(to, "", op_words);
    offer_words(to, "events", event_words);
    for (size_t i = 0; i < MIN(to->names->measures.count, (size_t)OFFERED_SCOPES); i++) {
        offer_statistics(to, to->names->measures.items[i]);
        offer_words(to, to->names->measures.items[i], measure_words);
    }
    for (enum error_kind cause = ERROR_KIND_NONE + 1; cause < ERROR_KIND_COUNT; cause++)
        offer(to, "errors", error_kind_info(cause)->class_name);
    for (unsigned status = STATUS_GRPC + 1; status < STATUS_LIMIT; status++)
        offer(to, "errors", status_class(status).text);
    offer(to, "errors", "status_5xx");
    offer(to, "status", "200");
}

static void offer_scopes(struct offer to, const char *const *scopes, size_t count,
                         enum subject subjects)
{
    for (size_t i = 0; i < count; i++) {
        to.scope = scopes[i];
        if (i < OFFERED_SCOPES || after(to.suggestion->word, to.scope))
            offer_scope(&to, subjects);
    }
}

static const char *keep(struct arena *arena, const char *string)
{
    return string ? must(arena_string(arena, slice_of(string))) : NULL;
}

bool metric_ref_find(struct metric_ref *metric, const char *name, const struct metric_scopes *names,
                     struct arena *arena, struct suggestion *suggestion)
{
    *metric = (struct metric_ref){.name = name};
    if (parse_scoped(metric, names)) {
        metric->phase = keep(arena, metric->phase);
        metric->op = keep(arena, metric->op);
        metric->journey = keep(arena, metric->journey);
        metric->measure = keep(arena, metric->measure);
        return true;
    }
    struct offer to = {suggestion, arena, names, ""};
    offer_scope(&to, OF_OPS | OF_STANZAS);
    offer_scopes(to, names->ops.items, names->ops.count, OF_OPS);
    offer_scopes(to, names->journeys.items, names->journeys.count, OF_STANZAS);
    offer_scopes(to, names->phases.items, names->phases.count, OF_OPS | OF_STANZAS);
    return false;
}

struct metric_scopes metric_scopes_of(const struct result *result, struct arena *arena)
{
    const struct measures *measures = &result->all.stats.measures;
    size_t op_count = 0, journey_count = 0;
    for (size_t i = 0; i < result->phases.count; i++) {
        op_count += result->phases.items[i].ops.count;
        journey_count += result->phases.items[i].journeys.count;
    }
    struct metric_scopes names = {
        .ops.items = must(arena_array(arena, op_count + 1, sizeof(char *))),
        .phases.items = must(arena_array(arena, result->phases.count + 1, sizeof(char *))),
        .journeys.items = must(arena_array(arena, journey_count + 1, sizeof(char *))),
        .measures.items = must(arena_array(arena, measures->count + 1, sizeof(char *))),
    };
    for (size_t i = 0; i < result->phases.count; i++) {
        const struct phase_result *phase = &result->phases.items[i];
        names.phases.items[names.phases.count++] = phase->name;
        for (size_t j = 0; j < phase->ops.count; j++)
            names.ops.items[names.ops.count++] = phase->ops.items[j].name;
        for (size_t j = 0; j < phase->journeys.count; j++)
            names.journeys.items[names.journeys.count++] = phase->journeys.items[j].name;
    }
    for (size_t i = 0; i < measures->count; i++)
        names.measures.items[names.measures.count++] = measures->items[i].name;
    return names;
}
