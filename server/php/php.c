#include "server/php/php.h"

#include "base/strings/url_path.h"
#include "server/cache/handler.h"
#include "server/files/file_server.h"
#include "server/php/path_rules.h"
#include "server/php/real_root.h"
#include "server/php/script.h"

enum request_kind { KIND_FILE, KIND_SCRIPT, KIND_FRONT_CONTROLLER, KIND_COUNT };

struct php {
    struct handler handler;
    const struct php_config *config;
    const struct file_server *files;
    const struct handler *proxy;
    struct real_root *real_root;
    struct metric *requests[KIND_COUNT];
};

/* The steps below return what a filter does: FILTER_CONTINUE leaves the request to the next. Their
 * paths are decoded, and end in a NUL. */

static int refuse(struct exchange *exchange)
{
    return exchange_fail(exchange, FAILURE_FILE_NOT_FOUND, NULL);
}

static int find(const struct php *php, struct exchange *exchange, const char *path)
{
    return path ? file_server_find(php->files, exchange, slice_of(path)) : -ENOMEM;
}

static int run(const struct php *php, struct exchange *exchange, enum request_kind kind,
               struct php_script script)
{
    if (php->config->remote_root)
        script.root = slice_of(php->config->remote_root);
    else
        TRY(real_root_get(php->real_root, exchange, &script.root));
    TRY(php_script_describe(&script, exchange));
    metric_add(php->requests[kind], 1);
    TRY(php->proxy->serve(php->proxy, exchange));
    return FILTER_ANSWERED;
}

static int send_file(const struct php *php, struct exchange *exchange, const char *path)
{
    int result = file_server_serve(php->files, exchange, slice_of(path));
    if (result == FILTER_CONTINUE)
        return refuse(exchange);
    metric_add(php->requests[KIND_FILE], 1);
    return result;
}

/* NULL when memory is out. */
static const char *decode(struct exchange *exchange, struct slice normal)
{
    char *text = arena_allocate(exchange->arena, normal.size + 1);
    if (text)
        text[slice_percent_decode(normal, text).size] = '\0';
    return text;
}

static bool can_name_file(struct slice normal)
{
    return normal.size < PATH_MAX && !memmem(normal.data, normal.size, "%2F", strlen("%2F"));
}

/* The script is the first part of the path that ends in .php and is no folder. It must exist, or
 * PHP would look for a file further up, and run the picture in /a.jpg/x.php. */
static int try_script(const struct php *php, struct exchange *exchange, struct slice normal)
{
    for (size_t end = 1; end <= normal.size; end++) {
        struct slice start = slice_first(normal, end);
        if ((end < normal.size && normal.data[end] != '/') || !php_is_script_name(start))
            continue;
        if (!can_name_file(start))
            return refuse(exchange);
        const char *path = decode(exchange, start);
        int kind = find(php, exchange, path);
        TRY(kind);
        if (kind == FILE_FOLDER)
            continue;
        if (kind == FILE_MISSING || !php_path_may_run(php->config, path))
            return refuse(exchange);
        const char *path_info = decode(exchange, slice_after(normal, end));
        if (!path_info)
            return -ENOMEM;
        return run(php, exchange, KIND_SCRIPT,
                   (struct php_script){.path = slice_of(path), .path_info = slice_of(path_info)});
    }
    return FILTER_CONTINUE;
}

/* NULL when memory is out. */
static const char *in_folder(struct exchange *exchange, struct slice folder, const char *name)
{
    return ARENA_JOIN(exchange->arena, slice_chop(folder, '/'), SLICE("/"), slice_of(name),
                      SLICE("\0"))
        .data;
}

static int try_index(const struct php *php, struct exchange *exchange, const char *folder)
{
    for (size_t i = 0; i < php->config->index.count; i++) {
        const char *path = in_folder(exchange, slice_of(folder), php->config->index.items[i]);
        int kind = find(php, exchange, path);
        TRY(kind);
        bool is_script = php_is_script_name(slice_of(path));
        if (kind != FILE_REGULAR || php_path_is_hidden(php->config, path) ||
            (is_script && !php_path_may_run(php->config, path)))
            continue;
        int result = file_redirect_to_folder(exchange);
        if (result != FILTER_CONTINUE)
            return result;
        return is_script
                   ? run(php, exchange, KIND_SCRIPT, (struct php_script){.path = slice_of(path)})
                   : send_file(php, exchange, path);
    }
    return FILTER_CONTINUE;
}

static int try_file(const struct php *php, struct exchange *exchange, struct slice normal)
{
    if (!can_name_file(normal))
        return FILTER_CONTINUE;
    const char *path = decode(exchange, normal);
    if (path && php_path_is_hidden(php->config, path))
        return refuse(exchange);
    int kind = find(php, exchange, path);
    TRY(kind);
    return kind == FILE_REGULAR  ? send_file(php, exchange, path)
           : kind == FILE_FOLDER ? try_index(php, exchange, path)
                                 : FILTER_CONTINUE;
}

static int try_controller_at(const struct php *php, struct exchange *exchange, const char *path)
{
    int kind = find(php, exchange, path);
    TRY(kind);
    return kind == FILE_REGULAR ? run(php, exchange, KIND_FRONT_CONTROLLER,
                                      (struct php_script){.path = slice_of(path)})
                                : FILTER_CONTINUE;
}

/* An application in the folder of the route's prefix has its own, unless the user names one. */
static int try_front_controller(const struct php *php, struct exchange *exchange)
{
    const char *path = php->config->front_controller;
    if (!path)
        return FILTER_CONTINUE;
    struct php_prefix prefix;
    TRY(php_prefix_find(exchange, &prefix));
    if (prefix.in_root.size > 0 && !GIVEN(php->config, front_controller)) {
        const char *own = in_folder(exchange, prefix.in_root, path + 1);
        if (!own)
            return -ENOMEM;
        int result = php_path_may_run(php->config, own) ? try_controller_at(php, exchange, own)
                                                        : FILTER_CONTINUE;
        if (result != FILTER_CONTINUE)
            return result;
    }
    return try_controller_at(php, exchange, path);
}

static int serve(const struct handler *handler, struct exchange *exchange)
{
    const struct php *php = (const struct php *)handler;
    struct slice target = exchange->request.target, raw = slice_split(&target, '?');
    if (!slice_starts_with(raw, SLICE("/")))
        return refuse(exchange);
    char *storage = arena_allocate(exchange->arena, raw.size);
    if (!storage)
        return -ENOMEM;
    struct path path;
    if (path_normalise(raw, 0, storage, &path) < 0)
        return exchange_fail(exchange, FAILURE_BAD_REQUEST, path.cause);

    int result = try_script(php, exchange, path.text);
    if (result == FILTER_CONTINUE)
        result = try_file(php, exchange, path.text);
    if (result == FILTER_CONTINUE)
        result = try_front_controller(php, exchange);
    return result == FILTER_CONTINUE ? refuse(exchange) : MIN(result, 0);
}

const struct handler *php_handler(struct route_builder *builder)
{
    const struct php_config *config = &builder->config->php;
    if (builder->server->upstreams.items[builder->config->upstream_index].protocol !=
        UPSTREAM_FASTCGI)
        diagnostics_error(builder->diagnostics, POSITION_OF(config, upstream),
                          "php needs an upstream with protocol: fastcgi, which \"%s\" is not",
                          config->upstream);
    struct file_server_options files = {.root = config->root,
                                        .position = POSITION_OF(config, root),
                                        .precompressed = true,
                                        .is_secret = php_path_is_source};
    struct php *php =
        ROUTE_NEW(builder, struct php, {serve}, config, file_server_create(builder, &files),
                  .proxy = cached_proxy_handler(builder));
    php->real_root = ROUTE_NEW(builder, struct real_root, .root = config->root,
                               .lock = PTHREAD_MUTEX_INITIALIZER);
    static const char *const kinds[KIND_COUNT] = {"file", "script", "front_controller"};
    for (size_t i = 0; i < KIND_COUNT; i++)
        php->requests[i] =
            ROUTE_METRIC(builder, METRIC_PHP_REQUESTS, builder->config->name, kinds[i]);
    return &php->handler;
}
