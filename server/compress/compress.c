/* Chooses which responses to compress and with what, and makes their heads say so. */
#include "server/compress/compress.h"

#include "http/accept.h"
#include "server/compress/writer.h"
#include "server/request/handler.h"

#define ACCEPT_ENCODING SLICE("Accept-Encoding")
#define CONTENT_ENCODING SLICE("Content-Encoding")
#define WEAK SLICE("W/")

struct compress {
    struct filter filter;
    struct compress_metrics metrics[COMPRESSION_COUNT];
};

static bool any_list_has(const struct http_fields *fields, struct slice name, struct slice member)
{
    struct slice list;
    for (uint32_t index = 0; (list = http_fields_next(fields, name, &index)).data;)
        if (http_list_has(list, member))
            return true;
    return false;
}

static bool forbids_transforming(const struct http_head *head)
{
    return any_list_has(&head->fields, SLICE("Cache-Control"), SLICE("no-transform"));
}

static bool is_encoded(const struct http_fields *fields)
{
    struct slice coding;
    for (uint32_t index = 0; (coding = http_fields_next(fields, CONTENT_ENCODING, &index)).data;)
        if (coding.size > 0 && !slice_equals_ignoring_case(coding, SLICE("identity")))
            return true;
    return false;
}

static bool type_matches(struct slice type, struct slice pattern)
{
    if (slice_equals_ignoring_case(type, pattern))
        return true;
    /* Events are too small to gain, and their streams are many and last long. */
    if (!memchr(pattern.data, '*', pattern.size) ||
        slice_equals_ignoring_case(type, SLICE("text/event-stream")))
        return false;
    struct slice end = pattern, start = slice_split(&end, '*');
    return type.size >= start.size + end.size &&
           slice_equals_ignoring_case(slice_first(type, start.size), start) &&
           slice_equals_ignoring_case(slice_after(type, type.size - end.size), end);
}

static bool has_listed_type(const struct compress_config *config, const struct http_fields *fields)
{
    struct slice parameters = http_fields_get(fields, HTTP_CONTENT_TYPE);
    if (!parameters.data || http_is_grpc(fields))
        return false;
    struct slice type = slice_trim(slice_split(&parameters, ';'));
    for (size_t i = 0; i < config->types.count; i++)
        if (type_matches(type, slice_of(config->types.items[i])))
            return true;
    return false;
}

static bool is_partial(const struct http_head *response)
{
    return response->status == 206 ||
           http_fields_find(&response->fields, SLICE("Content-Range")).data;
}

/* Whether some client would get this resource compressed. A 304 or a part tells less about the
 * whole, and a needless Vary does less harm than a missing one. */
static bool may_vary(const struct compress_config *config, const struct http_head *response)
{
    unsigned status = response->status;
    if (status < 200 || status == 204 || status == 205 || is_encoded(&response->fields) ||
        forbids_transforming(response))
        return false;
    if (status == 304 && !http_fields_has(&response->fields, HTTP_CONTENT_TYPE))
        return true;
    bool is_small = response->has_length && response->length < MAX(config->min_size, 1U);
    return (!is_small || status == 304 || status == 206) &&
           has_listed_type(config, &response->fields);
}

/* What the client likes best, and among equals the route's first, leaving out the bits of
 * `excluded`. COMPRESSION_COUNT for none. */
static enum compression choose_coding(const struct exchange *exchange, unsigned excluded)
{
    const struct compress_config *config = &exchange->route->config->compress;
    const struct http_fields *asked = &exchange->original.fields;
    enum compression best = COMPRESSION_COUNT;
    unsigned highest = 0;
    for (size_t i = 0; i < config->with.count; i++) {
        enum compression coding = config->with.items[i];
        unsigned liking =
            http_preference(asked, ACCEPT_ENCODING, slice_of(compression_names[coding]));
        if (liking > highest && !(excluded & 1U << coding)) {
            best = coding;
            highest = liking;
        }
    }
    return highest >= http_preference(asked, ACCEPT_ENCODING, SLICE("identity"))
               ? best
               : COMPRESSION_COUNT;
}

/* A strong tag promises the same bytes. A weak one still serves If-None-Match. */
static int weaken_etag(struct http_fields *fields, struct arena *arena)
{
    for (uint32_t i = 0; i < fields->count; i++) {
        struct http_field *field = &fields->items[i];
        if (!slice_equals_ignoring_case(field->name, SLICE("ETag")) ||
            slice_starts_with(field->value, WEAK))
            continue;
        struct slice weak = ARENA_JOIN(arena, WEAK, field->value);
        if (!weak.data)
            return -ENOMEM;
        field->value = weak;
    }
    return 0;
}

/* A cache finds the copy to refresh by the tag, so a 304 has the form that the client holds. */
static int mend_not_modified(struct exchange *exchange, struct http_head *response)
{
    struct slice tag = http_fields_find(&response->fields, SLICE("ETag"));
    struct slice weak = ARENA_JOIN(exchange->arena, WEAK, tag);
    if (!weak.data)
        return -ENOMEM;
    response->has_length = false;
    return any_list_has(&exchange->original.fields, SLICE("If-None-Match"), weak)
               ? weaken_etag(&response->fields, exchange->arena)
               : 0;
}

static void remove_digests(struct http_fields *fields)
{
    static const struct slice names[] = {SLICE_INIT("Content-Digest"), SLICE_INIT("Repr-Digest"),
                                         SLICE_INIT("Digest"), SLICE_INIT("Content-MD5")};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        http_fields_remove_named(fields, names[i]);
}

static int describe_coding(struct exchange *exchange, struct http_head *response,
                           enum compression coding)
{
    struct http_fields *fields = &response->fields;
    response->has_length = false;
    remove_digests(fields);
    http_fields_remove_named(fields, SLICE("Accept-Ranges"));
    http_fields_remove_named(fields, CONTENT_ENCODING);
    TRY(weaken_etag(fields, exchange->arena));
    return http_fields_add(fields, exchange->arena, CONTENT_ENCODING,
                           slice_of(compression_names[coding]));
}

/* Returns 0, -ENOMEM, or -EBUSY if the coding cannot be used now. */
static int apply_coding(const struct compress *compress, struct exchange *exchange,
                        struct http_head *response, enum compression coding)
{
    struct handler_hooks *hooks = exchange->hooks;
    uint64_t length;
    if (hooks && hooks->use_compressed && hooks->use_compressed(hooks, coding, &length)) {
        TRY(describe_coding(exchange, response, coding));
        http_head_set_length(response, length);
        return 0;
    }
    if (!slice_equals(exchange->original.method, SLICE("HEAD"))) {
        TRY(compress_writer_push(exchange, response, coding, &compress->metrics[coding]));
        if (hooks && hooks->on_compressing)
            TRY(hooks->on_compressing(hooks, coding));
    }
    return describe_coding(exchange, response, coding);
}

static int compress_response(const struct compress *compress, struct exchange *exchange,
                             struct http_head *response)
{
    bool is_head = slice_equals(exchange->original.method, SLICE("HEAD"));
    if (!is_head && !response->has_body)
        return 0;
    enum compression coding;
    for (unsigned busy = 0; (coding = choose_coding(exchange, busy)) != COMPRESSION_COUNT;
         busy |= 1U << coding) {
        int result = apply_coding(compress, exchange, response, coding);
        if (result != -EBUSY)
            return result;
    }
    return 0;
}

/* A weak tag may be that of a compressed copy, to which no range of the plain body belongs. */
static int on_request(const struct filter *filter, struct exchange *exchange)
{
    (void)filter;
    struct http_fields *fields = &exchange->request.fields;
    if (slice_starts_with(http_fields_find(fields, SLICE("If-Range")), WEAK)) {
        http_fields_remove_named(fields, SLICE("If-Range"));
        http_fields_remove_named(fields, SLICE("Range"));
    }
    return FILTER_CONTINUE;
}

static int on_response(const struct filter *filter, struct exchange *exchange,
                       struct http_head *response)
{
    if (!may_vary(&exchange->route->config->compress, response))
        return 0;
    TRY(http_vary_add(&response->fields, exchange->arena, ACCEPT_ENCODING));
    if (response->status == 304)
        return mend_not_modified(exchange, response);
    if (is_partial(response) || forbids_transforming(&exchange->original))
        return 0;
    return compress_response((const struct compress *)filter, exchange, response);
}

static void on_response_trailers(const struct filter *filter, struct exchange *exchange,
                                 struct http_fields *trailers)
{
    (void)filter;
    if (exchange_has_writer(exchange))
        remove_digests(trailers);
}

const struct filter *compress_filter(struct route_builder *builder)
{
    const struct route_config *route = builder->config;
    if (!route->compress.enabled)
        return NULL;
    struct compress *compress = ROUTE_NEW(builder, struct compress,
                                          .filter = {.on_request = on_request,
                                                     .on_response = on_response,
                                                     .on_response_trailers = on_response_trailers});
    for (size_t i = 0; i < route->compress.with.count; i++) {
        enum compression coding = route->compress.with.items[i];
        const char *name = compression_names[coding];
        compress->metrics[coding] = (struct compress_metrics){
            ROUTE_METRIC(builder, METRIC_COMPRESSED_RESPONSES, route->name, name),
            ROUTE_METRIC(builder, METRIC_COMPRESSION_INPUT, route->name, name),
            ROUTE_METRIC(builder, METRIC_COMPRESSION_OUTPUT, route->name, name),
        };
    }
    return &compress->filter;
}
