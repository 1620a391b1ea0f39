/* An input is a byte that says in what steps the rest arrives; for responses, a byte that picks the
 * question; and what the peer sends. The steps must make no difference. */
#include "tests/fuzz/relay.h"

static void require_same_reading(const struct account *at_once, const struct account *in_steps)
{
    account_require_same(at_once, in_steps);
    REQUIRE(at_once->error == in_steps->error);
}

void fuzz_h1_request(struct slice input)
{
    size_t step = take_byte(&input) + 1;
    WIRE(client, .unread = input);
    WIRE(server, .step = 0);
    ACCOUNT(at_once);
    relay_requests(&client, &server, &at_once);
    check_requests(input, &server, &at_once);

    WIRE(slow_client, .unread = input, .step = step, .hesitates = true);
    ACCOUNT(in_steps);
    relay_requests(&slow_client, &server, &in_steps);
    require_same_reading(&at_once, &in_steps);
}

void fuzz_h1_response(struct slice input)
{
    size_t step = take_byte(&input) + 1;
    enum question question = take_byte(&input) % QUESTION_COUNT;
    WIRE(server, .unread = input);
    WIRE(client, .step = 0);
    ACCOUNT(at_once);
    relay_responses(question, &server, &client, &at_once);
    check_responses(question, input, &client, &at_once);

    WIRE(slow_server, .unread = input, .step = step, .hesitates = true);
    ACCOUNT(in_steps);
    relay_responses(question, &slow_server, &client, &in_steps);
    require_same_reading(&at_once, &in_steps);
}
