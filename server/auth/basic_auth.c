/* A route's `auth.basic` (RFC 7617). */
#include "server/auth/check.h"

#include "base/hash/siphash.h"
#include "base/memory.h"
#include "base/strings/base64.h"
#include "sched/offload.h"
#include "sched/semaphore.h"
#include "server/auth/htpasswd.h"

#define QUEUE_TIMEOUT_NS (10 * SECOND)

enum {
    CREDENTIALS_LIMIT = 1024, /* in base64 */
    CLIENT_QUEUES = 256,
    HASHES_PER_QUEUE = 2,
    IP_V6_NETWORK_SIZE = 8,
};

struct basic_auth {
    struct auth_filter base;
    struct htpasswd *users;
    struct slice challenge;
    bool takes_tokens; /* the route has `jwt` too */
};

/* Stochastic fair queueing. Requests wait by their client's address, and each queue has only a few
 * hashes in the thread pool, so one client's wrong passwords hardly delay another's sign-in. */
static struct {
    struct siphash_key secret;
    struct semaphore turns[CLIENT_QUEUES];
} queues;

static void init_queues(void)
{
    arc4random_buf(&queues.secret, sizeof queues.secret);
    for (size_t i = 0; i < CLIENT_QUEUES; i++)
        semaphore_init(&queues.turns[i], HASHES_PER_QUEUE);
}

static struct semaphore *queue_of(const struct ip *ip)
{
    struct slice network = {(const char *)ip->bytes,
                            ip->family == IP_V6 ? IP_V6_NETWORK_SIZE : IP_V6_SIZE};
    return &queues.turns[siphash(queues.secret, network) % CLIENT_QUEUES];
}

/* On a thread. A browser sends many requests at once, and only the first needs the hash. */
static int verify(void *login)
{
    return htpasswd_remembers(login) ? 0 : htpasswd_verify(login);
}

static int verify_in_turn(const struct exchange *exchange, struct login *login)
{
    struct semaphore *queue = queue_of(&exchange->forwarding.client.ip);
    TRY(semaphore_acquire(queue, fiber_after(QUEUE_TIMEOUT_NS)));
    int result = offload(OFFLOAD_CPU, verify, login);
    semaphore_release(queue);
    return result;
}

/* Splits "user:password" in `storage`, which has room for CREDENTIALS_LIMIT bytes. */
static bool decode(struct slice credentials, char *storage, struct login *login)
{
    struct slice pair;
    if (credentials.size > CREDENTIALS_LIMIT ||
        !base64_decode(credentials, BASE64_STANDARD, storage, &pair))
        return false;
    storage[pair.size] = '\0';
    char *colon = strchr(storage, ':');
    if (!colon || strlen(storage) != pair.size)
        return false;
    *colon = '\0';
    login->user = storage;
    login->password = colon + 1;
    return true;
}

static int identify(struct exchange *exchange, const char *name)
{
    struct identity *identity = arena_allocate(exchange->arena, sizeof *identity);
    const char *user = arena_string(exchange->arena, slice_of(name));
    if (!identity || !user)
        return -ENOMEM;
    *identity = (struct identity){.user = slice_of(user)};
    exchange->identity = identity;
    return 0;
}

static int sign_in(const struct basic_auth *auth, struct exchange *exchange,
                   struct slice credentials)
{
    char storage[CREDENTIALS_LIMIT];
    struct login login = {.file = auth->users};
    int result = !decode(credentials, storage, &login) ? -EACCES
                 : htpasswd_remembers(&login)          ? 0
                                                       : verify_in_turn(exchange, &login);
    if (result == 0)
        result = identify(exchange, login.user);
    explicit_bzero(storage, MIN(credentials.size, sizeof storage));
    return result;
}

static int on_request(const struct filter *filter, struct exchange *exchange)
{
    const struct basic_auth *auth = (const struct basic_auth *)filter;
    struct slice credentials = auth_credentials(exchange, SLICE("Basic"));
    if (!credentials.data && auth->takes_tokens) {
        if (!auth_credentials(exchange, SLICE("Bearer")).data)
            TRY(auth_challenge(exchange, auth->challenge));
        return FILTER_CONTINUE;
    }
    int result = credentials.data ? sign_in(auth, exchange, credentials) : -EACCES;
    if (result == 0)
        return auth_allow(&auth->base);
    if (result != -EACCES)
        return auth_fail(&auth->base, exchange, result,
                         result == -ETIME || result == -EBUSY
                             ? "Too many passwords are waiting to be checked"
                             : NULL);
    TRY(auth_challenge(exchange, auth->challenge));
    return auth_deny(&auth->base, exchange, FAILURE_UNAUTHORIZED,
                     credentials.data ? "The name or the password is wrong" : NULL);
}

static struct slice make_challenge(const char *realm, struct arena *arena)
{
    TEXT(text);
    text_add(&text, SLICE("Basic realm=\""));
    for (; *realm; realm++)
        text_format(&text, strchr("\"\\", *realm) ? "\\%c" : "%c", *realm);
    text_add(&text, SLICE("\", charset=\"UTF-8\""));
    return slice_of(must(arena_string(arena, text_slice(&text))));
}

const struct filter *basic_auth_filter(struct route_builder *builder)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const struct auth_config *auth = &builder->config->auth;
    const struct basic_auth_config *config = &auth->basic;
    if (!config->file)
        return NULL;
    pthread_once(&once, init_queues);
    return &ROUTE_NEW(builder, struct basic_auth,
                      auth_filter_init(builder, "basic", (struct filter){.on_request = on_request}),
                      route_builder_file(builder, &htpasswd_file, config->file,
                                         POSITION_OF(config, file)),
                      make_challenge(config->realm, builder->arena),
                      .takes_tokens = GIVEN(auth, jwt))
                ->base.filter;
}
