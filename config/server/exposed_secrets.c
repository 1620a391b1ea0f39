#include "config/server/exposed_secrets.h"

#include "base/memory.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>

struct search {
    struct name_map roots; /* by their real paths: a route that serves each */
    struct name_map seen;  /* the secrets, as they are written */
    struct arena arena;
    struct diagnostics *diagnostics;
};

static void search_release(struct search *search)
{
    name_map_release(&search->roots);
    name_map_release(&search->seen);
    arena_release(&search->arena);
}

static void add_root(struct search *search, const struct route_config *route)
{
    const char *root = route->files.root ?: route->php.root;
    char real[PATH_MAX];
    if (root && realpath(root, real))
        name_map_put(&search->roots,
                     must(arena_string(&search->arena, slice_chop(slice_of(real), '/'))), route);
}

/* Walks up from the file, as far as the first name that begins with a dot, which is not served. */
static void check_real_path(struct search *search, const char *path, char *real,
                            struct position position)
{
    for (char *slash; (slash = strrchr(real, '/')) && slash[1] != '.';) {
        *slash = '\0';
        const struct route_config *route = name_map_get(&search->roots, real);
        if (route) {
            diagnostics_warning(search->diagnostics, position,
                                "%.400s is secret, but is among the files that the route on %s "
                                "serves; move it out of that root",
                                path, position_describe(route->section.position, position).text);
            return;
        }
    }
}

static void check_secret(struct search *search, const char *path, struct position position)
{
    char real[PATH_MAX];
    if (path && !name_map_put(&search->seen, path, path) && realpath(path, real))
        check_real_path(search, path, real, position);
}

/* The folder may not be there yet, or may be a root itself. */
static void check_storage(struct search *search, const struct acme_config *acme)
{
    char real[PATH_MAX];
    char *copy = must(strdup(acme->storage));
    const char *nearest = realpath(acme->storage, real) ?: realpath(dirname(copy), real);
    bool is_hidden = strstr(acme->storage, "/.") && !strstr(acme->storage, "/./");
    free(copy);
    if (nearest && !is_hidden && strlen(real) + sizeof "/acme" <= sizeof real) {
        *slice_put(real + strlen(real), SLICE("/acme")) = '\0';
        check_real_path(search, acme->storage, real, POSITION_OF(acme, storage));
    }
}

void exposed_secrets_warn(const struct server_config *config, struct diagnostics *diagnostics)
{
    AT_EXIT(search_release) struct search search = {.diagnostics = diagnostics};
    for (size_t i = 0; i < config->routes.count; i++)
        add_root(&search, &config->routes.items[i]);
    if (!search.roots.tree)
        return;
    for (size_t i = 0; i < config->routes.count; i++) {
        const struct basic_auth_config *basic = &config->routes.items[i].auth.basic;
        check_secret(&search, basic->file, POSITION_OF(basic, file));
    }
    for (size_t i = 0; i < config->listeners.count; i++) {
        const struct listener_tls_config *tls = &config->listeners.items[i].tls;
        for (size_t j = 0; j < tls->certificates.count; j++) {
            const struct certificate_config *certificate = &tls->certificates.items[j];
            check_secret(&search, certificate->key, POSITION_OF(certificate, key));
        }
    }
    if (config->acme.is_used)
        check_storage(&search, &config->acme);
    for (size_t i = 0; i < config->upstreams.count; i++) {
        const struct upstream_tls_config *tls = &config->upstreams.items[i].tls;
        check_secret(&search, tls->key ?: tls->cert, POSITION_OF(tls, key));
    }
}
