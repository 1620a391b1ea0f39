/* An input is a byte that says in what steps the rest arrives; for responses, a byte that picks the
 * question; and what the peer sends. The steps must make no difference. */
#include "tests/fuzz/relay.h"

static void require_same_reading(const struct account *at_once, const struct account *in_steps)
{
    account_require_same(at_once, in_steps);
    REQUIRE(at_once->error == in_steps->error);
}

/* Lists the requests that a server finds if it answers each with that status before it reads the
 * body, or with 0, if it reads each body whole. */
static void list_requests(struct slice input, size_t step, unsigned status, struct text *list)
{
    WIRE(client, .unread = input, .step = step);
    for (bool goes_on = true; goes_on;) {
        AT_EXIT(arena_release) struct arena arena = {0};
        struct h1 h1;
        struct http_head head;
        struct slice piece;
        h1_init(&h1, H1_SERVER, wire_stream(&client), &arena);
        if (http_read_head(&h1.channel, &head, NEVER) < 0)
            return;
        text_format(list, "%.*s %.*s\n", SLICE_FORMAT(head.method), SLICE_FORMAT(head.target));
        while (status == 0 && http_read_body(&h1.channel, &piece, NEVER) > 0) {
        }
        REQUIRE(http_write_head(&h1.channel, &(struct http_head){.status = status ?: 200}) == 0);
        goes_on = h1_finish(&h1);
    }
}

/* A body that nobody read must never be taken for a request. */
static void check_early_answers(struct slice input, size_t step)
{
    TEXT(all);
    TEXT(early);
    list_requests(input, 0, 0, &all);
    list_requests(input, step, step % 2 ? 200 : 403, &early);
    REQUIRE(slice_starts_with(text_slice(&all), text_slice(&early)));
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
    check_early_answers(input, step);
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
