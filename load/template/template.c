#include "load/template/template.h"

static uint64_t mix(uint64_t seed, uint64_t number)
{
    return random_next(&(struct random){seed ^ number});
}

/* A phase is known by its name, so that adding another does not change its values. */
static uint64_t seed_of(const struct user_state *user)
{
    uint64_t phase = 0;
    for (const char *at = user->phase->name; *at; at++)
        phase = phase * 257 + (unsigned char)*at;
    return mix(mix(mix(mix(0, user->workload->seed), phase), user->cycle), user->repeat);
}

static int write_integer(int64_t least, uint64_t offset, struct arena *arena, struct slice *text)
{
    char *storage = arena_allocate(arena, DECIMAL_SIZE);
    if (!storage)
        return -ENOMEM;
    uint64_t bits = (uint64_t)least + offset;
    bool is_negative = (int64_t)bits < 0;
    size_t size = slice_from_number(storage, is_negative ? -bits : bits).size;
    if (is_negative)
        storage[DECIMAL_SIZE - ++size] = '-';
    *text = (struct slice){storage + DECIMAL_SIZE - size, size};
    return 0;
}

static int write_letters(const struct template_piece *piece, struct random *random,
                         struct arena *arena, struct slice *text)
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
    *text = (struct slice){storage, size};
    return 0;
}

int piece_escape(const struct template_piece *piece, struct arena *arena, struct slice *text)
{
    if (!piece->starts_path || !is_absolute_url(*text))
        return escape(piece->escaping, arena, text);
    *text = slice_split(&(struct slice){text->data, text->size}, '#');
    return escape(ESCAPE_TARGET, arena, text);
}

static int write_symbol(const struct template_piece *piece, const struct user_state *user,
                        struct arena *arena, struct slice *text)
{
    if (symbol_is_number(&piece->symbol))
        return write_integer(0, symbol_number(&piece->symbol, user), arena, text);
    *text = symbol_text(&piece->symbol, user);
    if (!text->data)
        *text = piece->text;
    return text->data ? piece_escape(piece, arena, text) : -ENODATA;
}

/* Literals and choices were escaped as they were compiled, and what is generated needs none. */
static int render_piece(const struct template_piece *piece, const struct user_state *user,
                        uint64_t seed, struct arena *arena, struct slice *text)
{
    struct random random = {seed ^ piece->salt};
    switch (piece->kind) {
    case PIECE_LITERAL:
        *text = piece->text;
        return 0;
    case PIECE_SYMBOL:
        return write_symbol(piece, user, arena, text);
    case PIECE_UNIFORM:
        return write_integer(piece->least, generate_uniform(&random, piece->span), arena, text);
    case PIECE_ZIPF:
        return write_integer(piece->least, generate_zipf(&random, &piece->zipf), arena, text);
    case PIECE_CHOICE:
        *text = piece->choices.items[random_below(&random, piece->choices.count)];
        return 0;
    default:
        return write_letters(piece, &random, arena, text);
    }
}

int template_render(const struct template *template, const struct user_state *user,
                    struct arena *arena, struct slice *text)
{
    size_t count = template->pieces.count;
    if (count == 1 && !template->varies) {
        *text = template->pieces.items->text;
        return 0;
    }
    struct slice *parts = arena_allocate(arena, count * sizeof *parts);
    if (!parts)
        return -ENOMEM;
    uint64_t seed = template->is_random ? seed_of(user) : 0;
    for (size_t i = 0; i < count; i++)
        TRY(render_piece(&template->pieces.items[i], user, seed, arena, &parts[i]));
    *text = arena_join(arena, parts, count);
    return text->data ? 0 : -ENOMEM;
}
