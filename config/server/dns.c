/* The keys under `dns`. */
#include "config/server/server_internal.h"

#include "base/clock.h"

#include <sys/stat.h>
#include <unistd.h>

enum { DNS_PORT = 53 };

static bool is_ip_address(const struct location *location)
{
    return location->kind == HOST_IPV4 || location->kind == HOST_IPV6;
}

static VALUE_PARSER(parse_name_server)
{
    struct location *server = into;
    struct slice text = slice_of(source->text);
    if (location_parse_host(text, server, source->problem) == 0)
        server->port = DNS_PORT;
    else if (!strchr(source->text, ':') || location_parse_listen(text, server, source->problem) < 0)
        server->port = 0;
    if (server->port == 0 || !is_ip_address(server))
        return value_refuse(source, "is not an IP address, with or without a port");
    return 0;
}

static VALUE_PARSER(parse_period)
{
    TRY(value_duration.parse(&value_duration, source, into));
    uint64_t period_ns = *(uint64_t *)into;
    if (period_ns < 10 * MILLISECOND || period_ns > 24 * 3600 * SECOND)
        return value_refuse(source, "is not between 10ms and 24h");
    return 0;
}

static const struct value_type value_name_server = {"address", sizeof(struct location),
                                                    .parse = parse_name_server};
const struct value_type value_period = {"duration", sizeof(uint64_t), .parse = parse_period};

/* The machine may lack the default files. One that the user names must be there. */
static void check_file(struct decoder *decoder, const struct dns_config *dns,
                       const char *const *path)
{
    if (!section_given(&dns->section, path) || dns->section.faulty)
        return;
    struct position position = section_position(&dns->section, path);
    struct stat status;
    if (stat(*path, &status) < 0 || access(*path, R_OK) < 0)
        diagnostics_error(decoder->diagnostics, position, "cannot read %s: %s", *path,
                          error_text(last_error()));
    else if (!S_ISREG(status.st_mode) && strcmp(*path, "/dev/null") != 0)
        diagnostics_error(decoder->diagnostics, position, "%s is not a regular file", *path);
}

static void check_dns(struct decoder *decoder, void *settings)
{
    struct dns_config *dns = settings;
    check_file(decoder, dns, &dns->resolv_conf);
    check_file(decoder, dns, &dns->hosts_file);
    if (dns->min_ttl_ns > dns->max_ttl_ns)
        diagnostics_error(decoder->diagnostics, POSITION_OF(dns, min_ttl_ns),
                          "min_ttl is above max_ttl");
}

static const struct key dns_keys[] = {
    VALUE_KEY("servers", &value_name_server, struct dns_config, servers,
              "Name servers, as `IP` or `IP:PORT`, in place of those in `resolv_conf`; with `[]`, "
              "only the hosts file is used",
              .shape = KEY_LIST),
    VALUE_KEY("resolv_conf", &value_path, struct dns_config, resolv_conf,
              "Gives the name servers, the search domains and `ndots`",
              .fallback = "/etc/resolv.conf"),
    VALUE_KEY("hosts_file", &value_path, struct dns_config, hosts_file,
              "Names that need no name server", .fallback = "/etc/hosts"),
    VALUE_KEY("hosts_ttl", &value_period, struct dns_config, hosts_ttl_ns,
              "How often a name from the hosts file is looked up again", .fallback = "5s"),
    VALUE_KEY("timeout", &value_period, struct dns_config, timeout_ns,
              "The wait for one name server; it doubles with each round", .fallback = "1s"),
    VALUE_KEY("attempts", VALUE_COUNT(1, 5), struct dns_config, attempts,
              "Rounds through the name servers", .fallback = "3"),
    VALUE_KEY("min_ttl", &value_period, struct dns_config, min_ttl_ns,
              "A shorter TTL counts as this", .fallback = "1s"),
    VALUE_KEY("max_ttl", &value_period, struct dns_config, max_ttl_ns,
              "A longer TTL counts as this", .fallback = "1h"),
    {0},
};

const struct schema dns_schema = {sizeof(struct dns_config), dns_keys, .check = check_dns};
