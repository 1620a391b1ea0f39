#include "config/route/resilience.h"

#include "base/clock.h"
#include "config/common/header.h"
#include "config/value/units.h"
#include "config/yaml/schema.h"

static VALUE_PARSER(parse_condition)
{
    static const char *const words[] = {[RETRY_ON_CONNECT] = "connect",
                                        [RETRY_ON_RESET] = "reset",
                                        [RETRY_ON_TIMEOUT] = "timeout",
                                        [RETRY_ON_5XX] = "5xx"};
    uint64_t condition = 0;
    while (condition < COUNT_OF(words) && strcmp(source->text, words[condition]) != 0)
        condition++;
    if (condition == COUNT_OF(words) && (!slice_to_number(slice_of(source->text), &condition) ||
                                         condition < 400 || condition > 599))
        return value_refuse(source,
                            "is not connect, reset, timeout, 5xx or a status from 400 to 599");
    *(unsigned *)into = (unsigned)condition;
    return 0;
}

static const struct value_type value_condition = {"word or status", sizeof(unsigned),
                                                  .parse = parse_condition};

static void check_retries(struct decoder *decoder, void *settings)
{
    static unsigned usual[] = {RETRY_ON_CONNECT, RETRY_ON_RESET, RETRY_ON_TIMEOUT};
    struct retries_config *retries = settings;
    retries->enabled = true;
    if (retries->attempts == 1 && GIVEN(retries, when))
        diagnostics_error(decoder->diagnostics, POSITION_OF(retries, when),
                          "when has no effect with attempts: 1, which counts the first");
    if (!GIVEN(retries, when)) {
        retries->when.items = usual;
        retries->when.count = COUNT_OF(usual);
    }
}

static const struct key retries_keys[] = {
    VALUE_KEY("attempts", VALUE_COUNT(1, 100), struct retries_config, attempts,
              "The most attempts, including the first", .fallback = "3"),
    VALUE_KEY("when", &value_condition, struct retries_config, when,
              "`connect`, `reset`, `timeout`, `5xx` or statuses; by default the first three",
              .shape = KEY_LIST),
    VALUE_KEY("per_try", &value_timeout, struct retries_config, per_try_ns,
              "For each attempt, up to the response's head", .fallback = "none"),
    VALUE_KEY("backoff", &value_duration, struct retries_config, backoff_ns,
              "The mean pause before the first retry; it doubles up to 16 times that",
              .fallback = "25ms"),
    {0},
};

const struct schema retries_schema = {sizeof(struct retries_config), retries_keys,
                                      .shorthand = true, .check = check_retries};

static VALUE_PARSER(parse_hedge)
{
    struct hedge_config *hedge = into;
    struct slice text = slice_of(source->text);
    *hedge = (struct hedge_config){0};
    if (slice_equals(text, SLICE("off")))
        return 0;
    double percent;
    if (slice_starts_with(text, SLICE("p")) &&
        number_parse(slice_after(text, 1), &percent, source->problem) == 0 && percent >= 50 &&
        percent < 100)
        hedge->quantile = percent / 100;
    else if (duration_parse(text, &hedge->delay_ns, source->problem) < 0 || hedge->delay_ns == 0)
        return value_refuse(source,
                            "is not a duration above 0, a percentile from p50 to p99.9, or off");
    return 0;
}

const struct value_type value_hedge = {"duration, percentile or `off`", sizeof(struct hedge_config),
                                       .parse = parse_hedge};

static VALUE_PARSER(parse_concurrency)
{
    const struct value_type *number = VALUE_COUNT(1, 1000000);
    *(uint64_t *)into = strcmp(source->text, "auto") == 0 ? CONCURRENCY_AUTO : 0;
    if (*(uint64_t *)into || strcmp(source->text, "unlimited") == 0 ||
        number->parse(number, source, into) == 0)
        return 0;
    return value_refuse(source, "is not auto, unlimited or a number from 1 to 1M");
}

const struct value_type value_concurrency = {"number, `auto` or `unlimited`", sizeof(uint64_t),
                                             .parse = parse_concurrency};

static VALUE_PARSER(parse_fair)
{
    *(struct text_template *)into = (struct text_template){0};
    if (source->variables.count > 0)
        return text_template_parse(source, slice_of(source->text), into);
    if (strcmp(source->text, "client") == 0)
        return 0;
    return value_refuse(source, "is not client, {header: NAME} or a text with variables");
}

static const struct value_type value_fair = {"`client` or text with variables",
                                             sizeof(struct text_template), .parse = parse_fair,
                                             .takes_variables = true};

static const struct key fair_field_keys[] = {
    VALUE_KEY("header", &value_header_name, struct fair_field, header,
              "The header whose value names the tenant", .required = true),
    {0},
};

static const struct schema fair_field_schema = {sizeof(struct fair_field), .keys = fair_field_keys};

static void check_queue(struct decoder *decoder, void *settings)
{
    struct queue_config *queue = settings;
    struct fair_config *fair = &queue->fair;
    fair->enabled = GIVEN(queue, fair.text) || GIVEN(queue, fair.field);
    if (fair->field.header)
        fair->field.variable = variable_for_key_header(fair->field.header);
    if (fair->enabled && queue->size == 0 && !queue->section.faulty)
        diagnostics_error(decoder->diagnostics, POSITION_OF(queue, size),
                          "fair has no effect with size: 0, since no request waits");
}

static const struct key queue_keys[] = {
    VALUE_KEY("size", VALUE_COUNT(0, 1000000), struct queue_config, size, "How many may wait",
              .fallback = "10000"),
    VALUE_KEY("timeout", &value_timeout, struct queue_config, timeout_ns,
              "The longest wait, where no deadline ends it sooner", .fallback = "30s"),
    VALUE_KEY(
        "fair", &value_fair, struct queue_config, fair.text,
        "Share the slots equally among tenants: clients' addresses, or the values of the text"),
    SECTION_KEY("fair", &fair_field_schema, struct queue_config, fair.field,
                "The same, with tenants named by a header"),
    {0},
};

const struct schema queue_schema = {sizeof(struct queue_config), queue_keys, .shorthand = true,
                                    .check = check_queue};
