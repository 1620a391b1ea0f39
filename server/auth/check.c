#include "server/auth/check.h"

struct auth_filter auth_filter_init(struct route_builder *builder, const char *method,
                                    struct filter hooks)
{
    return (struct auth_filter){
        hooks, ROUTE_METRIC(builder, METRIC_AUTH_CHECKS, builder->config->name, method)};
}

int auth_allow(const struct auth_filter *filter)
{
    metric_count(filter->checks, AUTH_ALLOWED);
    return FILTER_CONTINUE;
}

int auth_deny(const struct auth_filter *filter, struct exchange *exchange, enum failure failure,
              const char *cause)
{
    metric_count(filter->checks, AUTH_DENIED);
    return exchange_fail(exchange, failure, cause);
}

int auth_fail(const struct auth_filter *filter, struct exchange *exchange, int error,
              const char *cause)
{
    metric_count(filter->checks, AUTH_ERROR);
    if (error == -ECANCELED || error == -ETIMEDOUT)
        return error;
    exchange->outcome.retry_after_s = 1;
    return exchange_fail(exchange, FAILURE_AUTH_UNAVAILABLE, cause ?: error_text(error));
}

struct slice auth_credentials(const struct exchange *exchange, struct slice scheme)
{
    const struct http_fields *fields = &exchange->original.fields;
    uint32_t index = 0;
    struct slice value = http_fields_next(fields, SLICE("Authorization"), &index);
    if (!value.data || http_fields_next(fields, SLICE("Authorization"), &index).data ||
        !slice_equals_ignoring_case(slice_split(&value, ' '), scheme))
        return (struct slice){0};
    return value.size > 0 ? slice_trim(value) : SLICE("");
}

int auth_challenge(struct exchange *exchange, struct slice challenge)
{
    return challenge.data ? http_fields_add(&exchange->error_fields, exchange->arena,
                                            SLICE("WWW-Authenticate"), challenge)
                          : -ENOMEM;
}
