#include "config/value/suggest.h"

#include "base/slice.h"

enum { LONGEST_WORD = 64 };

/* Insertions, deletions, replacements and swaps of neighbours, whatever the case. */
static unsigned edit_distance(struct slice a, struct slice b)
{
    unsigned char cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= a.size; i++) {
        for (size_t j = 0; j <= b.size; j++) {
            if (!i || !j) {
                cost[i][j] = (unsigned char)(i + j);
                continue;
            }
            int least = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            bool differs = ascii_lower(a.data[i - 1]) != ascii_lower(b.data[j - 1]);
            least = MIN(least, cost[i - 1][j - 1] + differs);
            if (i > 1 && j > 1 && a.data[i - 1] == b.data[j - 2] && a.data[i - 2] == b.data[j - 1])
                least = MIN(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = (unsigned char)least;
        }
    }
    return cost[a.size][b.size];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
    struct slice word = slice_first(slice_of(suggestion->word), LONGEST_WORD);
    struct slice other = slice_first(slice_of(candidate), LONGEST_WORD);
    unsigned distance = edit_distance(word, other);
    bool close = distance <= MAX(word.size, 3) / 3 && distance < word.size;
    bool abbreviated = MIN(word.size, other.size) >= 3 &&
                       (slice_starts_with(word, other) || slice_starts_with(other, word));
    if ((close || abbreviated) && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
