#include "server/variable/tenant.h"

#include "base/hash/siphash.h"
#include "server/variable/variable.h"

#include <pthread.h>
#include <stdlib.h>

enum { IP_V6_NETWORK_SIZE = 8 };

static struct siphash_key secret;

static void choose_secret(void)
{
    arc4random_buf(&secret, sizeof secret);
}

static int read_key(const struct fair_config *fair, struct exchange *exchange, struct slice *key)
{
    if (fair->field.header)
        return variable_read(&fair->field.variable, exchange, &exchange->request, key);
    if (fair->text.parts.count > 0)
        return text_template_render_key(&fair->text, exchange, key);

    /* One IPv6 client has a whole network of addresses. */
    const struct ip *ip = &exchange->forwarding.client.ip;
    if (ip->family != IP_NONE)
        *key = (struct slice){(const char *)ip->bytes,
                              ip->family == IP_V6 ? IP_V6_NETWORK_SIZE : IP_V6_SIZE};
    return 0;
}

int tenant_read(const struct fair_config *fair, struct exchange *exchange, uint64_t *tenant)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    *tenant = 0;
    if (LIKELY(!fair->enabled))
        return 0;
    struct slice key = SLICE("");
    TRY(read_key(fair, exchange, &key));
    pthread_once(&once, choose_secret);
    *tenant = siphash(secret, key.size > 0 ? key : SLICE("")) ?: 1;
    return 0;
}
