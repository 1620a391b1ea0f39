/* The flags of the commands that serve, and the configurations that they stand for. */
#include "config/server/commands.h"

#include "base/memory.h"
#include "config/server/server_internal.h"

#include <sys/stat.h>

static const char default_configuration[] =
    "listeners:\n"
    "  - {name: http, address: '127.0.0.1:8080'}\n"
    "  - {name: https, address: '127.0.0.1:8443', tls: {self_signed: true}}\n"
    "  - {name: origin, address: '127.0.0.1:8081'}\n"
    "upstreams:\n"
    "  origin: {servers: ['127.0.0.1:8081']}\n"
    "routes:\n"
    "  - {name: origin, match: {listener: origin}, origin: true}\n"
    "  - {name: proxy, proxy: origin}\n";

struct options {
    unsigned workers;
    struct admin_address admin;
    enum io_backend io;
    ARRAY_OF(struct location) listen;
    ARRAY_OF(struct ip_range) trusted_proxies;
    const char *cert, *key, *cacert;
    struct acme_names domains;
    struct admin_address redirect_from;
    struct url acme_directory;
    const char *acme_email, *acme_storage, *acme_ca;
    bool self_signed, http3, insecure, h2, watches, spa, listing;
    uint64_t deadline_ns, capacity, concurrency;
};

#define RUNTIME_FLAGS(admin_address)                                                         \
    WORKERS_FLAG(struct options, workers), ADMIN_FLAG(struct options, admin, admin_address), \
        IO_FLAG(struct options, io)

#define LISTENER_FLAGS(address)                                                 \
    FLAG("listen", "ADDR", &value_listen, struct options, listen,               \
         "HOST:PORT, PORT on loopback, :PORT on every interface, or unix:PATH", \
         .repeatable = true, .fallback = (address)),                            \
        FLAG("cert", "FILE", &value_path, struct options, cert,                 \
             "Serve HTTPS with this PEM certificate and chain"),                \
        FLAG("key", "FILE", &value_path, struct options, key,                   \
             "Its private key, unless that is in the same file"),               \
        SWITCH("self-signed", struct options, self_signed,                      \
               "Serve HTTPS with a certificate made at start"),                 \
        SWITCH("http3", struct options, http3,                                  \
               "Serve HTTPS over HTTP/3 too, on the same UDP port")

#define DOMAIN_FLAGS                                                                         \
    FLAG("domain", "NAME", &value_acme_name, struct options, domains,                        \
         "Serve HTTPS and HTTP/3 on :443, or on --listen, with an automatic certificate",    \
         .repeatable = true),                                                                \
        FLAG("redirect-from", "ADDR|off", &value_admin, struct options, redirect_from,       \
             "With --domain: where plain HTTP is redirected to HTTPS", .fallback = ":80"),   \
        FLAG("acme-email", "ADDRESS", &value_email, struct options, acme_email,              \
             "Where the certificate authority can reach you"),                               \
        FLAG("acme-storage", "DIR", &value_path, struct options, acme_storage,               \
             "Keep certificates here, instead of in /var/lib/weft or ~/.local/state/weft"),  \
        FLAG("acme-directory", "URL", &value_acme_directory, struct options, acme_directory, \
             "The ACME directory of another authority than Let's Encrypt"),                  \
        FLAG("acme-ca", "FILE", &value_path, struct options, acme_ca,                        \
             "Trust these authorities for that URL, instead of the system's")

#ifdef WEFT_HTTP3
enum { HAS_HTTP3 = true };
#else
enum { HAS_HTTP3 = false };
#endif

static const struct flag serve_flags[] = {
    SWITCH("watch", struct options, watches, "Reload whenever the file changes"),
    RUNTIME_FLAGS(NULL),
    {0},
};

static const struct example serve_examples[] = {
    {"weft serve weft.yaml", "Run a configuration; \"weft help configuration\" lists its keys"},
    {"weft serve", "Proxy 127.0.0.1:8080 and :8443 (HTTPS) to a built-in origin on 8081"},
    {"weft serve weft.yaml --workers 4 --admin off", "Override the file"},
    {0},
};

const struct syntax serve_syntax = {
    .name = "serve",
    .summary = "Run a configuration file, or the built-in one",
    .usage = "[FILE]",
    .most_operands = 1,
    .flags = serve_flags,
    .options_size = sizeof(struct options),
    .examples = serve_examples,
};

static const struct flag proxy_flags[] = {
    LISTENER_FLAGS("127.0.0.1:8080"),
    DOMAIN_FLAGS,
    FLAG("deadline", "DURATION", &value_timeout, struct options, deadline_ns,
         "The longest that a whole exchange may take", .fallback = "none"),
    FLAG("concurrency", "N|auto", &value_concurrency, struct options, concurrency,
         "How many requests the upstreams get at once; the rest wait, or are shed",
         .fallback = "unlimited"),
    FLAG("cacert", "FILE", &value_path, struct options, cacert,
         "Trust these authorities for https:// upstreams, instead of the system's"),
    SWITCH("h2", struct options, h2, "Speak HTTP/2 to the upstreams, as gRPC needs"),
    SWITCH("insecure", struct options, insecure, "Do not verify the certificates of upstreams",
           .letter = 'k'),
    FLAG("trusted-proxy", "RANGE", &value_ip_range, struct options, trusted_proxies,
         "Believe X-Forwarded-For from this address, CIDR range, or unix", .repeatable = true),
    RUNTIME_FLAGS(DEFAULT_ADMIN_ADDRESS),
    {0},
};

static const struct example proxy_examples[] = {
    {"weft proxy 3000", "Proxy 127.0.0.1:8080 to localhost:3000"},
    {"weft proxy 3000 --domain example.com", "Put it on the internet, with HTTPS"},
    {"weft proxy 10.0.0.1:80 10.0.0.2:80 --listen :8080", "Two servers, on every interface"},
    {"weft proxy 3000 --listen :443 --cert site.pem --key site.key", "Terminate TLS"},
    {"weft proxy https://app.internal --cacert ca.pem --deadline 2s",
     "An HTTPS upstream, with two seconds for each request"},
    {0},
};

const struct syntax proxy_syntax = {
    .name = "proxy",
    .summary = "Proxy to servers, with no configuration file",
    .usage = "UPSTREAM...",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .flags = proxy_flags,
    .options_size = sizeof(struct options),
    .examples = proxy_examples,
};

static const struct flag files_flags[] = {
    LISTENER_FLAGS("127.0.0.1:8080"),
    DOMAIN_FLAGS,
    SWITCH("spa", struct options, spa,
           "Answer with /index.html where there is no file, as a single-page app needs"),
    SWITCH("listing", struct options, listing, "List the folders that have no index.html"),
    RUNTIME_FLAGS(DEFAULT_ADMIN_ADDRESS),
    {0},
};

static const struct example files_examples[] = {
    {"weft files .", "Serve this folder on 127.0.0.1:8080"},
    {"weft files dist --spa --listen :8080", "A single-page app, on every interface"},
    {0},
};

const struct syntax files_syntax = {
    .name = "files",
    .summary = "Serve the files in a folder, with no configuration file",
    .usage = "DIR",
    .least_operands = 1,
    .most_operands = 1,
    .flags = files_flags,
    .options_size = sizeof(struct options),
    .examples = files_examples,
};

static const struct flag origin_flags[] = {
    LISTENER_FLAGS("127.0.0.1:8081"),
    FLAG("capacity", "N", VALUE_CAPACITY, struct options, capacity,
         "Let only N requests work at once, and queue the rest"),
    RUNTIME_FLAGS("127.0.0.1:9902"),
    {0},
};

static const struct example origin_examples[] = {
    {"weft origin", "Answer on 127.0.0.1:8081; try /json, /echo, /?size=1MiB or /?delay=10ms"},
    {"weft origin --capacity 8", "With /?delay=20ms, a server that manages 400 requests a second"},
    {"weft origin --listen 8443 --self-signed", "Answer over HTTPS"},
    {0},
};

const struct syntax origin_syntax = {
    .name = "origin",
    .summary = "Serve as a target for benchmarks",
    .flags = origin_flags,
    .options_size = sizeof(struct options),
    .examples = origin_examples,
};

static const struct flag check_flags[] = {
    SWITCH("strict", struct check_options, is_strict, "Exit with status 2 for a warning too"),
    FLAG("explain", "REQUEST", &value_text, struct check_options, request,
         "Say which route takes this 'METHOD URL', and what would be sent upstream"),
    FLAG("header", "LINE", &value_text, struct check_options, headers,
         "A header of that request, as 'Name: value'", .letter = 'H', .repeatable = true),
    FLAG("client", "IP", &value_text, struct check_options, client,
         "The address that it comes from, or unix", .fallback = "127.0.0.1"),
    FLAG("listener", "NAME", &value_name, struct check_options, listener,
         "The listener that it comes to; by default the one that fits the URL best"),
    {0},
};

static const struct example check_examples[] = {
    {"weft check weft.yaml", "List every mistake, and exit with status 2 if there is one"},
    {"weft check --strict weft.yaml", "Also fail on what is valid, but can hardly be meant"},
    {"weft check weft.yaml --explain 'GET https://example.com/api/users'",
     "Follow one request through the routes"},
    {0},
};

const struct syntax check_syntax = {
    .name = "check",
    .summary = "Validate a configuration or a workload, and run nothing",
    .usage = "FILE",
    .least_operands = 1,
    .most_operands = 1,
    .flags = check_flags,
    .options_size = sizeof(struct check_options),
    .examples = check_examples,
};

static struct position flag_position(const char *flag)
{
    return (struct position){.source = flag};
}

static void apply_runtime_flags(struct server_config *config, const struct arguments *arguments)
{
    const struct options *options = arguments->options;
    config->io = options->io;
    if (flag_given(arguments, "workers"))
        config->workers = options->workers;
    bool admin_given = flag_given(arguments, "admin");
    if (admin_given || options->admin.enabled)
        config->admin = (struct admin_config){
            .section = {config->admin.section.schema, .position = flag_position("--admin")},
            .address = options->admin,
            .token_file = config->admin.token_file,
            .given = admin_given,
        };
}

const char *server_config_file(const struct arguments *arguments)
{
    return arguments->syntax == &serve_syntax && arguments->operands.count > 0
               ? arguments->operands.items[0]
               : NULL;
}

struct server_config *server_config_for_serve(const struct arguments *arguments,
                                              struct diagnostics *diagnostics)
{
    const char *path = server_config_file(arguments);
    struct server_config *config = server_config_new(path ? path : "(built-in)", diagnostics);
    if (path)
        server_config_read(config, diagnostics);
    else
        server_config_decode(config, slice_of(default_configuration), diagnostics);
    config->watches = ((const struct options *)arguments->options)->watches;
    if (config->watches && !path)
        diagnostics_error(diagnostics, flag_position("--watch"), "has no effect without a FILE");
    apply_runtime_flags(config, arguments);
    return server_config_finish(config, diagnostics);
}

/* An array of sections with their defaults, whose errors are reported against `flag`. */
static void *new_sections(struct decoder *decoder, const struct schema *schema, size_t count,
                          const char *flag)
{
    char *items = must(arena_array(decoder->arena, count, schema->size));
    for (size_t i = 0; i < count; i++)
        schema_init(schema, decoder, flag_position(flag), items + i * schema->size);
    return items;
}

static const char *keep(struct decoder *decoder, const char *string)
{
    return string ? must(arena_string(decoder->arena, slice_of(string))) : NULL;
}

static void set_listener_tls(struct listener_tls_config *tls, struct decoder *decoder,
                             const struct options *options)
{
    tls->section.position = flag_position(options->cert ? "--cert" : "--self-signed");
    tls->enabled = options->cert || options->self_signed || options->domains.count > 0;
    tls->acme.names.count = options->domains.count;
    tls->acme.names.items =
        must(arena_array(decoder->arena, options->domains.count + 1, sizeof(char *)));
    for (size_t i = 0; i < options->domains.count; i++)
        tls->acme.names.items[i] = keep(decoder, options->domains.items[i]);
    tls->self_signed = options->self_signed;
    if (!options->cert)
        return;
    tls->certificates.items = new_sections(decoder, &certificate_schema, 1, "--cert");
    tls->certificates.items->cert = keep(decoder, options->cert);
    tls->certificates.items->key = keep(decoder, options->key ? options->key : options->cert);
    tls->certificates.count = 1;
}

static bool wants_http3(const struct arguments *arguments, const struct location *address)
{
    const struct options *options = arguments->options;
    if (flag_given(arguments, "http3"))
        return options->http3;
    return HAS_HTTP3 && options->domains.count > 0 && address->kind != HOST_UNIX;
}

static void check_tls_flags(const struct arguments *arguments, struct diagnostics *diagnostics)
{
    const struct options *options = arguments->options;
    if (options->cert && options->self_signed)
        diagnostics_error(diagnostics, flag_position("--self-signed"),
                          "has no effect beside --cert: keep one of them");
    if (options->key && !options->cert)
        diagnostics_error(diagnostics, flag_position("--key"), "needs --cert");
    if (options->http3 && !HAS_HTTP3)
        diagnostics_error(diagnostics, flag_position("--http3"),
                          "this weft was built without HTTP/3");
    else if (options->http3 && !options->cert && !options->self_signed && !options->domains.count)
        diagnostics_error(diagnostics, flag_position("--http3"),
                          "needs a certificate, as from --cert or --self-signed");

    static const char *const companions[] = {"--redirect-from", "--acme-email", "--acme-storage",
                                             "--acme-directory", "--acme-ca"};
    bool takes_domains = arguments->syntax != &origin_syntax;
    for (size_t i = 0; takes_domains && !options->domains.count && i < COUNT_OF(companions); i++)
        if (flag_given(arguments, companions[i] + strlen("--")))
            diagnostics_error(diagnostics, flag_position(companions[i]), "needs --domain");
}

static void add_listeners(struct server_config *config, struct decoder *decoder,
                          const struct arguments *arguments)
{
    static const struct location https = {HOST_ANY, .port = 443};
    const struct options *options = arguments->options;
    bool is_public = options->domains.count > 0 && !flag_given(arguments, "listen");
    size_t count = config->listeners.count = options->listen.count;
    /* With room for add_redirect. */
    config->listeners.items = new_sections(decoder, &listener_schema, count + 1, "--listen");
    for (size_t i = 0; i < count; i++) {
        struct listener_config *listener = &config->listeners.items[i];
        listener->address = is_public ? https : options->listen.items[i];
        listener->http3 = wants_http3(arguments, &listener->address);
        set_listener_tls(&listener->tls, decoder, options);
    }
}

static void set_acme(struct acme_config *acme, struct decoder *decoder,
                     const struct options *options)
{
    acme->section.position = flag_position(options->acme_ca ? "--acme-ca" : "--acme-storage");
    acme->email = keep(decoder, options->acme_email);
    acme->storage = keep(decoder, options->acme_storage);
    acme->ca = keep(decoder, options->acme_ca);
    if (!options->acme_directory.target)
        return;
    acme->directory = options->acme_directory;
    acme->directory.authority = keep(decoder, acme->directory.authority);
    acme->directory.target = keep(decoder, acme->directory.target);
}

/* A listener for plain HTTP, and a second route for what comes to it. */
static void add_redirect(struct server_config *config, const struct location *from)
{
    struct listener_config *listener = &config->listeners.items[config->listeners.count++];
    listener->section.position = flag_position("--redirect-from");
    listener->name = "redirect";
    listener->address = *from;
    config->routes.items->match.scheme = SCHEME_HTTPS;

    struct route_config *route = &config->routes.items[config->routes.count++];
    route->name = "redirect";
    route->action = ROUTE_REDIRECT;
    route->redirect.url.scheme = SCHEME_HTTPS;
    route->redirect.port = config->listeners.items->address.port;
}

/* The listeners, and a first route, named after the command, that takes every request but those
 * that are redirected to HTTPS. */
static struct server_config *begin_from_flags(const struct arguments *arguments,
                                              struct diagnostics *diagnostics)
{
    const struct options *options = arguments->options;
    const char *name = arguments->syntax->name;
    struct server_config *config = server_config_new(name, diagnostics);
    struct decoder decoder = {&config->arena, .diagnostics = diagnostics};
    apply_runtime_flags(config, arguments);
    check_tls_flags(arguments, diagnostics);
    add_listeners(config, &decoder, arguments);
    set_acme(&config->acme, &decoder, options);
    config->routes.items = new_sections(&decoder, &route_schema, 2, name);
    config->routes.items->name = name;
    config->routes.count = 1;
    if (options->domains.count > 0 && options->redirect_from.enabled)
        add_redirect(config, &options->redirect_from.location);
    return config;
}

static void add_servers(struct upstream_config *upstream, struct decoder *decoder,
                        const struct arguments *arguments)
{
    size_t count = upstream->servers.count = arguments->operands.count;
    upstream->servers.items = new_sections(decoder, &upstream_server_schema, count, "UPSTREAM");
    for (size_t i = 0; i < count; i++) {
        struct upstream_server_config *server = &upstream->servers.items[i];
        struct slice text = slice_of(arguments->operands.items[i]);
        struct problem problem;
        if (url_parse_server(text, decoder->arena, &server->url, &problem) < 0)
            diagnostics_error(decoder->diagnostics, server->section.position, "%s", problem.text);
    }
}

static void set_upstream_tls(struct upstream_config *upstream, struct decoder *decoder,
                             const struct options *options)
{
    struct position position = flag_position(options->cacert ? "--cacert" : "--insecure");
    upstream->tls.ca = keep(decoder, options->cacert);

    upstream->tls.verify = !options->insecure;
    if (!options->cacert && !options->insecure)
        return;
    upstream->tls.section.position = position;
    if (options->cacert && options->insecure)
        diagnostics_error(decoder->diagnostics, position, "has no effect with --insecure");
    else if (!upstream_uses_tls(upstream))
        diagnostics_error(decoder->diagnostics, position,
                          "has no effect, since no upstream starts with https://");
}

static void add_trusted_proxies(struct server_config *config, const struct options *options)
{
    size_t count = config->trusted_proxies.count = options->trusted_proxies.count;
    config->trusted_proxies.items =
        must(arena_array(&config->arena, count, sizeof(struct ip_range)));
    for (size_t i = 0; i < count; i++)
        config->trusted_proxies.items[i] = options->trusted_proxies.items[i];
}

struct server_config *server_config_for_proxy(const struct arguments *arguments,
                                              struct diagnostics *diagnostics)
{
    const struct options *options = arguments->options;
    struct server_config *config = begin_from_flags(arguments, diagnostics);
    struct decoder decoder = {&config->arena, .diagnostics = diagnostics};
    struct upstream_config *upstream = new_sections(&decoder, &upstream_schema, 1, "UPSTREAM");
    upstream->name = "upstream";
    upstream->concurrency = options->concurrency;
    upstream->protocol = options->h2 ? UPSTREAM_H2 : UPSTREAM_HTTP1;
    add_servers(upstream, &decoder, arguments);
    set_upstream_tls(upstream, &decoder, options);
    config->upstreams.items = upstream;
    config->upstreams.count = 1;
    add_trusted_proxies(config, options);

    struct route_config *route = config->routes.items;
    route->action = ROUTE_PROXY;
    route->proxy = upstream->name;
    route->deadline_ns = options->deadline_ns;
    return server_config_finish(config, diagnostics);
}

struct server_config *server_config_for_files(const struct arguments *arguments,
                                              struct diagnostics *diagnostics)
{
    const struct options *options = arguments->options;
    struct server_config *config = begin_from_flags(arguments, diagnostics);
    struct decoder decoder = {&config->arena, .diagnostics = diagnostics};
    struct route_config *route = config->routes.items;
    route->action = ROUTE_FILES;
    route->files.root = keep(&decoder, arguments->operands.items[0]);
    route->files.fallback = options->spa ? "/index.html" : NULL;
    route->files.listing = options->listing;

    struct stat status;
    int error = stat(route->files.root, &status) < 0 ? errno
                : S_ISDIR(status.st_mode)            ? 0
                                                     : ENOTDIR;
    if (error)
        diagnostics_error(diagnostics, flag_position("DIR"), "cannot serve \"%s\": %s",
                          route->files.root, error_text(-error));
    return server_config_finish(config, diagnostics);
}

struct server_config *server_config_for_origin(const struct arguments *arguments,
                                               struct diagnostics *diagnostics)
{
    const struct options *options = arguments->options;
    struct server_config *config = begin_from_flags(arguments, diagnostics);
    config->routes.items->action = ROUTE_ORIGIN;
    config->routes.items->origin.capacity = options->capacity;
    return server_config_finish(config, diagnostics);
}
