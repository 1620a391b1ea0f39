#include "server/upstream/fetch.h"

#include "net/dns/dns.h"
#include "server/overload/concurrency_limit.h"

enum { INTERIM_RESPONSE_LIMIT = 16, RESEND_LIMIT = 16 };

void fetch_release(struct fetch *fetch)
{
    text_release(&fetch->body);
}

/* `cause` may be NULL. */
static int fail(struct fetch *fetch, int error, const char *cause)
{
    fetch->cause = cause ?: error == -ETIME ? "No answer in time" : error_text(error);
    return error;
}

static int read_head(struct fetch *fetch, struct http_channel *channel)
{
    for (unsigned count = 0; count <= INTERIM_RESPONSE_LIMIT; count++) {
        TRY(http_read_head(channel, &fetch->response, fetch->until_ns));
        if (!http_status_is_interim(fetch->response.status))
            return fetch->response.status == 101 ? -ERROR_MALFORMED : 0;
    }
    channel->cause = "Too many interim responses";
    return -ERROR_MALFORMED;
}

static int ask(struct fetch *fetch, struct http_channel *channel, const struct url *server)
{
    struct http_head request = fetch->request;
    if (request.authority.size == 0)
        request.authority = slice_of(server->authority);
    http_set_write_timeout(channel, clock_between(fiber_now(), fetch->until_ns));
    if (fetch->request_body.size > 0)
        http_head_set_length(&request, fetch->request_body.size);
    int result = http_write_head(channel, &request);
    if (result == 0 && fetch->request_body.size > 0)
        result = http_write_last(channel, fetch->request_body);
    /* What the server did with the connection shows best in the read. */
    if (result != -ENOMEM && result != -ETIME)
        result = read_head(fetch, channel);
    return result < 0 ? fail(fetch, result, channel->cause) : 0;
}

static int read_body(struct fetch *fetch, struct http_channel *channel)
{
    struct slice piece;
    for (ssize_t size; (size = http_read_body(channel, &piece, fetch->until_ns)) != 0;) {
        if (size < 0)
            return fail(fetch, (int)size, channel->cause);
        if (piece.size > fetch->body_limit - fetch->body.size)
            return fail(fetch, -EMSGSIZE, "The answer is too large");
        text_add(&fetch->body, piece);
        if (fetch->body.failed)
            return fail(fetch, -ENOMEM, NULL);
    }
    return 0;
}

/* The tries of one upstream_fetch. */
struct tries {
    struct upstream *upstream;
    struct fetch *fetch;
    struct balance_context balancing;
    struct http_call_options options;

    /* What the last one has shown. */
    enum server_outcome outcome;
    bool is_worth_another;
};

static void note_failure(struct tries *tries, struct upstream_server *server,
                         const struct http_call *call, int error)
{
    if (error == -ECANCELED || error == -ETIMEDOUT || error_is_shortage(error))
        return;
    enum http_call_failure failure = http_call_classify(call, error);
    if (failure == HTTP_CALL_STALE)
        tries->options.reuse = HTTP_REUSE_NEVER;
    if (failure == HTTP_CALL_STALE || failure == HTTP_CALL_UNPROCESSED) {
        tries->is_worth_another = true;
        return;
    }
    tries->outcome = SERVER_GATEWAY_ERROR;
    bool is_new = !balance_context_avoids(&tries->balancing, server);
    balance_context_avoid(&tries->balancing, server);
    tries->is_worth_another =
        is_new && tries->balancing.avoided_count < upstream_count_servers(tries->upstream);
}

static int try_server(struct tries *tries, struct upstream_server *server)
{
    struct fetch *fetch = tries->fetch;
    /* A server that is silent must leave time for another. */
    tries->options.connect_until_ns = fiber_after(clock_between(fiber_now(), fetch->until_ns) / 2);
    AT_EXIT(http_call_close) struct http_call call;
    int result = upstream_open_call(server, &call, &tries->options);
    result =
        result < 0 ? fail(fetch, result, call.report.cause) : ask(fetch, call.channel, server->url);
    if (result < 0) {
        note_failure(tries, server, &call, result);
        return result;
    }
    unsigned status = fetch->response.status;
    tries->outcome = status < 500                     ? SERVER_OK
                     : status >= 502 && status <= 504 ? SERVER_GATEWAY_ERROR
                                                      : SERVER_HTTP_5XX;
    return read_body(fetch, call.channel);
}

static int try_once(struct tries *tries)
{
    tries->outcome = SERVER_IGNORED;
    tries->is_worth_another = false;
    struct upstream_server *server;
    int result = upstream_pick(tries->upstream, &tries->balancing, tries->fetch->until_ns, &server);
    if (result < 0)
        return fail(tries->fetch, result, result == -EHOSTDOWN ? "No server is healthy" : NULL);
    result = try_server(tries, server);
    bool is_cut_short = result == -ECANCELED || result == -ETIMEDOUT;
    metric_count(server->attempts, is_cut_short ? ATTEMPT_RESULT_CANCELLED
                                   : result == 0 && tries->outcome == SERVER_OK
                                       ? ATTEMPT_RESULT_SUCCESS
                                       : ATTEMPT_RESULT_FAILURE);
    upstream_release(tries->upstream, server, tries->outcome);
    return result;
}

int upstream_fetch(struct upstream *upstream, struct fetch *fetch)
{
    struct permit permit = {0};
    int result = concurrency_limit_acquire(upstream->concurrency, fetch->applicant, &permit);
    if (result < 0)
        return fail(fetch, result, "The upstream is at its concurrency limit");

    struct tries tries = {upstream, fetch,
                          .options = {.arena = fetch->arena, .proxy_header = fetch->proxy_header}};
    balance_context_init(&tries.balancing, fetch->hash_key);
    for (unsigned resends = 0; (result = try_once(&tries)) < 0; resends++) {
        if (!tries.is_worth_another || resends == RESEND_LIMIT || fiber_now() >= fetch->until_ns)
            break;
        metric_add(upstream->counters[UPSTREAM_RETRIES], 1);
    }
    permit_report(&permit, tries.outcome == SERVER_OK ? OUTCOME_ANSWERED
                           : result == -ETIME         ? OUTCOME_ABANDONED
                                                      : OUTCOME_IGNORED);
    permit_release(&permit);
    return result;
}

static int locate(const struct location *location, const struct dns_config *dns,
                  struct address_list *addresses, struct fetch *fetch)
{
    if (location->kind != HOST_NAME) {
        /* With no name to look up, this neither blocks nor fails. */
        IGNORE(address_resolve(addresses, location->host, location->port, &(struct problem){0}));
        return 0;
    }
    SCOPE(resolving, SCOPE_FAIL_FAST, fetch->until_ns);
    AT_EXIT(dns_answer_free) struct dns_answer answer = {.port = location->port};
    int result = dns_lookup(dns, location->host, DNS_NEW, &answer);
    if (result < 0)
        return fail(fetch, result == -ETIMEDOUT ? -ETIME : result, answer.cause);
    /* From all over the answer, so that both families are among them. */
    addresses->count = (unsigned)MIN(answer.count, ADDRESS_LIST_LIMIT);
    for (size_t i = 0; i < addresses->count; i++)
        addresses->items[i] = answer.items[i * answer.count / addresses->count];
    return 0;
}

static void destroy_pool(struct http_pool **pool)
{
    http_pool_destroy(*pool);
}

int url_fetch(const struct url *url, struct tls_context *tls, const struct dns_config *dns,
              struct fetch *fetch)
{
    struct http_endpoint endpoint = {
        .tls = tls, .server_name = url->location.host, .version = HTTP_1_1};
    TRY(locate(&url->location, dns, &endpoint.addresses, fetch));
    AT_EXIT(destroy_pool)
    struct http_pool *pool = http_pool_create(&endpoint, HTTP_POOL_PER_WORKER, 0);
    if (!pool)
        return fail(fetch, -ENOMEM, NULL);

    AT_EXIT(http_call_close) struct http_call call;
    struct http_call_options options = {.arena = fetch->arena, .connect_until_ns = fetch->until_ns};
    int result = http_call_open(&call, pool, &options);
    if (result < 0)
        return fail(fetch, result, call.report.cause);
    TRY(ask(fetch, call.channel, url));
    return read_body(fetch, call.channel);
}
