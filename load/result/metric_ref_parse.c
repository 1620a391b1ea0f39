#include "load/result/metric_ref.h"

#include "base/memory.h"

static const struct {
    const char *word;
    enum figure_kind kind;
} words[] = {
    {"min", FIGURE_MIN},         {"mean", FIGURE_MEAN},     {"max", FIGURE_MAX},
    {"elapsed", FIGURE_ELAPSED}, {"rate", FIGURE_RATE},     {"error_rate", FIGURE_ERROR_RATE},
    {"ops", FIGURE_OPS},         {"failed", FIGURE_FAILED}, {"ok", FIGURE_OK},
    {"skipped", FIGURE_SKIPPED}, {"unsent", FIGURE_UNSENT}, {"cut_off", FIGURE_CUT_OFF},
    {"resent", FIGURE_RESENT},
};

static const struct {
    const char *word;
    size_t offset;
} histograms[] = {
    {"response", offsetof(struct tally, response)},
    {"service", offsetof(struct tally, service)},
    {"wait", offsetof(struct tally, wait)},
    {"ok", offsetof(struct tally, ok_response)},
};

/* What follows `word` and a dot in `name`, or NULL. */
static const char *after(const char *name, const char *word)
{
    size_t size = strlen(word);
    return strncmp(name, word, size) == 0 && name[size] == '.' ? name + size + 1 : NULL;
}

static bool parse_percentile(struct figure *figure, const char *name)
{
    if (name[0] != 'p' || !name[1] || name[1 + strspn(name + 1, "0123456789.")])
        return false;
    char *end;
    figure->kind = FIGURE_PERCENTILE;
    figure->percent = strtod(name + 1, &end);
    return !*end && figure->percent > 0 && figure->percent <= 100;
}

static bool parse_word(struct figure *figure, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        figure->kind = words[i].kind;
        if (strcmp(name, words[i].word) == 0)
            return true;
    }
    return parse_percentile(figure, name);
}

/* 503, or 5xx. */
static bool parse_status(struct figure *figure, enum figure_kind kind, const char *digits)
{
    uint64_t status;
    if (strlen(digits) != 3 || digits[0] < '1' || digits[0] > '5')
        return false;
    bool is_exact = slice_to_number(slice_of(digits), &status);
    figure->kind = kind;
    figure->first_status = is_exact ? (unsigned)status : (unsigned)(digits[0] - '0') * 100;
    figure->last_status = figure->first_status + (is_exact ? 0 : 99);
    return is_exact || strcmp(digits + 1, "xx") == 0;
}

static bool parse_class(struct figure *figure, const char *name)
{
    if (slice_starts_with(slice_of(name), SLICE("status_")))
        return parse_status(figure, FIGURE_BAD_STATUS, name + strlen("status_"));
    figure->kind = FIGURE_CAUSE;
    figure->class_name = name;
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
        if (strcmp(name, cause_info(cause)->class_name) == 0)
            return true;
    return false;
}

static bool parse_unscoped(struct figure *figure, const char *name)
{
    const char *rest;
    if ((rest = after(name, "errors")))
        return parse_class(figure, rest);
    if ((rest = after(name, "status")))
        return parse_status(figure, FIGURE_STATUS, rest);
    for (size_t i = 0; i < COUNT_OF(histograms); i++) {
        figure->histogram_offset = histograms[i].offset;
        if ((rest = after(name, histograms[i].word)))
            return parse_word(figure, rest) && figure->kind <= FIGURE_MAX;
    }
    figure->histogram_offset = histograms[0].offset;
    return parse_word(figure, name);
}

/* The names that the user chose come before the built-in ones. */
static bool parse_in_phase(struct figure *figure, const char *name,
                           const struct criterion_names *names)
{
    for (size_t i = 0; i < names->ops.count; i++) {
        figure->op = names->ops.items[i];
        const char *rest = after(name, figure->op);
        if (rest && parse_unscoped(figure, rest))
            return true;
    }
    figure->op = NULL;
    return parse_unscoped(figure, name);
}

static bool parse_scoped(struct figure *figure, const struct criterion_names *names)
{
    if (parse_in_phase(figure, figure->name, names) && figure->op)
        return true;
    for (size_t i = 0; i < names->phases.count; i++) {
        figure->phase = names->phases.items[i];
        const char *rest = after(figure->name, figure->phase);
        if (rest && parse_in_phase(figure, rest, names))
            return true;
    }
    figure->phase = NULL;
    return parse_in_phase(figure, figure->name, names);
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
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
        offer(to, "errors", cause_info(cause)->class_name);
    offer(to, "errors", "status_5xx");
    offer(to, "status", "200");
}

static const char *keep(struct arena *arena, const char *string)
{
    return string ? must(arena_string(arena, slice_of(string))) : NULL;
}

bool figure_find(struct figure *figure, const char *name, const struct criterion_names *names,
                 struct arena *arena, struct suggestion *suggestion)
{
    *figure = (struct figure){.name = name};
    if (parse_scoped(figure, names)) {
        figure->phase = keep(arena, figure->phase);
        figure->op = keep(arena, figure->op);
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
