#include "config/route/rate_limit.h"

#include "base/clock.h"
#include "config/common/header.h"
#include "config/value/units.h"
#include "config/yaml/schema.h"

#include <math.h>

#define HOUR (3600 * SECOND)
#define YEAR (HOUR * 24 * 365)

/* 0 for a unit that is not known. */
static uint64_t period_of(const char *unit)
{
    if (!*unit || strcmp(unit, "/s") == 0)
        return SECOND;
    if (strcmp(unit, "/m") == 0)
        return 60 * SECOND;
    return strcmp(unit, "/h") == 0 ? HOUR : 0;
}

static VALUE_PARSER(parse_rate)
{
    struct slice number = {source->text, strcspn(source->text, "/")};
    double period_ns = (double)period_of(source->text + number.size), count;
    if (period_ns == 0 || number_parse(number, &count, source->problem) < 0)
        return value_refuse(source, "is not a rate such as 100/s, 30/m or 1k/h");
    if (count == 0)
        return value_refuse(source, "must be above 0; for no limit, leave rate_limit out");
    double interval_ns = period_ns / count;
    if (interval_ns < 1 || interval_ns > (double)YEAR)
        return value_refuse(source, "is not between one a year and 1G/s");
    *(struct rate *)into = (struct rate){(uint64_t)round(interval_ns), (uint64_t)ceil(count)};
    return 0;
}

static const struct value_type value_rate = {"rate", sizeof(struct rate), .parse = parse_rate};

static VALUE_PARSER(parse_subject)
{
    struct rate_key *key = into;
    *key = (struct rate_key){0};
    if (source->variables.count > 0)
        return text_template_parse(source, slice_of(source->text), &key->text);
    const struct value_type *word = VALUE_CHOICE("client", "route");
    if (word->parse(word, source, &key->subject) < 0)
        return value_refuse(source, "is not client, route, a text with variables or a map such as "
                                    "{header: X-Api-Key}");
    return 0;
}

static const struct value_type value_subject = {"`client`, `route` or text with variables",
                                                sizeof(struct rate_key), .parse = parse_subject,
                                                .takes_variables = true};

static const struct key header_keys[] = {
    VALUE_KEY("header", &value_header_name, struct rate_header_config, name,
              "A request without this header counts by its client address", .required = true),
    {0},
};

static const struct schema by_header_schema = {sizeof(struct rate_header_config),
                                               .keys = header_keys};

static void check_rate_limit(struct decoder *decoder, void *settings)
{
    struct rate_limit_config *limit = settings;
    if (limit->section.faulty)
        return;
    if (limit->header.name)
        limit->key = variable_for_key_header(limit->header.name);
    if (!GIVEN(limit, burst))
        limit->burst = limit->rate.per_period;
    if (limit->burst > 100 * YEAR / limit->rate.interval_ns)
        diagnostics_error(decoder->diagnostics, POSITION_OF(limit, burst),
                          "burst would take over a century to refill at this rate");
}

static const struct key rate_limit_keys[] = {
    VALUE_KEY("rate", &value_rate, struct rate_limit_config, rate,
              "As in `100/s`, `30/m` or `1k/h`; a bare number is for a second", .required = true),
    VALUE_KEY("burst", VALUE_COUNT(1, 1000000000), struct rate_limit_config, burst,
              "How many may come at once; by default the number in `rate`"),
    VALUE_KEY("by", &value_subject, struct rate_limit_config, by,
              "A bucket for each client address, one for the whole route, or one for each value of "
              "the text",
              .fallback = "client"),
    SECTION_KEY("by", &by_header_schema, struct rate_limit_config, header,
                "Or a bucket for each value of a header"),
    {0},
};

const struct schema rate_limit_schema = {sizeof(struct rate_limit_config), rate_limit_keys,
                                         .shorthand = true, .check = check_rate_limit};
