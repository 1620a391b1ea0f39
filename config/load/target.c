#include "config/load/target.h"

#include "base/memory.h"

#include <strings.h>

const char *target_url_as_http(const char *text, struct arena *arena)
{
    if (strncasecmp(text, "ws://", strlen("ws://")) != 0 &&
        strncasecmp(text, "wss://", strlen("wss://")) != 0)
        return text;
    TEXT(url);
    text_format(&url, "http%s", text + strlen("ws"));
    return must(url.failed ? NULL : arena_string(arena, text_slice(&url)));
}

static VALUE_PARSER(parse_url)
{
    return url_parse(slice_of(target_url_as_http(source->text, source->arena)), source->arena, into,
                     source->problem);
}

const struct value_type value_target_url = {"URL", sizeof(struct url), .parse = parse_url};

static void check_tls(struct decoder *decoder, void *settings)
{
    const struct client_tls_config *tls = settings;
    if (tls->key && !GIVEN(tls, cert))
        diagnostics_error(decoder->diagnostics, POSITION_OF(tls, key),
                          "key has no effect without cert");
    if (tls->ca && !tls->verify)
        diagnostics_error(decoder->diagnostics, POSITION_OF(tls, ca),
                          "ca has no effect with verify: false");
}

static const struct key tls_keys[] = {
    VALUE_KEY("ca", &value_path, struct client_tls_config, ca,
              "The authorities to trust, in place of the system's"),
    VALUE_KEY("verify", &value_bool, struct client_tls_config, verify,
              "`false` accepts any certificate", .fallback = "true"),
    VALUE_KEY("cert", &value_path, struct client_tls_config, cert, "A client certificate"),
    VALUE_KEY("key", &value_path, struct client_tls_config, key,
              "Its key, if that is another file"),
    {0},
};

const struct schema client_tls_schema = {sizeof(struct client_tls_config), tls_keys,
                                         .check = check_tls};

static void check_target(struct decoder *decoder, void *settings)
{
    const struct target_config *target = settings;
    if (GIVEN(target, tls) && target->url.authority && target->url.scheme != URL_HTTPS)
        diagnostics_error(decoder->diagnostics, POSITION_OF(target, tls),
                          "tls has no effect on an http:// target");
}

static const struct key target_keys[] = {
    VALUE_KEY("url", &value_target_url, struct target_config, url, "The server", .required = true),
    VALUE_KEY("protocol", VALUE_CHOICE("http1", "h2", "h3"), struct target_config, protocol,
              "By default the workload's"),
    SECTION_KEY("tls", &client_tls_schema, struct target_config, tls,
                "For an https target; it takes nothing from the workload's `tls`"),
    {0},
};

const struct schema target_schema = {
    sizeof(struct target_config), target_keys, .shorthand = true, .check = check_target,
    .name = VALUE_KEY("name", &value_name, struct target_config, name, NULL)};
