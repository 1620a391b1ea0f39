#include "server/admin/admin.h"

#include "http/admin/metrics_page.h"
#include "http/admin/route.h"
#include "sched/inspect/dump.h"
#include "server/admin/components.h"
#include "server/admin/live_page.h"
#include "server/admin/purge.h"
#include "server/admin/requests.h"
#include "server/admin/stats.h"
#include "server/admin/upstreams.h"

static int show_metrics(const struct admin_call *call)
{
    struct exchange *exchange = call->exchange;
    struct http_head response = {.status = 200};
    TEXT(page);
    TRY(metrics_page_write(&exchange->request.fields, &response.fields, exchange->arena, &page));
    return exchange_respond(exchange, &response,
                            http_fields_get(&response.fields, HTTP_CONTENT_TYPE),
                            text_slice(&page));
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
    {{"GET", "/metrics", ADMIN_OPEN}, show_metrics},
    {{"GET", "/healthz", ADMIN_OPEN}, show_health},
    {{"GET", "/readyz", ADMIN_OPEN}, show_readiness},
    {{"GET", "/", ADMIN_GUARDED}, show_page},
    {{"GET", "/stats", ADMIN_GUARDED}, admin_show_stats},
    {{"GET", "/components", ADMIN_GUARDED}, admin_show_components},
    {{"POST", "/components/*/restart", ADMIN_GUARDED}, admin_restart_component},
    {{"POST", "/reload", ADMIN_GUARDED}, admin_reload},
    {{"GET", "/requests", ADMIN_GUARDED}, admin_show_requests},
    {{"DELETE", "/requests/*", ADMIN_GUARDED}, admin_cancel_request},
    {{"GET", "/upstreams", ADMIN_GUARDED}, admin_show_upstreams},
    {{"POST", "/upstreams/*/drain", ADMIN_GUARDED}, admin_drain_server},
    {{"POST", "/upstreams/*/resume", ADMIN_GUARDED}, admin_resume_server},
    {{"DELETE", "/cache", ADMIN_GUARDED}, admin_purge_cache},
    {{"GET", "/fibers", ADMIN_GUARDED}, show_fibers},
};

static int send_reply(struct exchange *exchange, const struct admin_reply *reply)
{
    if (reply->body.failed)
        return -ENOMEM;
    struct http_head response = {.status = reply->status, .fields = reply->fields};
    return exchange_respond(exchange, &response, TEXT_PLAIN, text_slice(&reply->body));
}

static int serve(const struct handler *handler, struct exchange *exchange)
{
    const struct admin *admin = CONTAINER_OF(handler, struct admin, handler);
    const struct generation *generation = reloader_current(admin->reloader);
    struct admin_access access = {0};
    if (generation)
        access = admin_access_for(&admin->config.address, generation->admin_token);

    struct admin_call call = {.exchange = exchange, .reloader = admin->reloader};
    ADMIN_REPLY(refusal, exchange->arena);
    const struct entry *entry = admin_dispatch(ADMIN_TABLE(entries), generation ? &access : NULL,
                                               &exchange->request, &call.name, &refusal);
    if (!refusal.status)
        return entry->answer(&call);
    /* The page itself asks for the token. */
    return refusal.status == 401 && entry->answer == show_page
               ? admin_send_page(exchange, refusal.status)
               : send_reply(exchange, &refusal);
}

/* The access rule has to see the forwarding headers that other sites drop. */
static struct route *find_route(const struct site *site, struct exchange *exchange)
{
    (void)exchange;
    return site->unmatched;
}

void admin_init(struct admin *admin, const struct location *address, struct reloader *reloader)
{
    *admin = (struct admin){
        .reloader = reloader,
        .binding = {.site = &admin->site, .config = &admin->config, .is_admin = true},
        .config = {.name = "admin",
                   .address = *address,
                   .half_close = true,
                   .timeouts = {.head_ns = 30 * SECOND, .keepalive_ns = 300 * SECOND}},
        .site = {.find_route = find_route, .unmatched = &admin->route},
        .route = {.config = &route_config_unmatched, .handler = &admin->handler},
        .handler = {serve},
    };
    admin->listener = listener_create(&admin->binding, &reloader->shared);
}
