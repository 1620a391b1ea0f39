#include "load/result/metric_ref.h"

#include "base/memory.h"

static const struct {
    const char *word;
    enum metric_ref_kind kind;
} words[] = {
    {"min", METRIC_REF_MIN},       {"mean", METRIC_REF_MEAN},
    {"max", METRIC_REF_MAX},       {"elapsed", METRIC_REF_ELAPSED},
    {"rate", METRIC_REF_RATE},     {"error_rate", METRIC_REF_ERROR_RATE},
    {"ops", METRIC_REF_OPS},       {"failed", METRIC_REF_FAILED},
    {"ok", METRIC_REF_OK},         {"skipped", METRIC_REF_SKIPPED},
    {"unsent", METRIC_REF_UNSENT}, {"cut_off", METRIC_REF_CUT_OFF},
    {"resent", METRIC_REF_RESENT},
};

static const struct {
    const char *word;
    size_t offset;
} histograms[] = {
    {"response", offsetof(struct op_stats, response)},
    {"service", offsetof(struct op_stats, service)},
    {"wait", offsetof(struct op_stats, wait)},
    {"ok", offsetof(struct op_stats, ok_response)},
};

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

static bool parse_word(struct metric_ref *metric, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        metric->kind = words[i].kind;
        if (strcmp(name, words[i].word) == 0)
            return true;
    }
    return parse_percentile(metric, name);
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
    metric->kind = METRIC_REF_CAUSE;
    metric->class_name = name;
    for (enum error_kind cause = ERROR_KIND_NONE + 1; cause < ERROR_KIND_COUNT; cause++)
        if (strcmp(name, error_kind_info(cause)->class_name) == 0)
            return true;
    return false;
}

static bool parse_unscoped(struct metric_ref *metric, const char *name)
{
    const char *rest;
    if ((rest = after(name, "errors")))
        return parse_class(metric, rest);
    if ((rest = after(name, "status")))
        return parse_status(metric, METRIC_REF_STATUS, rest);
    for (size_t i = 0; i < COUNT_OF(histograms); i++) {
        metric->histogram_offset = histograms[i].offset;
        if ((rest = after(name, histograms[i].word)))
            return parse_word(metric, rest) && metric->kind <= METRIC_REF_MAX;
    }
    metric->histogram_offset = histograms[0].offset;
    return parse_word(metric, name);
}

/* The names that the user chose come before the built-in ones. */
static bool parse_in_phase(struct metric_ref *metric, const char *name,
                           const struct metric_scopes *names)
{
    for (size_t i = 0; i < names->ops.count; i++) {
        metric->op = names->ops.items[i];
        const char *rest = after(name, metric->op);
        if (rest && parse_unscoped(metric, rest))
            return true;
    }
    metric->op = NULL;
    return parse_unscoped(metric, name);
}

static bool parse_scoped(struct metric_ref *metric, const struct metric_scopes *names)
{
    if (parse_in_phase(metric, metric->name, names) && metric->op)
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

/* Each op and phase has some fifty figures, so of many only the first are suggested. */
enum { OFFERED_SCOPES = 32 };

struct offer {
    struct suggestion *suggestion;
    struct arena *arena;
    const char *scope; /* or "" */
};

static void offer(const struct offer *to, const char *group, const char *word)
{
    struct slice name =
        ARENA_JOIN(to->arena, slice_of(to->scope), slice_of(*to->scope ? "." : ""), slice_of(group),
                   slice_of(*group ? "." : ""), slice_of(word), SLICE("\0"));
    suggestion_offer(to->suggestion, must((char *)name.data));
}

static void offer_scope(const struct offer *to)
{
    static const char *const percentiles[] = {"p50", "p90", "p95", "p99", "p99.9"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        offer(to, "", words[i].word);
    for (size_t i = 0; i < COUNT_OF(percentiles); i++) {
        offer(to, "", percentiles[i]);
        for (size_t j = 0; j < COUNT_OF(histograms); j++)
            offer(to, histograms[j].word, percentiles[i]);
    }
    for (enum error_kind cause = ERROR_KIND_NONE + 1; cause < ERROR_KIND_COUNT; cause++)
        offer(to, "errors", error_kind_info(cause)->class_name);
    offer(to, "errors", "status_5xx");
    offer(to, "status", "200");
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
        return true;
    }
    offer_scope(&(struct offer){suggestion, arena, ""});
    for (size_t i = 0; i < names->ops.count; i++)
        if (i < OFFERED_SCOPES || after(name, names->ops.items[i]))
            offer_scope(&(struct offer){suggestion, arena, names->ops.items[i]});
    for (size_t i = 0; i < names->phases.count; i++)
        if (i < OFFERED_SCOPES || after(name, names->phases.items[i]))
            offer_scope(&(struct offer){suggestion, arena, names->phases.items[i]});
    return false;
}

struct metric_scopes metric_scopes_of(const struct result *result, struct arena *arena)
{
    size_t op_count = 0;
    for (size_t i = 0; i < result->phases.count; i++)
        op_count += result->phases.items[i].ops.count;
    struct metric_scopes names = {
        .ops.items = must(arena_array(arena, op_count + 1, sizeof(char *))),
        .phases.items = must(arena_array(arena, result->phases.count + 1, sizeof(char *))),
    };
    for (size_t i = 0; i < result->phases.count; i++) {
        const struct phase_result *phase = &result->phases.items[i];
        names.phases.items[names.phases.count++] = phase->name;
        for (size_t j = 0; j < phase->ops.count; j++)
            names.ops.items[names.ops.count++] = phase->ops.items[j].name;
    }
    return names;
}
