#include "net/dns/answer.h"

#include <stdlib.h>

int dns_answer_add(struct dns_answer *answer, struct address address)
{
    address_set_port(&address, answer->port);
    if (dns_answer_has(answer, &address))
        return 0;
    struct address *items = reallocarray(answer->items, answer->count + 1, sizeof *items);
    if (!items)
        return -ENOMEM;
    items[answer->count++] = address;
    answer->items = items;
    return 0;
}

bool dns_same_address(const struct address *a, const struct address *b)
{
    return a->any.sa_family == b->any.sa_family && memcmp(a, b, address_size(a)) == 0;
}

bool dns_answer_has(const struct dns_answer *answer, const struct address *address)
{
    for (size_t i = 0; i < answer->count; i++)
        if (dns_same_address(&answer->items[i], address))
            return true;
    return false;
}

void dns_answer_free(struct dns_answer *answer)
{
    free(answer->items);
}
