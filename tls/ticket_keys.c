#include "tls/ticket_keys.h"

#include "base/macros.h"

#include <pthread.h>
#include <string.h>
#include <sys/random.h>

struct keyring {
    uint64_t ends_ns; /* when the period of keys[0] does */
    unsigned count;
    struct ticket_key keys[2]; /* the newest first */
};

/* Should the kernel give no random bytes, the ring stays as it is. */
static void rotate(struct keyring *ring, uint64_t now_ns)
{
    struct keyring next = {now_ns - now_ns % TICKET_KEY_PERIOD_NS + TICKET_KEY_PERIOD_NS,
                           .count = 1};
    if (ring->count > 0 && ring->ends_ns + TICKET_KEY_PERIOD_NS == next.ends_ns)
        next.keys[next.count++] = ring->keys[0];
    if (getrandom(next.keys, sizeof next.keys[0], 0) == sizeof next.keys[0])
        *ring = next;
    explicit_bzero(&next, sizeof next);
}

PER_THREAD_ACCESSOR static const struct keyring *keyring_at(uint64_t now_ns)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct keyring shared;
    static _Thread_local struct keyring own;
    if (now_ns >= own.ends_ns) {
        pthread_mutex_lock(&lock);
        if (now_ns >= shared.ends_ns)
            rotate(&shared, now_ns);
        own = shared;
        pthread_mutex_unlock(&lock);
    }
    return &own;
}

const struct ticket_key *ticket_key_for_sealing(uint64_t now_ns)
{
    const struct keyring *ring = keyring_at(now_ns);
    return ring->count ? ring->keys : NULL;
}

const struct ticket_key *ticket_key_for_opening(const unsigned char name[static 16],
                                                uint64_t now_ns, bool *outdated)
{
    const struct keyring *ring = keyring_at(now_ns);
    for (unsigned i = 0; i < ring->count; i++) {
        if (memcmp(ring->keys[i].name, name, sizeof ring->keys[i].name) == 0) {
            *outdated = i > 0;
            return &ring->keys[i];
        }
    }
    return NULL;
}
