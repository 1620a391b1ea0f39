#include "server/admin/admin.h"

#include "http/admin/route.h"
#include "sched/inspect/dump.h"
#include "server/admin/components.h"
#include "server/admin/live_page.h"
#include "server/admin/requests.h"
#include "server/admin/scrape.h"
#include "server/admin/stats.h"
#include "server/request/exchange.h"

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

static int show_health(const struct admin_call *call)
{
    return admin_say(call->exchange, 200, SLICE("ok\n"));
}

static int show_readiness(const struct admin_call *call)
{
    return call->reloader->ready ? show_health(call)
                                 : admin_say(call->exchange, 503, SLICE("shutting down\n"));
}

static int show_page(const struct admin_call *call)
{
    return admin_send_page(call->exchange, 200);
}

static int show_fibers(const struct admin_call *call)
{
    TEXT(dump);
    TRY(dump_scheduler(&dump));
    return admin_say(call->exchange, 200, text_slice(&dump));
}

static const struct entry {
    struct admin_route route;
    int (*answer)(const struct admin_call *call);
} entries[] = {
    {{"GET", "/metrics", ADMIN_OPEN}, scrape_answer},
    {{"GET", "/healthz", ADMIN_OPEN}, show_health},
    {{"GET", "/readyz", ADMIN_OPEN}, show_readiness},
    {{"GET", "/", ADMIN_GUARDED}, show_page},
    {{"GET", "/stats", ADMIN_GUARDED}, admin_show_stats},
    {{"GET", "/components", ADMIN_GUARDED}, admin_show_components},
    {{"POST", "/components/*/restart", ADMIN_GUARDED}, admin_restart_component},
    {{"POST", "/reload", ADMIN_GUARDED}, admin_reload},
    {{"GET", "/requests", ADMIN_GUARDED}, admin_show_requests},
    {{"DELETE", "/requests/*", ADMIN_GUARDED}, admin_cancel_request},
    {{"GET", "/fibers", ADMIN_GUARDED}, show_fibers},
};

static int decode_name(struct slice *name, struct arena *arena)
{
    char *decoded = arena_allocate(arena, name->size + 1);
    if (!decoded)
        return -ENOMEM;
    *name = slice_percent_decode(*name, decoded);
    return 0;
}

static int send_reply(struct exchange *exchange, const struct admin_reply *reply)
{
    if (reply->body.failed)
        return -ENOMEM;
    struct http_head response = {.status = reply->status, .fields = reply->fields};
    return exchange_respond(exchange, &response, TEXT_PLAIN, text_slice(&reply->body));
}

static int answer(struct admin *admin, const struct entry *entry, struct admin_call *call)
{
    struct exchange *exchange = call->exchange;
    struct admin_access access = {0};
    if (entry->route.access == ADMIN_GUARDED) {
        const struct generation *generation = reloader_current(admin->reloader);
        if (!generation)
            return admin_say(exchange, 503, SLICE("weft is shutting down.\n"));
        access = admin_access_for(&admin->config.address, generation->admin_token);
    }
    ADMIN_REPLY(refusal, exchange->arena);
    if (admin_route_admits(&entry->route, &access, &exchange->request, &refusal)) {
        TRY(decode_name(&call->name, exchange->arena));
        return entry->answer(call);
    }
    /* The page itself asks for the token. */
    return refusal.status == 401 && entry->answer == show_page
               ? admin_send_page(exchange, refusal.status)
               : send_reply(exchange, &refusal);
}

static int handle(struct exchange *exchange)
{
    struct admin *admin = CONTAINER_OF(exchange->route, struct admin, route);
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        struct admin_call call = {.exchange = exchange, .reloader = admin->reloader};
        if (admin_route_fits(&entries[i].route, &exchange->request, &call.name))
            return answer(admin, &entries[i], &call);
    }
    ADMIN_REPLY(list, exchange->arena);
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        admin_reply_list(&list, &entries[i].route);
    return send_reply(exchange, &list);
}

void admin_init(struct admin *admin, const struct location *address, struct reloader *reloader)
{
    *admin = (struct admin){
        .reloader = reloader,
        .binding = {.config = &admin->config},
        .config = {.name = "admin",
                   .address = *address,
                   .half_close = true,
                   .timeouts = {.head_ns = 30 * SECOND, .keepalive_ns = 300 * SECOND}},
    };
    route_init_internal(&admin->route, handle);
    admin->listener = listener_create(&admin->binding, &reloader->shared);
    admin->listener->only_route = &admin->route;
}
