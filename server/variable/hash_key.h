/* The key by which an upstream that balances by hash chooses a request's server. */
#pragma once

#include "config/server/balance.h"
#include "server/variable/variable.h"

/* Empty for none. The clients of a Unix socket have no addresses to tell them apart. Returns 0 or
 * -ENOMEM. */
MUST_CHECK static inline int hash_key_read(const struct hash_config *hash,
                                           struct exchange *exchange, struct slice *key)
{
    *key = SLICE("");
    if (LIKELY(!hash->enabled))
        return 0;
    if (hash->source.kind == HASH_TEXT)
        return text_template_render_key(&hash->source.text, exchange, key);
    if (hash->variable.kind == VARIABLE_CLIENT_IP &&
        exchange->forwarding.client.ip.family == IP_NONE)
        return 0;
    return variable_read(&hash->variable, exchange, &exchange->request, key);
}
