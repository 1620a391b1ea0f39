#include "load/plan/error_policy.h"

#include "base/memory.h"
#include "config/value/suggest.h"

enum { PATTERN_LIMIT = 256 };

struct compiler {
    struct error_policy *policy;
    struct error_policy decided; /* not 0 for the classes that an earlier rule took */
    struct position position, retry;
    struct diagnostics *diagnostics;
    struct arena scratch;
    unsigned pattern_count;
};

static const struct {
    const char *name;
    unsigned bit;
} verb_names[] = {
    {"count", 0},
    {"warn", ERROR_ACTION_WARN},
    {"ignore", ERROR_ACTION_IGNORE},
    {"retry", ERROR_ACTION_RETRY},
    {"stop", ERROR_ACTION_STOP},
};

static unsigned parse_verb(struct compiler *compiler, struct slice word)
{
    for (size_t i = 0; i < COUNT_OF(verb_names); i++)
        if (slice_equals(word, slice_of(verb_names[i].name)))
            return verb_names[i].bit;
    diagnostics_error(compiler->diagnostics, compiler->position,
                      "errors: unknown verb \"%.*s\"; valid here: count, warn, ignore, retry, stop",
                      SLICE_FORMAT(word));
    return 0;
}

/* Takes the text up to a comma that is not part of a pattern, as those of {1,2} are. */
static struct slice take_item(struct slice *rest)
{
    size_t size = 0;
    for (int depth = 0; size < rest->size && (depth > 0 || rest->data[size] != ','); size++)
        depth += !!strchr("([{", rest->data[size]) - !!strchr(")]}", rest->data[size]);
    struct slice item = slice_trim(slice_first(*rest, size));
    *rest = slice_after(*rest, size + 1);
    return item;
}

static const struct regex *compile_whole(struct compiler *compiler, struct slice text)
{
    struct problem problem;
    const struct regex *pattern;
    struct value_source source = {.text = must(arena_string(&compiler->scratch, text)),
                                  .arena = &compiler->scratch,
                                  .problem = &problem};
    /* As it was written first, so that a refusal quotes the user's own text. */
    if (value_regex.parse(&value_regex, &source, &pattern) == 0) {
        struct slice whole = ARENA_JOIN(source.arena, SLICE("^(?:"), text, SLICE(")$"));
        source.text = must(arena_string(source.arena, whole));
        if (value_regex.parse(&value_regex, &source, &pattern) == 0)
            return pattern;
    }
    diagnostics_error(compiler->diagnostics, compiler->position, "errors: %s", problem.text);
    return NULL;
}

/* Adds the outcome to `matched`, which stays negative once a search has been too much work. */
static void offer(const struct regex *pattern, const char *class_name, unsigned verbs,
                  uint8_t *slot, uint8_t *decided, int *matched)
{
    int found = *matched < 0 ? 0 : regex_find(pattern, slice_of(class_name));
    *matched = found ?: *matched;
    if (found > 0 && !*decided)
        *slot = (uint8_t)verbs;
    *decided |= found > 0;
}

static void refuse_pattern(struct compiler *compiler, struct slice text)
{
    struct suggestion suggestion = {.word = must(arena_string(&compiler->scratch, text))};
    for (enum error_kind cause = ERROR_KIND_NONE + 1; cause < ERROR_KIND_COUNT; cause++)
        suggestion_offer(&suggestion, error_kind_info(cause)->class_name);
    diagnostics_error(compiler->diagnostics, compiler->position,
                      "errors: \"%.200s\" matches no whole error class, such as %s or status_503",
                      suggestion.word, suggestion.best ?: "timeout");
}

static void apply_pattern(struct compiler *compiler, struct slice text, unsigned verbs)
{
    const struct regex *pattern = compile_whole(compiler, text);
    if (!pattern)
        return;
    struct error_policy *policy = compiler->policy, *decided = &compiler->decided;
    int matched = 0;
    for (enum error_kind cause = ERROR_KIND_NONE + 1; cause < ERROR_KIND_COUNT; cause++)
        offer(pattern, error_kind_info(cause)->class_name, verbs, &policy->by_cause[cause],
              &decided->by_cause[cause], &matched);
    for (unsigned status = LEAST_HTTP_STATUS; status < STATUS_LIMIT; status++) {
        uint8_t *slot = &policy->by_status[status], *is_decided = &decided->by_status[status];
        offer(pattern, status_class(status).text, verbs, slot, is_decided, &matched);
        if (status_is_grpc(status))
            offer(pattern, error_kind_info(ERROR_KIND_GRPC)->class_name, verbs, slot, is_decided,
                  &matched);
    }
    if (matched < 0)
        diagnostics_error(compiler->diagnostics, compiler->position,
                          "errors: \"%.*s\" is too much work to match",
                          SLICE_FORMAT(slice_first(text, 200)));
    else if (!matched)
        refuse_pattern(compiler, text);
}

static void apply_rule(struct compiler *compiler, struct slice rule)
{
    const char *colon = memrchr(rule.data, ':', rule.size);
    if (!colon || colon == rule.data || colon == rule.data + rule.size - 1) {
        diagnostics_error(
            compiler->diagnostics, compiler->position,
            "errors: \"%.*s\" is not a rule such as \"timeout,status_5..: retry,warn\"",
            SLICE_FORMAT(rule));
        return;
    }
    struct slice patterns = slice_first(rule, (size_t)(colon - rule.data));
    unsigned verbs = 0;
    for (struct slice words = slice_after(rule, patterns.size + 1); words.size > 0;)
        verbs |= parse_verb(compiler, take_item(&words));
    if (verbs & ERROR_ACTION_RETRY)
        compiler->retry = compiler->position;
    while (patterns.size > 0 && compiler->pattern_count++ < PATTERN_LIMIT)
        apply_pattern(compiler, take_item(&patterns), verbs);
}

static void apply_rules(struct compiler *compiler, struct slice text)
{
    while (text.size > 0)
        for (struct slice line = slice_split(&text, '\n'); line.size > 0;) {
            struct slice rule = slice_trim(slice_split(&line, ';'));
            if (rule.size > 0)
                apply_rule(compiler, rule);
        }
}

struct error_rules error_rules_compile(const struct placed_text *texts, size_t count,
                                       struct arena *arena, struct diagnostics *diagnostics)
{
    if (count == 0)
        return (struct error_rules){0};
    struct compiler compiler = {must(arena_array(arena, 1, sizeof *compiler.policy)),
                                .diagnostics = diagnostics};
    for (size_t i = 0; i < count; i++) {
        compiler.position = texts[i].section.position;
        apply_rules(&compiler, slice_of(texts[i].text ?: ""));
    }
    if (compiler.pattern_count > PATTERN_LIMIT)
        diagnostics_error(diagnostics, texts->section.position,
                          "errors: too many patterns: the most is %d", PATTERN_LIMIT);
    arena_release(&compiler.scratch);
    return (struct error_rules){compiler.policy, compiler.retry};
}
