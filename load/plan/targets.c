#include "load/plan/targets.h"

#include "base/log.h"
#include "base/memory.h"
#include "net/socket_open.h"

#include <strings.h>

enum { MOST_SOURCES = 1024 };

static struct http_target *target_at(const struct load_plan *plan, size_t index)
{
    return &plan->targets.items[index];
}

static bool all_ops_name_targets(const struct workload_config *config)
{
    for (size_t i = 0; i < config->ops.count; i++)
        if (!config->ops.items[i].target && !config->ops.items[i].parallel.count)
            return false;
    return config->targets.count > 0;
}

/* The flags that say whom to trust are for all targets. A client certificate is for one. */
static struct target_config named_target(const struct load_plan *plan, size_t index)
{
    struct target_config target = plan->config.targets.items[index];
    if (!GIVEN(&target, protocol))
        target.protocol = plan->config.protocol;
    target.protocol = grpc_protocol_for(&plan->config, target.name, target.protocol);
    target.tls.verify &= !plan->options->tls.insecure;
    target.tls.ca = target.tls.ca ?: plan->options->tls.ca_file;
    return target;
}

static void make_tls(struct http_target *target, const struct client_tls_config *tls,
                     struct position position, struct diagnostics *diagnostics)
{
    struct tls_client_options options = {
        .ca_file = tls->ca,
        .insecure = !tls->verify,
        .identity = {.certificate_file = tls->cert, .key_file = tls->key},
    };
    struct problem problem;
    target->endpoint.server_name = target->url->location.host;
    target->endpoint.tls = tls_client_context(&options, &problem);
    if (!target->endpoint.tls)
        diagnostics_error(diagnostics, position, "%s", problem.text);
}

static struct http_target *add_target(struct load_plan *plan, const struct url *url,
                                      enum target_protocol protocol)
{
    static const enum http_version versions[] = {
        [SPEAKS_HTTP1] = HTTP_1_1, [SPEAKS_H2] = HTTP_2, [SPEAKS_H3] = HTTP_3};
    struct http_target *target = target_at(plan, plan->targets.count++);
    http_target_init(target, versions[protocol], plan->workload.shard);
    target->url = url;
    target->pipelines = plan->config.pipeline > 1;
    plan->workload.targets.items[plan->workload.targets.count++] = &target->target;
    return target;
}

static void add_named_target(struct load_plan *plan, size_t index, struct diagnostics *diagnostics)
{
    struct target_config config = named_target(plan, index);
    struct http_target *target =
        add_target(plan, &plan->config.targets.items[index].url, config.protocol);
    if (config.url.scheme == URL_HTTPS)
        make_tls(target, &config.tls, POSITION_OF(&config, tls), diagnostics);
}

/* The Host that all ops send to the main target, unless it is a template. */
static struct slice shared_host(const struct load_plan *plan)
{
    struct slice host = {0};
    for (size_t i = 0; i < plan->config.headers.count; i++) {
        const struct header_config *header = &plan->config.headers.items[i];
        if (header->name && header->value && strcasecmp(header->name, "Host") == 0)
            host = slice_trim(slice_of(header->value));
    }
    for (size_t i = 0; i < plan->options->headers.count; i++)
        if (plan->options->headers.items[i].known == HTTP_HOST)
            host = plan->options->headers.items[i].value;
    return host.size && !memchr(host.data, '{', host.size) ? host : (struct slice){0};
}

/* Where no op needs `target`, the first of `targets` stands in for it. */
static void add_main_target(struct load_plan *plan, struct diagnostics *diagnostics)
{
    struct workload_config *config = &plan->config;
    if (!config->target.authority && !GIVEN(config, target) && all_ops_name_targets(config)) {
        DIAGNOSTICS(told_later);
        config->target = config->targets.items->url;
        add_named_target(plan, 0, &told_later);
        return;
    }
    struct http_target *target =
        add_target(plan, &config->target, grpc_protocol_for(config, NULL, config->protocol));
    target->host = shared_host(plan);
    if (config->target.scheme == URL_HTTPS)
        make_tls(target, &config->tls, POSITION_OF(config, tls), diagnostics);
}

static bool follows_redirects(const struct workload_config *config)
{
    for (size_t i = 0; i < config->ops.count; i++)
        if (config->ops.items[i].redirects > 0)
            return true;
    return config->redirects > 0;
}

/* Most sites send http://HOST on to https://HOST. A target that names that comes first. */
static void add_https_form(struct load_plan *plan, const struct http_target *cleartext,
                           struct diagnostics *diagnostics)
{
    if (cleartext->url->scheme == URL_HTTPS || cleartext->url->location.port != 80)
        return;
    struct url *url = must(arena_allocate(&plan->arena, sizeof *url));
    *url = *cleartext->url;
    url->scheme = URL_HTTPS;
    url->location.port = 443;
    struct http_target *target = add_target(plan, url, plan->config.protocol);
    target->host = cleartext->host;
    target->cleartext = cleartext;
    struct client_tls_config tls = {.ca = plan->options->tls.ca_file,
                                    .verify = !plan->options->tls.insecure};
    make_tls(target, &tls, POSITION_OF(&plan->config, target), diagnostics);
}

static int read_source(struct slice text, struct address *source, struct problem *problem)
{
    struct location location;
    if (location_parse_host(text, &location, problem) < 0 ||
        !address_parse(source, location.host, 0))
        return problem_set(problem, -EINVAL, "--source: \"%.*s\" is not an IP address",
                           SLICE_FORMAT(slice_first(text, HOST_SIZE)));
    int result = socket_check_source(source);
    if (result == -EADDRNOTAVAIL || result == -EAFNOSUPPORT)
        return problem_set(
            problem, result,
            "--source: %s is not an address of this machine; `ip address` lists them",
            location.host);
    return result < 0 ? problem_set(problem, result, "--source: cannot connect from %s: %s",
                                    location.host, error_text(result))
                      : 0;
}

static bool has_source_for(const struct http_target *target, const struct address *address)
{
    for (size_t i = 0; i < target->rotation.sources.count; i++)
        if (target->rotation.sources.items[i].any.sa_family == address->any.sa_family)
            return true;
    return target->rotation.sources.count == 0;
}

static int refuse_family(const struct http_target *target, const struct address *address,
                         struct problem *problem)
{
    return problem_set(problem, -EINVAL, "--source: %s needs an %s address to connect from",
                       target->url->location.host,
                       address->any.sa_family == AF_INET ? "IPv4" : "IPv6");
}

static int add_sources(struct load_plan *plan, struct problem *problem)
{
    struct address *sources = must(arena_array(&plan->arena, MOST_SOURCES, sizeof *sources));
    struct slice rest = slice_of(plan->config.sources);
    size_t count = 0;
    do {
        if (count == MOST_SOURCES)
            return problem_set(problem, -EINVAL, "--source: the most is %d addresses",
                               MOST_SOURCES);
        TRY(read_source(slice_trim(slice_split(&rest, ',')), &sources[count++], problem));
    } while (rest.size);

    for (size_t i = 0; i < plan->targets.count; i++) {
        struct http_target *target = target_at(plan, i);
        target->rotation.sources.items = sources;
        target->rotation.sources.count = count;
        struct address literal;
        if (address_parse(&literal, target->url->location.host, 0) &&
            !has_source_for(target, &literal))
            return refuse_family(target, &literal, problem);
    }
    return 0;
}

static int check_http3(const struct http_target *target, struct problem *problem)
{
    if (target->endpoint.version != HTTP_3)
        return 0;
#ifdef WEFT_HTTP3
    if (target->url->scheme == URL_HTTPS || !target->url->authority)
        return 0;
    return problem_set(problem, -EINVAL, "HTTP/3 always has TLS: give https:// for %s",
                       target->url->authority);
#else
    return problem_set(problem, -ENOTSUP, "this weft was built without HTTP/3");
#endif
}

int plan_targets(struct load_plan *plan, struct diagnostics *diagnostics, struct problem *problem)
{
    size_t named_count = 1 + plan->config.targets.count, count = 2 * named_count;
    plan->targets.items = must(arena_array(&plan->arena, count, sizeof *plan->targets.items));
    plan->workload.targets.items = must(arena_array(&plan->arena, count, sizeof(struct target *)));
    add_main_target(plan, diagnostics);
    for (size_t i = 0; i < plan->config.targets.count; i++)
        add_named_target(plan, i, diagnostics);
    for (size_t i = 0; i < named_count && follows_redirects(&plan->config); i++)
        add_https_form(plan, target_at(plan, i), diagnostics);
    for (size_t i = 0; i < named_count; i++)
        TRY(check_http3(target_at(plan, i), problem));
    return plan->config.sources ? add_sources(plan, problem) : 0;
}

void plan_release_targets(struct load_plan *plan)
{
    for (size_t i = 0; i < plan->targets.count; i++)
        tls_context_free(target_at(plan, i)->endpoint.tls);
}

static const struct resolution *find_resolution(const struct load_options *options,
                                                const struct location *server)
{
    for (size_t i = 0; i < options->resolutions.count; i++) {
        const struct location *named = &options->resolutions.items[i].location;
        if (named->port == server->port &&
            (named->kind == HOST_ANY || strcmp(named->host, server->host) == 0))
            return &options->resolutions.items[i];
    }
    return NULL;
}

static int keep_reachable(struct http_target *target, struct problem *problem)
{
    struct address_list *addresses = &target->endpoint.addresses, all = *addresses;
    addresses->count = 0;
    for (unsigned i = 0; i < all.count; i++)
        if (has_source_for(target, &all.items[i]))
            addresses->items[addresses->count++] = all.items[i];
    if (addresses->count > 0)
        return 0;
    *addresses = all; /* so that its ops fail as unreachable, and not as a name that is unknown */
    return refuse_family(target, all.items, problem);
}

static int resolve(struct http_target *target, const struct resolution *resolution,
                   struct problem *problem)
{
    const struct location *server = &target->url->location;
    struct address_list *addresses = &target->endpoint.addresses;
    if (resolution) {
        *addresses = resolution->addresses;
    } else if (target->cleartext) {
        *addresses = target->cleartext->endpoint.addresses;
        for (unsigned i = 0; i < addresses->count; i++)
            address_set_port(&addresses->items[i], server->port);
        return 0;
    } else {
        TRY(address_resolve(addresses, server->host, server->port, problem));
    }
    return keep_reachable(target, problem);
}

static void warn_of_unused_resolutions(const struct load_plan *plan)
{
    for (size_t i = 0; i < plan->targets.count; i++)
        if (find_resolution(plan->options, &target_at(plan, i)->url->location))
            return;
    if (plan->options->resolutions.count > 0)
        log_warning("no --resolve is for %s", location_format(&plan->config.target.location).text);
}

bool plan_resolve_targets(struct load_plan *plan)
{
    warn_of_unused_resolutions(plan);
    bool has_main = true;
    for (size_t i = 0; i < plan->targets.count; i++) {
        struct http_target *target = target_at(plan, i);
        struct problem problem;
        if (resolve(target, find_resolution(plan->options, &target->url->location), &problem) == 0)
            continue;
        log_error("%s", problem.text);
        has_main &= i > 0;
    }
    return has_main;
}
