/* An input is a query, or the value of a Cookie header, with secrets to keep out of the log. */
#include "server/log/redact.h"
#include "http/query.h"
#include "tests/fuzz/target.h"

void fuzz_redact(struct slice input)
{
    const char *name = "key";
    struct redact_config config = {
        .section.key_positions = &(struct position){0}, .query = {&name, 1}, .cookies = {&name, 1}};
    AT_EXIT(arena_release) struct arena arena = {0};
    struct slice query =
        redact(&config, &(struct variable){VARIABLE_REQUEST_QUERY, NULL}, input, &arena);
    for (struct slice value; (value = http_query_next(&query, slice_of(name))).data;)
        REQUIRE(value.size == 0 || slice_equals(value, SLICE("REDACTED")));

    const struct variable header = {VARIABLE_HEADER, "Cookie"};
    struct slice cookies = redact(&config, &header, input, &arena);
    REQUIRE(slice_equals(redact(&config, &header, cookies, &arena), cookies));
}
