#include "server/cache/pass_through.h"

#include "base/strings/span.h"
#include "base/strings/url_path.h"
#include "sched/buffer.h"
#include "server/request/body_writer.h"

/* Such a body goes at its client's pace, so nobody may follow it: it is gathered, and stored once
 * it is whole. A larger one is left to the fill that comes when the pass has expired. */
enum { GATHER_LIMIT = 128 << 10 };

struct pass {
    struct handler_hooks hooks;
    struct cache_request *request;
    enum pass_kind kind;
    uint64_t sent_ns;
    struct cache_fill *fill; /* NULL unless the response may yet be stored */
    struct cache_entry entry;
    struct body_writer writer;
    struct buffer *body;
};

static bool has_prefix_ignoring_case(struct slice text, struct slice prefix)
{
    return slice_equals_ignoring_case(slice_first(text, prefix.size), prefix);
}

/* What follows the authority, if that is one by which this request knows the upstream. */
static struct slice target_on_own_host(const struct exchange *exchange, struct slice rest)
{
    struct slice authority = slice_first(rest, span_until(rest, "/?"));
    struct slice host = http_authority_host(authority), target = slice_after(rest, authority.size);
    if (!slice_equals_ignoring_case(host, http_authority_host(exchange->original.authority)) &&
        !slice_equals_ignoring_case(host, http_authority_host(exchange->request.authority)))
        return SLICE("");
    return slice_starts_with(target, SLICE("/")) ? target
                                                 : ARENA_JOIN(exchange->arena, SLICE("/"), target);
}

static struct slice resolve_relative(const struct exchange *exchange, struct slice reference)
{
    struct slice target = exchange->request.target, base = slice_split(&target, '?');
    struct slice path = slice_first(reference, span_until(reference, "?"));
    while (path.size > 0 && base.size > 0 && base.data[base.size - 1] != '/')
        base.size--;
    struct slice joined = ARENA_JOIN(exchange->arena, base, path);
    struct path normal = {.text = joined};
    char *storage = arena_allocate(exchange->arena, joined.size);
    if (!joined.data || !storage || !slice_starts_with(joined, SLICE("/")) ||
        (path_has_dot_segment(joined) && path_normalise(joined, 0, storage, &normal) < 0))
        return SLICE("");
    return ARENA_JOIN(exchange->arena, normal.text, slice_after(reference, path.size));
}

/* The target that a URL from the upstream names. Empty if it is of another host. */
static struct slice resolve(const struct exchange *exchange, struct slice url)
{
    static const struct slice starts[] = {SLICE_INIT("https://"), SLICE_INIT("http://"),
                                          SLICE_INIT("//")};
    url = slice_split(&url, '#');
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (has_prefix_ignoring_case(url, starts[i]))
            return target_on_own_host(exchange, slice_after(url, starts[i].size));
    if (url.size == 0 || slice_starts_with(url, SLICE("/")))
        return url;
    return span_until(url, ":") < span_until(url, "/?") ? SLICE("")
                                                        : resolve_relative(exchange, url);
}

/* Undoes, for another of the upstream's targets, the change of prefix that this request had. */
static struct slice to_public(const struct exchange *exchange, struct slice target)
{
    struct slice outer = exchange->original.target, inner = exchange->request.target;
    while (outer.size > 0 && inner.size > 0 &&
           outer.data[outer.size - 1] == inner.data[inner.size - 1]) {
        outer.size--;
        inner.size--;
    }
    return slice_starts_with(target, inner)
               ? ARENA_JOIN(exchange->arena, outer, slice_after(target, inner.size))
               : target;
}

static int purge(const struct cache_request *request, struct slice target)
{
    struct slice url = cache_url_of(request->exchange, target);
    if (!url.data || !target.data)
        return -ENOMEM;
    cache_store_purge(request->route->store, CACHE_PURGE_URL, url);
    return 0;
}

static int invalidate(const struct cache_request *request, const struct http_head *response)
{
    static const struct slice names[] = {SLICE_INIT("Location"), SLICE_INIT("Content-Location")};
    const struct exchange *exchange = request->exchange;
    TRY(purge(request, exchange->original.target));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct slice url = http_fields_find(&response->fields, names[i]);
        struct slice target = url.size > 0 ? resolve(exchange, url) : SLICE("");
        if (target.size == 0)
            continue;
        struct slice public = to_public(exchange, target);
        TRY(purge(request, public));
        /* An application that knows its prefix has put it there itself. */
        if (!slice_equals(public, target))
            TRY(purge(request, target));
    }
    return 0;
}

static void stop_gathering(struct pass *pass)
{
    cache_fill_close(pass->fill);
    pass->fill = NULL;
    buffer_give(&pass->body);
}

static void store_gathered(struct pass *pass)
{
    struct slice body = buffer_slice(pass->body);
    if (pass->fill && cache_fill_publish(pass->fill, &pass->entry, body.size, NULL) == 0 &&
        (body.size == 0 || cache_fill_append(pass->fill, body) == 0))
        cache_fill_finish(pass->fill);
    stop_gathering(pass);
}

static int gather(struct body_writer *writer, struct slice piece)
{
    struct pass *pass = CONTAINER_OF(writer, struct pass, writer);
    if (pass->fill && (buffer_size(pass->body) + piece.size > GATHER_LIMIT ||
                       buffer_append(&pass->body, piece) < 0))
        stop_gathering(pass);
    return body_writer_pass(writer, piece);
}

static int end(struct body_writer *writer, const struct http_fields *trailers)
{
    store_gathered(CONTAINER_OF(writer, struct pass, writer));
    return body_writer_pass_end(writer, trailers);
}

static int probe(struct pass *pass, const struct http_head *response)
{
    const struct cache_request *request = pass->request;
    struct exchange *exchange = request->exchange;
    struct cache_context context = {.sent_ns = pass->sent_ns,
                                    .ttl_ns = request->route->config->ttl_ns,
                                    .is_authorized = request->is_authorized};
    if ((response->has_length && response->length > GATHER_LIMIT) ||
        cache_entry_make(response, &exchange->request.fields, context, exchange->arena,
                         &pass->entry) < 0) {
        stop_gathering(pass);
        return 0;
    }
    if (!response->has_body) {
        store_gathered(pass);
        return 0;
    }
    pass->writer = (struct body_writer){gather, body_writer_pass_flush, .end = end};
    return exchange_push_writer(exchange, &pass->writer);
}

static enum cache_outcome outcome_of(enum pass_kind kind)
{
    return kind == PASS_BYPASSING || kind == PASS_INVALIDATING ? CACHE_OUTCOME_BYPASS
                                                               : CACHE_OUTCOME_MISS;
}

static int on_response(struct handler_hooks *hooks, struct http_head *response)
{
    struct pass *pass = CONTAINER_OF(hooks, struct pass, hooks);
    if (pass->kind == PASS_INVALIDATING && response->status < 400)
        TRY(invalidate(pass->request, response));
    if (pass->fill)
        TRY(probe(pass, response));
    struct cache_report report = {outcome_of(pass->kind), .upstream_status = response->status};
    return cache_request_report(pass->request, report, &response->fields);
}

int cache_pass_through(struct cache_request *request, enum pass_kind kind)
{
    struct exchange *exchange = request->exchange;
    struct pass pass = {{.on_response = on_response}, request, kind, .sent_ns = fiber_now()};
    CACHE_READER(unused);
    if (kind == PASS_PROBING && slice_equals(exchange->request.method, SLICE("GET")))
        IGNORE(cache_fill_begin(request->route->store, &request->query, NULL, CACHE_ALONE, 0,
                                &unused, &pass.fill));
    exchange->hooks = &pass.hooks;
    int result = proxy_serve(request->route->proxy, exchange, request->choice);
    exchange->hooks = NULL;
    stop_gathering(&pass);
    if (!request->is_counted)
        IGNORE(cache_request_report(request, (struct cache_report){.outcome = outcome_of(kind)},
                                    &exchange->error_fields));
    return result;
}
