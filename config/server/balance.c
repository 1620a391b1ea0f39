#include "config/server/balance.h"

#include "config/common/header.h"
#include "config/server/dns.h"
#include "config/value/units.h"
#include "config/yaml/schema.h"

static VALUE_PARSER(parse_cookie_name)
{
    if (!*source->text || strpbrk(source->text, "=;, \t"))
        return value_refuse(source, "is not a cookie's name");
    return value_name.parse(&value_name, source, into);
}

static const struct value_type value_cookie_name = {"text", sizeof(char *),
                                                    .parse = parse_cookie_name};

static void check_hash_field(struct decoder *decoder, void *settings)
{
    struct hash_field *field = settings;
    if (GIVEN(field, header) == GIVEN(field, cookie) && !field->section.faulty)
        diagnostics_error(decoder->diagnostics, field->section.position,
                          "hash needs either header or cookie");
}

static const struct key hash_field_keys[] = {
    VALUE_KEY("header", &value_header_name, struct hash_field, header,
              "The header whose value is the key"),
    VALUE_KEY("cookie", &value_cookie_name, struct hash_field, cookie,
              "The cookie whose value is the key"),
    {0},
};

static const struct schema hash_field_schema = {sizeof(struct hash_field), hash_field_keys,
                                                .check = check_hash_field};

static void check_hash(struct decoder *decoder, void *settings)
{
    struct hash_config *hash = settings;
    hash->enabled = true;
    if (hash->field.header)
        hash->variable = variable_for_key_header(hash->field.header);
    else if (hash->field.cookie)
        hash->variable = (struct variable){VARIABLE_COOKIE, hash->field.cookie};
    else
        hash->variable.kind =
            hash->source.kind == HASH_PATH ? VARIABLE_REQUEST_PATH : VARIABLE_CLIENT_IP;
    if (!GIVEN(hash, field) && !GIVEN(hash, source) && !hash->section.faulty)
        diagnostics_error(decoder->diagnostics, hash->section.position,
                          "the key \"hash\" is missing");
}

static VALUE_PARSER(parse_hash_source)
{
    struct hash_source *hash = into;
    *hash = (struct hash_source){.kind = HASH_TEXT};
    if (source->variables.count > 0)
        return text_template_parse(source, slice_of(source->text), &hash->text);
    const struct value_type *word = VALUE_CHOICE("client", "path");
    return word->parse(word, source, &hash->kind);
}

static const struct value_type value_hash_source = {
    "`client`, `path` or text with variables", sizeof(struct hash_source),
    .parse = parse_hash_source, .takes_variables = true};

static const struct key hash_keys[] = {
    VALUE_KEY("hash", &value_hash_source, struct hash_config, source,
              "The key is the client's address, the path without its query, or the text"),
    SECTION_KEY("hash", &hash_field_schema, struct hash_config, field,
                "The key is a header or a cookie"),
    {0},
};

const struct schema hash_schema = {sizeof(struct hash_config), hash_keys, .check = check_hash};

static void check_health(struct decoder *decoder, void *settings)
{
    static struct status_range usual = {200, 299};
    struct health_config *health = settings;
    health->enabled = true;
    if (!GIVEN(health, path) && GIVEN(health, host))
        diagnostics_error(decoder->diagnostics, POSITION_OF(health, host),
                          "host has no effect without path");
    if (!GIVEN(health, statuses)) {
        health->statuses.items = &usual;
        health->statuses.count = 1;
    } else if (!GIVEN(health, path) || health->statuses.count == 0) {
        diagnostics_error(decoder->diagnostics, POSITION_OF(health, statuses), "status %s",
                          GIVEN(health, path) ? "cannot be empty" : "has no effect without path");
    }
}

static const struct key health_keys[] = {
    VALUE_KEY("path", &value_target, struct health_config, path,
              "What to GET; without it, a check only connects"),
    VALUE_KEY("host", &value_authority, struct health_config, host,
              "The check's Host; by default the server as it is written"),
    VALUE_KEY("status", &value_final_statuses, struct health_config, statuses,
              "The answers that pass; by default `2xx`", .shape = KEY_LIST),
    VALUE_KEY("interval", &value_period, struct health_config, interval_ns,
              "From one check of a server to the next", .fallback = "2s"),
    VALUE_KEY("timeout", &value_period, struct health_config, timeout_ns,
              "For one check, up to the response's head", .fallback = "2s"),
    VALUE_KEY("unhealthy", VALUE_COUNT(1, 100), struct health_config, unhealthy,
              "Failed checks in a row that take a server out", .fallback = "2"),
    VALUE_KEY("healthy", VALUE_COUNT(1, 100), struct health_config, healthy,
              "Passed checks in a row that bring a server back", .fallback = "2"),
    VALUE_KEY("initial", VALUE_CHOICE("healthy", "unhealthy"), struct health_config, initial,
              "What a new server is until its first check has ended", .fallback = "healthy"),
    {0},
};

const struct schema health_schema = {sizeof(struct health_config), health_keys,
                                     .check = check_health};

static void check_ejection(struct decoder *decoder, void *settings)
{
    struct ejection_config *ejection = settings;
    if (!GIVEN(ejection, max_duration_ns))
        ejection->max_duration_ns = MAX(ejection->max_duration_ns, ejection->duration_ns);
    else if (ejection->max_duration_ns < ejection->duration_ns && !ejection->section.faulty)
        diagnostics_error(decoder->diagnostics, POSITION_OF(ejection, max_duration_ns),
                          "max_duration is less than duration, which is %s",
                          duration_format(ejection->duration_ns).text);
}

static const struct key ejection_keys[] = {
    VALUE_KEY("failures", VALUE_COUNT(1, EJECTION_FAILURES_LIMIT), struct ejection_config, failures,
              "Failed attempts in a row that eject a server", .fallback = "5"),
    VALUE_KEY("duration", &value_period, struct ejection_config, duration_ns,
              "The length of the first ejection; each repeat doubles it", .fallback = "1s"),
    VALUE_KEY("max_duration", &value_period, struct ejection_config, max_duration_ns,
              "The longest ejection", .fallback = "30s"),
    {0},
};

const struct schema ejection_schema = {sizeof(struct ejection_config), ejection_keys,
                                       .check = check_ejection};
