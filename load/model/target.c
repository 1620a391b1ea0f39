#include "load/model/target.h"

#include <stdlib.h>

struct connection_set *connection_set_open(const struct target *const *targets, size_t count,
                                           const struct connection_options *options)
{
    struct connection_set *set = malloc(sizeof *set + count * sizeof(struct load_connection *));
    if (!set)
        return NULL;
    for (set->count = 0; set->count < count; set->count++) {
        const struct target *target = targets[set->count];
        set->items[set->count] = target->transport->open(target, options);
        if (!set->items[set->count]) {
            connection_set_close(set);
            return NULL;
        }
        set->items[set->count]->set = set;
    }
    return set;
}

void connection_set_supervise(struct connection_set *set, struct supervisor *supervisor)
{
    for (size_t i = 0; i < set->count; i++) {
        const struct target *target = set->items[i]->target;
        if (target->is_multiplexed)
            target->transport->supervise(set->items[i], supervisor);
    }
}

void connection_set_close(struct connection_set *set)
{
    for (size_t i = 0; set && i < set->count; i++)
        set->items[i]->target->transport->close(set->items[i]);
    free(set);
}
