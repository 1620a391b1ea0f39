#include "server/upstream/balance.h"

#include "base/clock.h"
#include "base/hash/fnv.h"

#include <math.h>

/* A weight is counted in these parts, of which a slow start begins with a twentieth. */
enum { WEIGHT_PARTS = 1000, STARTING_PARTS = 50 };

/* A class is a sum of these, and the lowest is the best. */
enum { CLASS_BACKUP = 1, CLASS_EJECTED = 2, CLASS_TRIED = 4, CLASS_UNHEALTHY = 8 };

static unsigned class_of(const struct balance_input *input, size_t index)
{
    const struct balance_candidate *candidate = &input->candidates[index];
    if (server_is_out(candidate->health))
        return CLASS_UNHEALTHY;
    return (candidate->backup ? CLASS_BACKUP : 0) +
           (server_is_ejected(candidate->health, input->now_ns) ? CLASS_EJECTED : 0) +
           (input->was_tried(input, index) ? CLASS_TRIED : 0);
}

static unsigned best_class(const struct balance_input *input)
{
    unsigned best = CLASS_UNHEALTHY;
    for (size_t i = 0; i < input->count && best > 0; i++) {
        unsigned class = class_of(input, i);
        best = MIN(best, class);
    }
    return best;
}

bool balance_is_possible(const struct balance_input *input)
{
    return best_class(input) != CLASS_UNHEALTHY;
}

static int64_t weight_of(const struct balance_input *input, size_t index)
{
    const struct balance_candidate *candidate = &input->candidates[index];
    uint64_t arrived_ns = candidate->health->arrived_ns;
    uint64_t returned_ns = candidate->health->ejected_until_ns;
    uint64_t began_ns = MAX(arrived_ns, returned_ns);
    uint64_t age_ns = clock_between(began_ns, input->now_ns);
    if (began_ns == 0 || age_ns >= input->slow_start_ns)
        return (int64_t)candidate->weight * WEIGHT_PARTS;
    int64_t parts = (int64_t)(WEIGHT_PARTS * (double)age_ns / (double)input->slow_start_ns);
    return candidate->weight * MAX(parts, STARTING_PARTS);
}

/* FNV-1a, with its weak bits stirred. */
uint64_t balance_digest(struct slice text)
{
    return random_next(&(struct random){fnv_add(FNV_START, text)});
}

struct ranked {
    size_t index;
    double time;
};

/* Each server of the best class draws an exponential time, whose rate is its weight, from nothing
 * but its identity and the digest. So it comes first as often as its weight says, and its going
 * changes no other's place. The time is never below the draw over the full weight, which rules out
 * most servers without a logarithm or a look at their health. */
static void rank_best_two(const struct balance_input *input, uint64_t digest,
                          struct ranked best[static 2])
{
    best[0] = best[1] = (struct ranked){input->count, INFINITY};
    unsigned class = best_class(input);
    for (size_t i = 0; i < input->count && class != CLASS_UNHEALTHY; i++) {
        const struct balance_candidate *candidate = &input->candidates[i];
        double draw = random_fraction(&(struct random){digest ^ candidate->identity});
        if (draw >= best[1].time * candidate->weight || class_of(input, i) > class)
            continue;
        struct ranked ranked = {i, -log(1 - draw) * WEIGHT_PARTS / (double)weight_of(input, i)};
        if (ranked.time < best[0].time) {
            best[1] = best[0];
            best[0] = ranked;
        } else if (ranked.time < best[1].time) {
            best[1] = ranked;
        }
    }
}

size_t balance_hash(const struct balance_input *input, uint64_t digest)
{
    struct ranked best[2];
    rank_best_two(input, digest, best);
    return best[0].index;
}

/* The second must be no busier for its weight even with this request. So idle servers share by
 * weight, and one in its slow start does not win merely by being empty. */
size_t balance_least_requests(const struct balance_input *input, struct random *random)
{
    struct ranked best[2];
    rank_best_two(input, random_next(random), best);
    size_t first = best[0].index, second = best[1].index;
    if (second == input->count)
        return first;
    long requests = input->count_requests(input, first);
    bool yields =
        requests > 0 && (input->count_requests(input, second) + 1) * weight_of(input, first) <=
                            requests * weight_of(input, second);
    return yields ? second : first;
}

/* Smooth weighted round robin: each server gains its weight in credit, and the one with the most is
 * chosen and loses the sum of the weights. */
size_t balance_round_robin(const struct balance_input *input, int64_t *credits)
{
    unsigned class = best_class(input);
    size_t chosen = input->count;
    int64_t earned = 0;
    for (size_t i = 0; i < input->count && class != CLASS_UNHEALTHY; i++) {
        if (class_of(input, i) > class)
            continue;
        int64_t weight = weight_of(input, i);
        credits[i] += weight;
        earned += weight;
        if (chosen == input->count || credits[i] > credits[chosen])
            chosen = i;
    }
    if (chosen < input->count)
        credits[chosen] -= earned;
    return chosen;
}
