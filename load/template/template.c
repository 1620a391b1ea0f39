#include "load/template/template_internal.h"

#include "load/expr/expression.h"
#include "load/template/seed.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

static int write_integer(int64_t least, uint64_t offset, struct arena *arena, struct value *value)
{
    char *storage = arena_allocate(arena, DECIMAL_SIZE);
    if (!storage)
        return -ENOMEM;
    uint64_t bits = (uint64_t)least + offset;
    bool is_negative = (int64_t)bits < 0;
    size_t size = slice_from_number(storage, is_negative ? -bits : bits).size;
    if (is_negative)
        storage[DECIMAL_SIZE - ++size] = '-';
    *value = (struct value){{storage + DECIMAL_SIZE - size, size}, .is_json = true};
    return 0;
}

/* From 2^53 on, an identifier would silently become its neighbour. */
int value_of_number(double number, struct arena *arena, struct value *value)
{
    if (isnan(number) || fabs(number) >= 0x1p53)
        return -EDOM;
    if (number == trunc(number))
        return write_integer((int64_t)number, 0, arena, value);
    char digits[2 * DBL_DECIMAL_DIG];
    size_t size = (size_t)snprintf(digits, sizeof digits, "%.*g", DBL_DIG, number);
    *value = (struct value){ARENA_JOIN(arena, {digits, size}), .is_json = true};
    return value->text.data ? 0 : -ENOMEM;
}

static int write_letters(const struct template_piece *piece, struct random *random,
                         struct arena *arena, struct value *value)
{
    bool is_uuid = piece->kind == PIECE_UUID;
    size_t size =
        is_uuid ? UUID_SIZE : (size_t)piece->least + generate_uniform(random, piece->span);
    char *storage = arena_allocate(arena, size);
    if (!storage)
        return -ENOMEM;
    if (is_uuid)
        generate_uuid(random, storage);
    else
        generate_text(random, storage, size);
    *value = (struct value){.text = {storage, size}};
    return 0;
}

static int read_symbol(const struct symbol *symbol, const struct rendering *rendering,
                       struct value *value)
{
    if (symbol_is_number(symbol))
        return write_integer(0, symbol_number(symbol, rendering->user), rendering->arena, value);
    *value = symbol_value(symbol, rendering->user);
    return value->text.data ? 0 : -ENODATA;
}

/* Gives at least `least` values: those past the operands are missing. */
static int evaluate_operands(const struct template_piece *piece, size_t least,
                             const struct rendering *rendering, struct value **values)
{
    *values = arena_array(rendering->arena, MAX(piece->operands.count, least), sizeof **values);
    if (!*values)
        return -ENOMEM;
    size_t size = 0;
    for (size_t i = 0; i < piece->operands.count; i++) {
        TRY(piece_evaluate(&piece->operands.items[i], rendering, &(*values)[i]));
        if ((size += (*values)[i].text.size) > TEMPLATE_TEXT_LIMIT)
            return -EDOM;
    }
    return 0;
}

static struct term fetch(void *values, unsigned slot)
{
    return term_of_text(((const struct value *)values)[slot].text);
}

static int calculate(const struct template_piece *piece, const struct rendering *rendering,
                     struct value *value)
{
    struct value *operands;
    TRY(evaluate_operands(piece, 0, rendering, &operands));
    struct term term = expression_value(piece->expression, fetch, operands);
    if (term.kind == TERM_MISSING)
        return -EDOM;
    if (!term.text.data)
        return value_of_number(term.number, rendering->arena, value);
    /* A number that was written out keeps its digits. */
    *value = term.kind == TERM_NUMBER
                 ? value_of_plain(term.text)
                 : (struct value){term.text, expression_is_truth(piece->expression)};
    return 0;
}

static bool has_no_value(int result)
{
    return result == -ENODATA || result == -EDOM;
}

static int call(const struct template_piece *piece, const struct rendering *rendering,
                struct value *value)
{
    const struct template_function *function = piece->function;
    if (!function->apply) {
        int result = piece_evaluate(&piece->operands.items[0], rendering, value);
        return has_no_value(result) ? piece_evaluate(&piece->operands.items[1], rendering, value)
                                    : result;
    }
    struct value *arguments;
    TRY(evaluate_operands(piece, function->most == SIZE_MAX ? 0 : function->most, rendering,
                          &arguments));
    return function->apply(arguments, piece->operands.count, rendering->arena, value);
}

static int evaluate_by_kind(const struct template_piece *piece, const struct rendering *rendering,
                            struct value *value)
{
    struct random random = {rendering->seed ^ piece->salt};
    struct arena *arena = rendering->arena;
    switch (piece->kind) {
    case PIECE_LITERAL:
        *value = piece->value;
        return 0;
    case PIECE_SYMBOL:
        return read_symbol(&piece->symbol, rendering, value);
    case PIECE_EXPRESSION:
        return calculate(piece, rendering, value);
    case PIECE_FUNCTION:
        return call(piece, rendering, value);
    case PIECE_UNIFORM:
        return write_integer(piece->least, generate_uniform(&random, piece->span), arena, value);
    case PIECE_ZIPF:
        return write_integer(piece->least, generate_zipf(&random, &piece->zipf), arena, value);
    case PIECE_CHOICE:
        *value = piece->choices.items[random_below(&random, piece->choices.count)];
        return 0;
    default:
        return write_letters(piece, &random, arena, value);
    }
}

int piece_evaluate(const struct template_piece *piece, const struct rendering *rendering,
                   struct value *value)
{
    int result = evaluate_by_kind(piece, rendering, value);
    if (!has_no_value(result) || !piece->value.text.data)
        return result;
    *value = piece->value;
    return 0;
}

int piece_escape(const struct template_piece *piece, struct arena *arena, struct value *value)
{
    struct slice *text = &value->text;
    if (piece->escaping == ESCAPE_JSON_VALUE && value->is_json)
        return 0;
    if (!piece->starts_path || !is_absolute_url(*text))
        return escape(piece->escaping, arena, text);
    *text = slice_split(&(struct slice){text->data, text->size}, '#');
    return escape(ESCAPE_TARGET, arena, text);
}

/* Literals and choices were escaped as they were compiled, and what is generated needs only the
 * quotes of a JSON string. */
static bool needs_escaping(const struct template_piece *piece)
{
    if (piece->kind == PIECE_LITERAL || piece->kind == PIECE_CHOICE)
        return false;
    return piece->kind < PIECE_UNIFORM || piece->escaping == ESCAPE_JSON_VALUE;
}

static struct rendering begin(const struct template *template, const struct user_state *user,
                              struct arena *arena)
{
    return (struct rendering){user, template->is_random ? user_seed(user) : 0, arena};
}

int template_render(const struct template *template, const struct user_state *user,
                    struct arena *arena, struct slice *text)
{
    size_t count = template->pieces.count;
    if (count == 1 && !template->varies) {
        *text = template->pieces.items->value.text;
        return 0;
    }
    struct slice *parts = arena_allocate(arena, count * sizeof *parts);
    if (!parts)
        return -ENOMEM;
    struct rendering rendering = begin(template, user, arena);
    for (size_t i = 0; i < count; i++) {
        const struct template_piece *piece = &template->pieces.items[i];
        struct value value = piece->value;
        if (piece->kind != PIECE_LITERAL)
            TRY(piece_evaluate(piece, &rendering, &value));
        if (needs_escaping(piece))
            TRY(piece_escape(piece, arena, &value));
        parts[i] = value.text;
    }
    *text = arena_join(arena, parts, count);
    return text->data ? 0 : -ENOMEM;
}

int template_evaluate(const struct template *template, const struct user_state *user,
                      struct arena *arena, struct value *value)
{
    *value = (struct value){0};
    if (template->pieces.count != 1)
        return template_render(template, user, arena, &value->text);
    struct rendering rendering = begin(template, user, arena);
    return piece_evaluate(template->pieces.items, &rendering, value);
}
