#include "tests/fuzz/relay.h"

#include "base/memory.h"

FILE *relay_cases;

static const char *const questions[QUESTION_COUNT] = {
    "GET / HTTP/1.1\r\nHost: a\r\n\r\n",
    "HEAD / HTTP/1.1\r\nHost: a\r\n\r\n",
    "GET / HTTP/1.0\r\nHost: a\r\nConnection: keep-alive\r\n\r\n",
    "GET / HTTP/1.1\r\nHost: a\r\nTE: trailers\r\n\r\n",
    "GET / HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n",
};

static void add_hex(struct text *lines, struct slice bytes)
{
    char digits[256];
    for (; bytes.size > 0; bytes = slice_after(bytes, sizeof digits / 2)) {
        size_t size = 2 * MIN(bytes.size, sizeof digits / 2);
        for (size_t i = 0; i < size; i++)
            digits[i] = "0123456789abcdef"[(unsigned char)bytes.data[i / 2] >> (~i & 1) * 4 & 15];
        text_add(lines, (struct slice){digits, size});
    }
}

static void add_line(struct text *lines, const char *word, const struct slice *values, size_t count)
{
    text_add(lines, slice_of(word));
    for (size_t i = 0; i < count; i++) {
        text_add(lines, SLICE(" "));
        add_hex(lines, values[i]);
    }
    text_add(lines, SLICE("\n"));
}

#define TELL(lines, word, ...) \
    add_line(lines, word, (struct slice[]){__VA_ARGS__}, COUNT_OF(((struct slice[]){__VA_ARGS__})))

static void tell_fields(struct account *account, const char *word, const struct http_fields *fields)
{
    for (uint32_t i = 0; i < fields->count; i++) {
        const struct http_field *field = &fields->items[i];
        REQUIRE(is_printable(field->name, "") && is_field_value(field->value));
        TELL(&account->lines, word, field->name, field->value);
    }
}

static void tell_head(struct account *account, const struct http_head *head)
{
    char digits[DECIMAL_SIZE];
    if (head->status)
        TELL(&account->lines, "response", slice_from_number(digits, head->status));
    else
        TELL(&account->lines, "request", head->method, head->target, head->authority);
    tell_fields(account, "field", &head->fields);
}

static void tell_end(struct account *account)
{
    text_add(&account->lines, SLICE("end\n"));
    account->whole_size = account->lines.size;
}

void account_release(struct account *account)
{
    text_release(&account->lines);
}

void account_require_same(const struct account *a, const struct account *b)
{
    struct slice first = slice_first(text_slice(&a->lines), a->whole_size);
    struct slice second = slice_first(text_slice(&b->lines), b->whole_size);
    if (!slice_equals(first, second))
        fprintf(stderr, "%.*sagainst\n%.*s", SLICE_FORMAT(first), SLICE_FORMAT(second));
    REQUIRE(slice_equals(first, second));
}

void relay_made_request(const struct http_head *head, struct slice body, struct h1 *to,
                        struct account *account)
{
    tell_head(account, head);
    TELL(&account->lines, "body", body);
    tell_end(account);
    REQUIRE(http_write_head(&to->channel, head) == 0 && http_write_body(&to->channel, body) == 0 &&
            http_write_end(&to->channel, NULL) == 0);
}

static int relay_head(struct http_channel *from, struct http_head *head, struct h1 *to,
                      struct account *account)
{
    int result;
    while ((result = http_read_head(from, head, NEVER)) == -ETIME) {
    }
    TRY(result);
    bool is_interim = head->status && http_status_is_interim(head->status);
    if (!is_interim || to->peer_version != HTTP_1_0) {
        tell_head(account, head);
        if (is_interim)
            tell_end(account);
    }
    TRY(http_write_head(&to->channel, head));
    return is_interim;
}

static int relay_body(struct http_channel *from, struct h1 *to, struct text *body)
{
    struct slice piece;
    for (ssize_t size; (size = http_read_body(from, &piece, NEVER)) != 0;) {
        if (size == -ETIME)
            continue;
        TRY(size);
        text_add(body, piece);
        TRY(http_write_body(&to->channel, piece));
    }
    return http_write_end(&to->channel, &from->trailers);
}

bool relay_message(struct http_channel *from, struct h1 *to, struct account *account)
{
    struct http_head head;
    while ((account->error = relay_head(from, &head, to, account)) > 0) {
    }
    if (account->error < 0)
        return false;

    TEXT(body);
    if (head.status != 101)
        account->error = relay_body(from, to, &body);
    /* A reader that was given a body of the wrong length must say so before the writer has to. */
    REQUIRE(account->error != -EMSGSIZE);
    TELL(&account->lines, "body", text_slice(&body));
    if (account->error == 0 && to->out.framing == H1_CHUNKED)
        tell_fields(account, "trailer", &from->trailers);
    /* HTTP/2 can fail after the last byte of a stated length, which HTTP/1 cannot take back. */
    if (account->error == 0 || to->out.framing == H1_NO_BODY ||
        (to->out.framing == H1_LENGTH && body.size == head.length))
        tell_end(account);
    return account->error == 0;
}

void relay_requests(struct wire *client, struct wire *server, struct account *account)
{
    for (bool goes_on = true; goes_on;) {
        AT_EXIT(arena_release) struct arena arena = {0};
        struct h1 from, to;
        h1_init(&from, H1_SERVER, wire_stream(client), &arena);
        h1_init(&to, H1_CLIENT, wire_stream(server), &arena);
        goes_on = relay_message(&from.channel, &to, account) && !from.closes;
    }
}

void relay_question(enum question question, struct h1 *asker, struct http_channel *server)
{
    struct http_head *head = must(arena_allocate(asker->channel.arena, sizeof *head));
    REQUIRE(buffer_append(&asker->stream->input, slice_of(questions[question])) == 0);
    REQUIRE(http_read_head(&asker->channel, head, NEVER) == 0);
    REQUIRE(http_write_head(server, head) == 0);
}

void relay_hang_up(const struct h1 *asker, struct wire *client)
{
    client->error_at_end = h1_ending(asker) == STREAM_RESET ? -ECONNRESET : 0;
}

void relay_responses(enum question question, struct wire *server, struct wire *client,
                     struct account *account)
{
    for (bool goes_on = true; goes_on;) {
        AT_EXIT(arena_release) struct arena arena = {0};
        struct h1 from, to;
        h1_init(&from, H1_CLIENT, wire_stream(server), &arena);
        h1_init(&to, H1_SERVER, wire_stream(client), &arena);
        relay_question(question, &to, &from.channel);
        goes_on = relay_message(&from.channel, &to, account) && h1_finish(&from) && h1_finish(&to);
        relay_hang_up(&to, client);
    }
}

static void write_case(const char *question, struct slice input, struct wire *output,
                       const struct account *account)
{
    if (!relay_cases)
        return;
    TEXT(line);
    TELL(&line, output->error_at_end ? "reset" : "closed", slice_of(question), input,
         wire_output(output));
    fprintf(relay_cases, "%s%s", account->lines.data ?: "", line.data);
}

/* The fields that weft adds can take a head past the limit. */
static void require_reread(const struct account *account, const struct account *again)
{
    if (again->error != -ERROR_HEAD_TOO_LARGE)
        account_require_same(account, again);
}

void check_requests(struct slice input, struct wire *server, const struct account *account)
{
    WIRE(output, .unread = wire_output(server));
    WIRE(beyond, .step = 0);
    ACCOUNT(again);
    relay_requests(&output, &beyond, &again);
    require_reread(account, &again);
    write_case("", input, server, account);
}

void check_responses(enum question question, struct slice input, struct wire *client,
                     const struct account *account)
{
    WIRE(output, .unread = wire_output(client), .error_at_end = client->error_at_end);
    WIRE(beyond, .step = 0);
    ACCOUNT(again);
    relay_responses(question, &output, &beyond, &again);
    require_reread(account, &again);
    write_case(questions[question], input, client, account);
}

void relay_stream(struct http_channel *channel, void *unused)
{
    (void)unused;
    WIRE(server, .step = 0);
    ACCOUNT(account);
    struct h1 to;
    h1_init(&to, H1_CLIENT, wire_stream(&server), channel->arena);
    bool is_whole = relay_message(channel, &to, &account);
    if (is_whole &&
        http_write_head(channel, &(struct http_head){.status = 200, .has_body = true}) == 0 &&
        http_write_body(channel, wire_output(&server)) == 0)
        IGNORE(http_write_end(channel, &channel->trailers));
    SHIELD(checking);
    check_requests(SLICE(""), &server, &account);
}
