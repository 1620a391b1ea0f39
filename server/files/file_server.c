#include "server/files/file_server.h"

#include "base/strings/percent.h"
#include "base/strings/url_path.h"
#include "server/files/cache.h"
#include "server/files/listing.h"
#include "server/files/response.h"

#include <limits.h>
#include <stdlib.h>

struct file_server {
    struct file_root root;
    struct file_server_options options;
    struct metric *from_memory, *from_disk;
};

/* A missing root is no error, as a deployment may be about to make it. */
static void check_root(const struct file_server_options *options, struct diagnostics *diagnostics)
{
    struct stat status;
    int support = root_check_support();
    if (support < 0)
        diagnostics_error(diagnostics, options->position,
                          "files cannot be served without the system call openat2 (%s); it needs "
                          "Linux 5.6, and a container or sandbox that allows it",
                          error_text(support));
    else if (stat(options->root, &status) < 0)
        diagnostics_warning(diagnostics, options->position, "no files can be served from %s: %s",
                            options->root, error_text(last_error()));
    else if (!S_ISDIR(status.st_mode))
        diagnostics_warning(diagnostics, options->position,
                            "no files can be served from %s: it is not a folder", options->root);
}

const struct file_server *file_server_create(struct route_builder *builder,
                                             const struct file_server_options *options)
{
    const char *name = builder->config->name;
    struct file_root root = {options->root, options->is_secret,
                             .precompressed = options->precompressed};
    arc4random_buf(&root.key, sizeof root.key);
    check_root(options, builder->diagnostics);
    return ROUTE_NEW(builder, struct file_server, root, *options,
                     ROUTE_METRIC(builder, METRIC_FILE_RESPONSES, name, "memory"),
                     ROUTE_METRIC(builder, METRIC_FILE_RESPONSES, name, "disk"));
}

static struct slice path_of(struct slice target)
{
    return slice_split(&target, '?');
}

static bool ends_in_slash(struct slice path)
{
    return path.size > 0 && path.data[path.size - 1] == '/';
}

static struct slice last_segment(struct slice path)
{
    const char *slash = path.size ? memrchr(path.data, '/', path.size) : NULL;
    return slice_after(path, slash ? (size_t)(slash + 1 - path.data) : 0);
}

int file_path_of_request(struct exchange *exchange, struct slice *path)
{
    struct slice raw = path_of(exchange->request.target);
    *path = SLICE("");
    if (!slice_starts_with(raw, SLICE("/")))
        return 0;
    if (LIKELY(path_is_plain(raw))) {
        *path = raw;
        return 0;
    }
    struct path normal;
    char *storage = arena_allocate(exchange->arena, 2 * raw.size);
    if (!storage)
        return -ENOMEM;
    if (path_normalise(raw, 0, storage, &normal) < 0)
        return exchange_fail(exchange, FAILURE_BAD_REQUEST, normal.cause);
    /* No name has a slash in it, and routes did not take this one for a separator. */
    if (!memmem(normal.text.data, normal.text.size, "%2F", strlen("%2F")))
        *path = slice_percent_decode(normal.text, storage + raw.size);
    return 0;
}

bool file_request_only_reads(const struct exchange *exchange)
{
    return slice_equals(exchange->request.method, SLICE("GET")) ||
           slice_equals(exchange->request.method, SLICE("HEAD"));
}

int file_require_reading(struct exchange *exchange)
{
    if (LIKELY(file_request_only_reads(exchange)))
        return 0;
    TRY(http_fields_add(&exchange->error_fields, exchange->arena, SLICE("Allow"),
                        SLICE("GET, HEAD")));
    return exchange_fail(exchange, FAILURE_METHOD_NOT_ALLOWED, NULL);
}

/* A rewrite that changes the last segment has chosen the folder for this very URL. */
static bool needs_slash(const struct exchange *exchange)
{
    const struct route_config *route = exchange->route->config;
    struct slice asked = path_of(exchange->original.target);
    if (ends_in_slash(asked) || route->match.paths.count > 0)
        return false;
    return route->replace_prefix ||
           slice_equals(last_segment(asked),
                        last_segment(slice_chop(path_of(exchange->request.target), '/')));
}

int file_redirect_to_folder(struct exchange *exchange)
{
    if (!needs_slash(exchange))
        return FILTER_CONTINUE;
    struct slice target = exchange->original.target;
    /* To a browser, two slashes begin the name of another host. */
    while (slice_starts_with(target, SLICE("//")))
        target = slice_after(target, 1);
    struct slice path = path_of(target);
    struct slice location =
        ARENA_JOIN(exchange->arena, path, SLICE("/"), slice_after(target, path.size));
    if (!location.data)
        return -ENOMEM;
    TRY(percent_encode(&location, PERCENT_URL, exchange->arena));
    struct http_head response = {.status = file_request_only_reads(exchange) ? 301 : 308};
    TRY(http_fields_add(&response.fields, exchange->arena, SLICE("Location"), location));
    TRY(exchange_respond(exchange, &response, TEXT_PLAIN, SLICE("")));
    return FILTER_ANSWERED;
}

/* What a path leads to, for one request. */
struct lookup {
    struct file_entry *entry; /* NULL if no file can have the path */
    bool was_cached;
};

static void lookup_release(struct lookup *lookup)
{
    file_entry_release(&lookup->entry);
}

#define LOOKUP(name) AT_EXIT(lookup_release) struct lookup name = {0}

/* Returns an enum file_kind. */
static int look_up(const struct file_server *server, struct exchange *exchange, struct slice path,
                   struct lookup *lookup)
{
    lookup_release(lookup);
    if (path.size == 0 || path.size >= PATH_MAX)
        return FILE_MISSING;
    int result = file_cache_get(&server->root, path, &lookup->entry);
    if (UNLIKELY(result < 0))
        return exchange_fail_on_file(exchange, result);
    lookup->was_cached = result;
    return (int)lookup->entry->kind;
}

static bool found_file(const struct lookup *lookup)
{
    return lookup->entry && lookup->entry->kind == FILE_REGULAR && !lookup->entry->is_secret;
}

int file_server_find(const struct file_server *server, struct exchange *exchange, struct slice path)
{
    LOOKUP(lookup);
    return look_up(server, exchange, path, &lookup);
}

static int send_file(const struct file_server *server, struct exchange *exchange,
                     const struct lookup *lookup, struct http_head *response)
{
    TRY(file_require_reading(exchange));
    if (lookup->entry->is_unreadable)
        return exchange_fail(exchange, FAILURE_DENIED, "weft has no permission to read the file");
    bool is_in_memory = lookup->was_cached && lookup->entry->descriptor_count == 0;
    metric_add(is_in_memory ? server->from_memory : server->from_disk, 1);
    TRY(file_respond(exchange, lookup->entry, response));
    return FILTER_ANSWERED;
}

static int look_up_index(const struct file_server *server, struct exchange *exchange,
                         struct slice folder, struct lookup *lookup)
{
    for (size_t i = 0; i < server->options.index_count && !found_file(lookup); i++) {
        struct slice path = ARENA_JOIN(exchange->arena, folder, slice_of(server->options.index[i]));
        TRY(path.data ? look_up(server, exchange, path, lookup) : -ENOMEM);
    }
    return 0;
}

/* `path` ends in a slash, and may not exist. */
static int serve_folder(const struct file_server *server, struct exchange *exchange,
                        struct slice path)
{
    LOOKUP(index);
    TRY(look_up_index(server, exchange, path, &index));
    if (!found_file(&index)) {
        int kind =
            server->options.listing ? file_server_find(server, exchange, path) : FILE_MISSING;
        if (kind != FILE_FOLDER)
            return MIN(kind, FILTER_CONTINUE);
    }
    TRY(file_require_reading(exchange));
    int result = file_redirect_to_folder(exchange);
    if (result != FILTER_CONTINUE)
        return result;
    if (found_file(&index))
        return send_file(server, exchange, &index, &(struct http_head){0});
    TRY(listing_respond(exchange, &server->root, path));
    return FILTER_ANSWERED;
}

int file_server_serve(const struct file_server *server, struct exchange *exchange,
                      struct slice path)
{
    if (ends_in_slash(path))
        return serve_folder(server, exchange, path);
    LOOKUP(lookup);
    int kind = look_up(server, exchange, path, &lookup);
    if (LIKELY(found_file(&lookup)))
        return send_file(server, exchange, &lookup, &(struct http_head){0});
    if (kind != FILE_FOLDER)
        return MIN(kind, FILTER_CONTINUE);
    path = ARENA_JOIN(exchange->arena, path, SLICE("/"));
    return path.data ? serve_folder(server, exchange, path) : -ENOMEM;
}

int file_server_serve_fallback(const struct file_server *server, struct exchange *exchange,
                               struct slice path)
{
    LOOKUP(lookup);
    TRY(look_up(server, exchange, path, &lookup));
    if (!found_file(&lookup))
        return FILTER_CONTINUE;
    struct http_head response = {0};
    TRY(http_fields_add(&response.fields, exchange->arena, SLICE("Cache-Control"),
                        SLICE("no-cache")));
    return send_file(server, exchange, &lookup, &response);
}
