/* Finds the valid word that a mistyped one was meant to be. */
#pragma once

/* Start with `{.word = mistyped}`, and offer it every candidate. */
struct nearest {
    const char *word;
    const char *best; /* NULL while none is close enough to be worth naming */
    unsigned distance;
};

void nearest_offer(struct nearest *nearest, const char *candidate);
