#include "base/hash/siphash.h"

#include <endian.h>

struct state {
    uint64_t a, b, c, d;
};

static uint64_t rotate(uint64_t word, unsigned bits)
{
    return word << bits | word >> (64 - bits);
}

static void mix(uint64_t *sum, uint64_t *other, unsigned bits)
{
    *sum += *other;
    *other = rotate(*other, bits) ^ *sum;
}

static void sip_rounds(struct state *state, unsigned rounds)
{
    while (rounds--) {
        mix(&state->a, &state->b, 13);
        mix(&state->c, &state->d, 16);
        state->a = rotate(state->a, 32);
        mix(&state->c, &state->b, 17);
        mix(&state->a, &state->d, 21);
        state->c = rotate(state->c, 32);
    }
}

static void compress(struct state *state, uint64_t word)
{
    state->d ^= word;
    sip_rounds(state, 2);
    state->a ^= word;
}

static uint64_t first_word(struct slice bytes)
{
    uint64_t word = 0;
    slice_put((char *)&word, slice_first(bytes, sizeof word));
    return le64toh(word);
}

uint64_t siphash(struct siphash_key key, struct slice bytes)
{
    struct state state = {key.low ^ 0x736f6d6570736575, key.high ^ 0x646f72616e646f6d,
                          key.low ^ 0x6c7967656e657261, key.high ^ 0x7465646279746573};
    struct slice rest = bytes;
    for (; rest.size >= sizeof(uint64_t); rest = slice_after(rest, sizeof(uint64_t)))
        compress(&state, first_word(rest));
    compress(&state, first_word(rest) | (uint64_t)bytes.size << 56);
    state.c ^= 0xff;
    sip_rounds(&state, 4);
    return state.a ^ state.b ^ state.c ^ state.d;
}
