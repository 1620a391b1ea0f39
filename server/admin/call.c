#include "server/admin/call.h"

int admin_say(struct exchange *exchange, unsigned status, struct slice words)
{
    return exchange_respond(exchange, &(struct http_head){.status = status}, TEXT_PLAIN, words);
}

int admin_send_json(struct exchange *exchange, const struct text *json)
{
    if (json->failed)
        return -ENOMEM;
    return exchange_respond(exchange, &(struct http_head){.status = 200}, SLICE("application/json"),
                            text_slice(json));
}
