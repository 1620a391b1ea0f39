#include "config/server/server_internal.h"

#include "base/memory.h"
#include "base/strings/base64.h"
#include "config/value/name_map.h"

#include <unistd.h>

#define SYSTEM_STORAGE "/var/lib/weft"

enum { LONGEST_NAME = 253 };

/* Why there can be no automatic certificate for a host in lower case, or NULL. */
static const char *find_obstacle(const char *host)
{
    if (host[0] == '*')
        return "is a wildcard, which needs the DNS-01 challenge; weft answers only HTTP-01 and "
               "TLS-ALPN-01, so list each name, or bring a certificate of your own";
    if (strchr(host, ':') || !host[strspn(host, "0123456789.")])
        return "is an IP address, and weft gets certificates only for DNS names";
    if (!strchr(host, '.') || strchr(host, '_') || strlen(host) > LONGEST_NAME)
        return "is not a name that an authority certifies, such as example.com; for a local "
               "name, use a self-signed certificate";
    return NULL;
}

static VALUE_PARSER(parse_name)
{
    for (const char *at = source->text; *at; at++)
        if (*at & 0x80)
            return value_refuse(source, "is not ASCII: write an international name in Punycode, "
                                        "as in xn--bcher-kva.example");
    const char *name = source->text;
    if (name[0] != '*')
        TRY(value_host.parse(&value_host, source, &name));
    const char *obstacle = find_obstacle(name);
    *(const char **)into = name;
    return obstacle ? value_refuse(source, obstacle) : 0;
}

static bool is_loopback(const struct location *location)
{
    return location->kind == HOST_LOCALHOST || strcmp(location->host, "::1") == 0 ||
           (location->kind == HOST_IPV4 && strncmp(location->host, "127.", 4) == 0);
}

static VALUE_PARSER(parse_directory)
{
    const struct url *url = into;
    TRY(value_url.parse(&value_url, source, into));
    if (url->scheme != URL_HTTPS && !is_loopback(&url->location))
        return value_refuse(source, "must start with https://");
    return 0;
}

static VALUE_PARSER(parse_email)
{
    const char *text = source->text, *at_sign = strchr(text, '@');
    bool is_good = at_sign && at_sign > text && at_sign[1] && !strpbrk(at_sign + 1, "@");
    for (const char *at = text; is_good && *at; at++)
        is_good = *at > ' ' && *at <= '~' && !strchr(",:<>?", *at);
    *(const char **)into = text;
    return is_good ? 0 : value_refuse(source, "is not one address, such as ops@example.com");
}

/* A refusal does not quote the secret. */
static VALUE_PARSER(parse_mac_key)
{
    struct slice text = slice_chop(slice_chop(slice_trim(slice_of(source->text)), '='), '=');
    char *bytes = must(arena_allocate(source->arena, text.size + 1));
    if (text.size > 0 && (base64_decode(text, BASE64_URL, bytes, into) ||
                          base64_decode(text, BASE64_STANDARD, bytes, into)))
        return 0;
    return problem_set(source->problem, -EINVAL, "this is not base64url, as authorities give it");
}

const struct value_type value_acme_name = {"host", sizeof(char *), .parse = parse_name};
const struct value_type value_acme_directory = {"URL", sizeof(struct url),
                                                .parse = parse_directory};
const struct value_type value_email = {"email address", sizeof(char *), .parse = parse_email};
static const struct value_type value_mac_key = {"base64url", sizeof(struct slice),
                                                .parse = parse_mac_key};

static const struct key external_account_keys[] = {
    VALUE_KEY("key_id", &value_name, struct external_account_config, key_id, "The key's identifier",
              .required = true),
    VALUE_KEY("key", &value_mac_key, struct external_account_config, key, "The HMAC key",
              .required = true),
    {0},
};

static const struct schema external_account_schema = {sizeof(struct external_account_config),
                                                      .keys = external_account_keys};

static const struct key acme_keys[] = {
    VALUE_KEY("email", &value_email, struct acme_config, email,
              "Where the authority can reach you"),
    VALUE_KEY("storage", &value_path, struct acme_config, storage,
              "The folder for keys and certificates; by default `/var/lib/weft` for a service or "
              "root, and else `~/.local/state/weft`"),
    VALUE_KEY("directory", &value_acme_directory, struct acme_config, directory,
              "The authority's ACME directory", .fallback = DEFAULT_ACME_DIRECTORY),
    VALUE_KEY("ca", &value_path, struct acme_config, ca,
              "A PEM file of the authorities to trust for that URL, instead of the system's"),
    SECTION_KEY("external_account", &external_account_schema, struct acme_config, external_account,
                "The credentials that some authorities require for a new account"),
    {0},
};

const struct schema acme_schema = {sizeof(struct acme_config), .keys = acme_keys};

static bool can_serve(const struct route_config *route, size_t listener_index)
{
    return route->match.scheme != SCHEME_HTTP &&
           (!route->match.listener || route->match.listener_index == listener_index);
}

/* With certificates of its own, a listener may well have hosts that no authority certifies. */
static void take_host(struct listener_tls_config *tls, const char *host, struct position position,
                      struct diagnostics *diagnostics)
{
    const char *obstacle = find_obstacle(host);
    if (!obstacle)
        tls->acme.names.items[tls->acme.names.count++] = host;
    else if (tls->certificates.count == 0 && !tls->self_signed)
        diagnostics_warning(diagnostics, position, "\"%s\" gets no certificate: it %s", host,
                            obstacle);
}

static void take_hosts(struct listener_tls_config *tls, const struct match_config *match,
                       struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < match->hosts.count; i++)
        take_host(tls, match->hosts.items[i], POSITION_OF(match, hosts), diagnostics);
}

static void follow_routes(struct server_config *config, size_t listener_index,
                          struct decoder *decoder)
{
    struct listener_tls_config *tls = &config->listeners.items[listener_index].tls;
    const struct tcp_config *tcp = &config->listeners.items[listener_index].tcp;
    size_t most = 1 + tcp->names.count;
    for (size_t i = 0; i < config->routes.count; i++)
        most += config->routes.items[i].match.hosts.count;
    tls->acme.names.items = must(arena_array(decoder->arena, most, sizeof(char *)));
    for (size_t i = 0; i < tcp->names.count; i++)
        take_host(tls, tcp->names.items[i].name, tcp->names.items[i].section.position,
                  decoder->diagnostics);
    for (size_t i = 0; !tcp->enabled && i < config->routes.count; i++)
        if (can_serve(&config->routes.items[i], listener_index))
            take_hosts(tls, &config->routes.items[i].match, decoder->diagnostics);
    if (tls->acme.names.count == 0 && decoder->diagnostics->error_count == 0)
        diagnostics_error(decoder->diagnostics, POSITION_OF(tls, acme.follows_routes),
                          "acme: no route of this listener has a match.host to get a certificate "
                          "for, and a wildcard would need DNS-01; add one, or list the names here");
}

/* Also the names that were refused, which are NULL. */
static void drop_repeats(struct acme_names *names)
{
    NAME_MAP(seen);
    size_t kept = 0;
    for (size_t i = 0; i < names->count; i++)
        if (names->items[i] && !name_map_put(&seen, names->items[i], names->items[i]))
            names->items[kept++] = names->items[i];
    names->count = kept;
}

/* systemd's StateDirectory=, or else the XDG base directories. With `user`, the result must not
 * depend on whether weft is still root. */
static const char *default_storage(const struct server_config *config, struct arena *arena)
{
    const char *service = getenv("STATE_DIRECTORY"), *state = getenv("XDG_STATE_HOME"),
               *home = getenv("HOME");
    if (service && *service)
        return must(arena_string(arena, (struct slice){service, strcspn(service, ":")}));
    bool has_state = state && *state == '/';
    if (config->user || geteuid() == 0 || !(has_state || (home && *home == '/')))
        return SYSTEM_STORAGE;
    TEXT(path);
    text_format(&path, has_state ? "%s/weft" : "%s/.local/state/weft", has_state ? state : home);
    return must(arena_string(arena, text_slice(&path)));
}

void acme_config_resolve(struct server_config *config, struct decoder *decoder)
{
    struct acme_config *acme = &config->acme;
    for (size_t i = 0; i < config->listeners.count; i++) {
        struct listener_acme_config *listener = &config->listeners.items[i].tls.acme;
        if (listener->follows_routes)
            follow_routes(config, i, decoder);
        drop_repeats(&listener->names);
        acme->is_used |= listener->names.count > 0;
    }
    if (acme->is_used && !acme->storage)
        acme->storage = default_storage(config, decoder->arena);
    if (!acme->is_used && GIVEN(config, acme) && decoder->diagnostics->error_count == 0)
        diagnostics_warning(decoder->diagnostics, POSITION_OF(config, acme),
                            "acme has no effect, since no listener has tls.acme");
}
