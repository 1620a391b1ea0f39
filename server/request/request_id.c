#include "server/request/request_id.h"

#include "base/clock.h"
#include "base/random.h"

#include <sys/random.h>
#include <unistd.h>

enum { REQUEST_ID_SIZE = 32, REQUEST_ID_LIMIT = 200 };

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

/* Neither half repeats on its thread, and 128 bits of seed set threads and processes apart. */
static _Thread_local struct {
    struct random halves[2];
    bool seeded;
} source;

static void seed(void)
{
    if (getrandom(source.halves, sizeof source.halves, GRND_INSECURE) < 0) {
        source.halves[0].state = clock_now();
        source.halves[1].state = (uint64_t)gettid();
    }
    source.seeded = true;
}

/* The low half of each byte, as eight digits at once. */
static char *put_digits(char *at, uint64_t bits)
{
    uint64_t values = bits & EACH_BYTE(0xf);
    uint64_t letters = (values + EACH_BYTE(6)) >> 4 & EACH_BYTE(1);
    uint64_t digits = values + EACH_BYTE('0') + letters * ('a' - '0' - 10);
    memcpy(at, &digits, sizeof digits);
    return at + sizeof digits;
}

PER_THREAD_ACCESSOR static void make_id(char into[static REQUEST_ID_SIZE])
{
    if (UNLIKELY(!source.seeded))
        seed();
    for (size_t i = 0; i < COUNT_OF(source.halves); i++) {
        uint64_t bits = random_next(&source.halves[i]);
        into = put_digits(put_digits(into, bits), bits >> 4);
    }
}

bool request_id_is_valid(struct slice id)
{
    if (id.size == 0 || id.size > REQUEST_ID_LIMIT)
        return false;
    for (size_t i = 0; i < id.size; i++)
        if (id.data[i] <= ' ' || id.data[i] > '~' || id.data[i] == '"' || id.data[i] == '\\')
            return false;
    return true;
}

struct slice request_id_of(struct exchange *exchange)
{
    struct slice *id = &exchange->forwarding.request_id;
    char *digits = id->size == 0 ? arena_allocate(exchange->arena, REQUEST_ID_SIZE) : NULL;
    if (digits) {
        make_id(digits);
        *id = (struct slice){digits, REQUEST_ID_SIZE};
    }
    return *id;
}

int request_id_set_field(struct exchange *exchange, struct http_fields *fields)
{
    struct slice id = request_id_of(exchange);
    return id.data ? http_fields_set(fields, exchange->arena, HTTP_REQUEST_ID, id) : -ENOMEM;
}
