#include "config/load/websocket.h"

#include "base/strings/token.h"
#include "config/load/op.h"

enum { NORMAL_CLOSURE = 1000, MOST_PROTOCOLS = 32 };

static VALUE_PARSER(parse_close_code)
{
    unsigned *code = into;
    bool is_wanted = false;
    uint64_t number = 0;
    bool is_valid = slice_to_number(slice_of(source->text), &number)
                        ? (number >= 1000 && number <= 1003) ||
                              (number >= 1007 && number <= 1014) ||
                              (number >= 3000 && number <= 4999)
                        : value_bool.parse(&value_bool, source, &is_wanted) == 0 && is_wanted;
    if (!is_valid)
        return value_refuse(source, "is not true, nor a code that can be sent: those are 1000 to "
                                    "1003, 1007 to 1014 and 3000 to 4999");
    *code = is_wanted ? NORMAL_CLOSURE : (unsigned)number;
    return 0;
}

static VALUE_PARSER(parse_protocol)
{
    if (!is_token(slice_of(source->text)))
        return value_refuse(source, "is not the name of a subprotocol; write several as a list");
    return value_text.parse(&value_text, source, into);
}

static const struct value_type value_close_code = {"`true` or a code", sizeof(unsigned),
                                                   .parse = parse_close_code};
static const struct value_type value_protocol = {"word", sizeof(char *), .parse = parse_protocol};

static void check_send(struct decoder *decoder, void *settings)
{
    const struct websocket_send_config *send = settings;
    int kinds = GIVEN(send, text) + GIVEN(send, json) + GIVEN(send, base64) + GIVEN(send, file);
    if (kinds != 1 && !send->section.faulty)
        diagnostics_error(decoder->diagnostics, send->section.position,
                          "send needs exactly one of text, json, base64 and file");
}

static const struct key send_keys[] = {
    VALUE_KEY("text", &value_text, struct websocket_send_config, text,
              "A text message; a template"),
    SECTION_KEY("json", &json_body_schema, struct websocket_send_config, json,
                "A text message in JSON; its strings are templates"),
    VALUE_KEY("base64", &value_text, struct websocket_send_config, base64,
              "A binary message, in base64; a template"),
    VALUE_KEY("file", &value_path, struct websocket_send_config, file,
              "A file that is sent as one binary message"),
    {0},
};

static const struct schema send_schema = {sizeof(struct websocket_send_config), send_keys,
                                          .shorthand = true, .check = check_send};

#define EXPECT(key, type, help) \
    VALUE_KEY(#key, type, struct websocket_expect_config, message.key, help)

static const struct key expect_keys[] = {
    EXPECT(contains, &value_text, "A part of the message; a template"),
    EXPECT(equals, &value_text, "The whole message; a template"),
    EXPECT(regex, &value_optional_regex, "A pattern to search for in the message"),
    SECTION_KEY("json", &expected_json_schema, struct websocket_expect_config, json,
                "Values that must be in the message, by JSON Pointer", .shape = KEY_NAMED),
    {0},
};

static const struct schema expect_schema = {sizeof(struct websocket_expect_config), expect_keys,
                                            .shorthand = true, .check = expectation_check};

static void check_websocket(struct decoder *decoder, void *settings)
{
    const struct websocket_config *config = settings;
    if (GIVEN(config, connect) || config->section.faulty)
        return;
    if (!GIVEN(config, send) && !GIVEN(config, expect) && !GIVEN(config, close_code))
        diagnostics_error(decoder->diagnostics, config->section.position,
                          "websocket needs at least one of connect, send, expect and close");
    if (GIVEN(config, protocols))
        diagnostics_error(decoder->diagnostics, POSITION_OF(config, protocols),
                          "protocols has no effect without connect");
    if (GIVEN(config, reuses))
        diagnostics_error(decoder->diagnostics, POSITION_OF(config, reuses),
                          "reuse has no effect without connect");
}

#define VALUE(name, type, ...) VALUE_KEY(name, type, struct websocket_config, __VA_ARGS__)
#define SECTION(name, schema, ...) SECTION_KEY(name, schema, struct websocket_config, __VA_ARGS__)

static const struct key websocket_keys[] = {
    VALUE("connect", &value_text, connect, "Open a socket at this path; a template"),
    SECTION("send", &send_schema, send, "Send a message"),
    SECTION("expect", &expect_schema, expect, "Wait for a message that is like this"),
    VALUE("close", &value_close_code, close_code, "Close the socket; `true` sends the code 1000"),
    VALUE("protocols", &value_protocol, protocols, "The subprotocols that `connect` offers",
          .shape = KEY_LIST, .most = MOST_PROTOCOLS),
    VALUE("reuse", &value_bool, reuses, "Leave `connect` out while the socket is open",
          .fallback = "false"),
    VALUE("socket", &value_name, socket, "A name, for a user who has several sockets"),
    {0},
};

const struct schema websocket_schema = {sizeof(struct websocket_config), websocket_keys,
                                        .check = check_websocket};

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* What checks, captures and measures look into. */
struct sources {
    bool head, body;
};

static void add_sources(struct sources *sources, const struct capture_config *items, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        sources->head |= items[i].header != NULL;
        sources->body |= items[i].json || items[i].regex.pattern;
    }
}

static void check_sources(struct decoder *decoder, const struct op_config *op)
{
    const struct verify_config *verify = &op->verify;
    struct sources sources = {verify->statuses.count || verify->headers.count,
                              verify->body.count || verify->json.count};
    add_sources(&sources, op->captures.items, op->captures.count);
    add_sources(&sources, op->measures.items, op->measures.count);
    bool expects = GIVEN(&op->websocket, expect);
    if (expects ? sources.head : sources.body)
        diagnostics_error(decoder->diagnostics, POSITION_OF(op, websocket),
                          expects ? "a message has no status or headers: look at those in an op "
                                    "that has connect and no expect"
                                  : "a handshake has no body: add expect, to look into a message");
}

void websocket_check_op(struct decoder *decoder, struct op_config *op)
{
    const struct websocket_config *config = &op->websocket;
    op_refuse_keys(decoder, op, "websocket",
                   NAMES("path", "method", "body", "body_file", "form", "json", "multipart",
                         "redirects", "compressed", "daemon", "stream", "grpc"));
    if (config->section.faulty)
        return;
    if (!GIVEN(config, connect))
        op_refuse_keys(decoder, op, "a websocket with no connect", NAMES("headers", "target"));
    if (GIVEN(config, connect) || GIVEN(config, expect))
        check_sources(decoder, op);
    else
        op_refuse_keys(decoder, op, "a websocket with no connect or expect",
                       NAMES("verify", "capture", "measure", "poll"));
    if (config->connect)
        op->path = target_url_as_http(config->connect, decoder->arena);
}
