/* Finds the valid word that a mistyped one was meant to be. */
#pragma once

/* Start with `{.word = mistyped}`, and offer it every candidate. */
struct suggestion {
    const char *word;
    const char *best; /* NULL while none is close enough to be worth naming */
    unsigned distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
