#include "server/files/files.h"

#include "http/upgrade.h"
#include "server/files/file_server.h"

struct files_handler {
    struct handler handler;
    const struct file_server *server;
};

struct files_filter {
    struct filter filter;
    const struct file_server *server;
};

static const struct file_server *create_server(struct route_builder *builder)
{
    static const char *const usual_index[] = {"index.html"};
    const struct files_config *files = &builder->config->files;
    bool has_own_index = GIVEN(files, index);
    struct file_server_options options = {
        .root = files->root,
        .position = POSITION_OF(files, root),
        .index = has_own_index ? files->index.items : usual_index,
        .index_count = has_own_index ? files->index.count : COUNT_OF(usual_index),
        .listing = files->listing,
        .precompressed = files->precompressed,
    };
    return file_server_create(builder, &options);
}

static int serve_file_or_fallback(const struct file_server *server, struct exchange *exchange,
                                  struct slice path)
{
    const char *fallback = exchange->route->config->files.fallback;
    int result = file_server_serve(server, exchange, path);
    return result == FILTER_CONTINUE && fallback
               ? file_server_serve_fallback(server, exchange, slice_of(fallback))
               : result;
}

static int serve(const struct handler *handler, struct exchange *exchange)
{
    const struct file_server *server = ((const struct files_handler *)handler)->server;
    struct slice path;
    TRY(file_require_reading(exchange));
    TRY(file_path_of_request(exchange, &path));
    int result = serve_file_or_fallback(server, exchange, path);
    if (LIKELY(result != FILTER_CONTINUE))
        return MIN(result, 0);
    return exchange_fail(exchange, FAILURE_FILE_NOT_FOUND, NULL);
}

const struct handler *files_handler(struct route_builder *builder)
{
    return &ROUTE_NEW(builder, struct files_handler, {serve}, create_server(builder))->handler;
}

/* An offer of h2c comes with an ordinary request, and may be ignored. */
static bool asks_for_tunnel(const struct http_head *request)
{
    return request->upgrades && !upgrade_carries_http(request->protocols);
}

static int serve_first(const struct filter *filter, struct exchange *exchange)
{
    struct slice path;
    if (asks_for_tunnel(&exchange->request) || !file_request_only_reads(exchange))
        return FILTER_CONTINUE;
    TRY(file_path_of_request(exchange, &path));
    return serve_file_or_fallback(((const struct files_filter *)filter)->server, exchange, path);
}

const struct filter *files_first_filter(struct route_builder *builder)
{
    if (builder->config->action != ROUTE_PROXY || !builder->config->files.root)
        return NULL;
    return &ROUTE_NEW(builder, struct files_filter, {.on_request = serve_first},
                      create_server(builder))
                ->filter;
}
