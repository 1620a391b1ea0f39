#include "config/cli/flags.h"

#include "base/memory.h"
#include "config/value/suggest.h"

struct parser {
    struct arguments *arguments;
    char *const *next;
    size_t word_count;
    struct problem *problem;
    const struct flag *operand_taker; /* or NULL */
};

static bool *given(const struct arguments *arguments, const struct flag *flag)
{
    return &arguments->given[flag - arguments->syntax->flags];
}

static const struct flag *find_by_name(const struct syntax *syntax, const char *name)
{
    for (const struct flag *flag = syntax->flags; flag->name; flag++)
        if (strcmp(flag->name, name) == 0)
            return flag;
    return NULL;
}

static const struct flag *find_by_letter(const struct syntax *syntax, char letter)
{
    for (const struct flag *flag = syntax->flags; flag->name; flag++)
        if (flag->letter == letter)
            return flag;
    return NULL;
}

/* Where the flag's next value goes. */
static void *next_slot(struct parser *parser, const struct flag *flag)
{
    char *member = (char *)parser->arguments->options + flag->offset;
    if (!flag->repeatable)
        return member;
    struct array array;
    memcpy(&array, member, sizeof array);
    if (!array.items)
        array.items =
            must(arena_array(&parser->arguments->arena, parser->word_count + 1, flag->type->size));
    char *slot = (char *)array.items + array.count++ * flag->type->size;
    memcpy(member, &array, sizeof array);
    return slot;
}

/* `label` is the flag as the user spelled it. */
static int store(struct parser *parser, const struct flag *flag, const char *label,
                 const char *text)
{
    struct problem reason;
    struct value_source source = {
        .text = text, .arena = &parser->arguments->arena, .problem = &reason};
    if (flag->type->parse(flag->type, &source, next_slot(parser, flag)) < 0)
        return problem_set(parser->problem, -EINVAL, "%s: %s", label, reason.text);
    return 0;
}

/* `attached` is the value if it stood in the flag's own word. */
static int take_value(struct parser *parser, const struct flag *flag, const char *label,
                      const char *attached)
{
    *given(parser->arguments, flag) = true;
    if (flag->takes_operands)
        parser->operand_taker = flag;
    if (attached || !flag->placeholder)
        return store(parser, flag, label, attached ? attached : "true");
    const char *word = *parser->next;
    if (!word || (strncmp(word, "--", 2) == 0 && find_by_name(parser->arguments->syntax, word + 2)))
        return problem_set(parser->problem, -EINVAL, "%s needs a value: %s", label,
                           flag->placeholder);
    return store(parser, flag, label, *parser->next++);
}

static int refuse_unknown(struct parser *parser, const char *label)
{
    struct suggestion suggestion = {.word = label + strspn(label, "-")};
    suggestion_offer(&suggestion, "help");
    for (const struct flag *flag = parser->arguments->syntax->flags; flag->name; flag++)
        suggestion_offer(&suggestion, flag->name);
    if (!suggestion.best)
        return problem_set(parser->problem, -EINVAL, "unknown flag %s", label);
    return problem_set(parser->problem, -EINVAL, "unknown flag %s; did you mean --%s?", label,
                       suggestion.best);
}

static int take_long(struct parser *parser, const char *word)
{
    struct slice name = {word, strcspn(word, "=")};
    const char *label = must(arena_string(&parser->arguments->arena, name));
    const struct flag *flag = find_by_name(parser->arguments->syntax, label + strlen("--"));
    if (!flag)
        return refuse_unknown(parser, label);
    return take_value(parser, flag, label, word[name.size] ? word + name.size + 1 : NULL);
}

/* Switches may share a word, and the last letter in it may take a value: -kc10. */
static int take_letters(struct parser *parser, const char *word)
{
    if (word[2] && find_by_name(parser->arguments->syntax, word + 1))
        return refuse_unknown(parser, word);
    for (const char *at = word + 1; *at; at++) {
        const struct flag *flag = find_by_letter(parser->arguments->syntax, *at);
        if (!flag)
            return refuse_unknown(parser, word);
        const char label[] = {'-', *at, '\0'};
        if (flag->placeholder)
            return take_value(parser, flag, label, at[1] ? at + 1 : NULL);
        TRY(take_value(parser, flag, label, NULL));
    }
    return 0;
}

static int take_operand(struct parser *parser, const char *word)
{
    if (parser->operand_taker)
        return store(parser, parser->operand_taker, word, word);
    parser->arguments->operands.items[parser->arguments->operands.count++] = word;
    return 0;
}

static int take_words(struct parser *parser)
{
    struct arguments *arguments = parser->arguments;
    for (bool flags_ended = false; *parser->next && !arguments->wants_help;) {
        const char *word = *parser->next++;
        if (flags_ended || word[0] != '-' || !word[1])
            TRY(take_operand(parser, word));
        else if (strcmp(word, "--") == 0)
            flags_ended = true;
        else if (strcmp(word, "-h") == 0 || strcmp(word, "--help") == 0)
            arguments->wants_help = true;
        else
            TRY(word[1] == '-' ? take_long(parser, word) : take_letters(parser, word));
    }
    return 0;
}

static int fill_in(struct parser *parser, const struct flag *flag)
{
    const char *variable = flag->environment ? getenv(flag->environment) : NULL;
    if (variable && *variable)
        return take_value(parser, flag, flag->environment, variable);
    return flag->fallback ? store(parser, flag, flag->name, flag->fallback) : 0;
}

static int check_operands(const struct arguments *arguments, struct problem *problem)
{
    const struct syntax *syntax = arguments->syntax;
    if (arguments->operands.count < syntax->least_operands)
        return problem_set(problem, -EINVAL, "%s %s",
                           arguments->operands.count ? "too few arguments; give" : "missing",
                           syntax->usage);
    if (arguments->operands.count > syntax->most_operands)
        return problem_set(problem, -EINVAL, "unexpected argument \"%s\"",
                           arguments->operands.items[syntax->most_operands]);
    return 0;
}

int arguments_parse(struct arguments *arguments, const struct syntax *syntax, char *const *words,
                    struct problem *problem)
{
    struct parser parser = {.arguments = arguments, .next = words, .problem = problem};
    while (words[parser.word_count])
        parser.word_count++;
    size_t flag_count = 0;
    while (syntax->flags[flag_count].name)
        flag_count++;

    *arguments = (struct arguments){.syntax = syntax};
    struct arena *arena = &arguments->arena;
    arguments->options = must(arena_array(arena, 1, syntax->options_size));
    arguments->given = must(arena_array(arena, flag_count, sizeof(bool)));
    arguments->operands.items = must(arena_array(arena, parser.word_count, sizeof(char *)));

    TRY(take_words(&parser));
    if (arguments->wants_help)
        return 0;
    for (size_t i = 0; i < flag_count; i++)
        if (!arguments->given[i])
            TRY(fill_in(&parser, &syntax->flags[i]));
    return check_operands(arguments, problem);
}

void arguments_release(struct arguments *arguments)
{
    arena_release(&arguments->arena);
}

bool flag_given(const struct arguments *arguments, const char *name)
{
    const struct flag *flag = find_by_name(arguments->syntax, name);
    return flag && *given(arguments, flag);
}
