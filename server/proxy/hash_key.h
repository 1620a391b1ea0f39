/* The part of a request that `balance: {hash: ...}` goes by. */
#pragma once

#include "config/server/balance.h"
#include "server/request/exchange.h"

/* Empty if the request has none. It lasts as long as the exchange. */
struct slice hash_key_of(const struct hash_config *config, const struct exchange *exchange);
