/* What an HTTP/1 head means (RFC 9112), and which heads are refused although llhttp takes them. */
#include "http/h1/h1.h"

#include "http/upgrade.h"

enum { CONNECTION_OPTION_LIMIT = 32, UPGRADE_FIELD_LIMIT = 8 };

/* What the fields that concern only this hop have said. */
struct hop {
    unsigned hosts, codings, upgrade_fields;
    bool chunked_last, close, keep_alive, upgrade;
    struct slice protocols;
    unsigned option_count;
    struct slice options[CONNECTION_OPTION_LIMIT];
};

static int refuse(struct h1 *h1, const char *cause)
{
    return h1_fail(h1, -ERROR_MALFORMED, cause);
}

static int note_connection(struct h1 *h1, struct hop *hop, struct slice list)
{
    while (list.size) {
        struct slice option = slice_trim(slice_split(&list, ','));
        if (slice_equals_ignoring_case(option, SLICE("keep-alive")))
            hop->keep_alive = true;
        else if (slice_equals_ignoring_case(option, SLICE("close")))
            hop->close = true;
        else if (slice_equals_ignoring_case(option, SLICE("upgrade")))
            hop->upgrade = true;
        else if (hop->option_count < CONNECTION_OPTION_LIMIT)
            hop->options[hop->option_count++] = option;
        else
            return refuse(h1, "Too many Connection options");
    }
    return 0;
}

static void note_codings(struct hop *hop, struct slice list)
{
    do {
        hop->codings++;
        hop->chunked_last =
            slice_equals_ignoring_case(slice_trim(slice_split(&list, ',')), SLICE("chunked"));
    } while (list.size);
}

/* An offer may be ignored, and so may the end of an absurdly long one. */
static int note_protocols(struct h1 *h1, struct hop *hop, struct slice list)
{
    if (list.size == 0 || hop->upgrade_fields++ >= UPGRADE_FIELD_LIMIT)
        return 0;
    hop->protocols = hop->protocols.size == 0
                         ? list
                         : ARENA_JOIN(h1->channel.arena, hop->protocols, SLICE(", "), list);
    return hop->protocols.data ? 0 : h1_fail(h1, -ENOMEM, NULL);
}

static int note_field(struct h1 *h1, struct hop *hop, struct http_head *head,
                      const struct http_field *field)
{
    switch (field->known) {
    case HTTP_HOST:
        hop->hosts++;
        head->authority = field->value;
        return 0;
    case HTTP_CONNECTION:
        return note_connection(h1, hop, field->value);
    case HTTP_TRANSFER_ENCODING:
        note_codings(hop, field->value);
        return 0;
    case HTTP_UPGRADE:
        return note_protocols(h1, hop, field->value);
    case HTTP_TE:
        head->accepts_trailers |= http_list_has(field->value, SLICE("trailers"));
        return 0;
    case HTTP_CONTENT_LENGTH:
        if (head->has_length || !slice_to_number(field->value, &head->length) ||
            head->length > INT64_MAX)
            return refuse(h1, "Invalid Content-Length");
        head->has_length = true;
        return 0;
    default:
        return 0;
    }
}

static bool is_offer(const struct h1 *h1, const struct hop *hop)
{
    return h1->role == H1_SERVER && hop->upgrade && hop->protocols.size > 0 &&
           h1->in.parser.http_minor > 0;
}

static int take_hop_fields(struct h1 *h1, struct hop *hop, struct http_head *head)
{
    for (uint32_t i = 0; i < head->fields.count; i++)
        TRY(note_field(h1, hop, head, &head->fields.items[i]));
    http_fields_remove(&head->fields, HTTP_CODEC_NAMES);
    for (unsigned i = 0; i < hop->option_count; i++)
        if (!is_offer(h1, hop) ||
            !slice_equals_ignoring_case(hop->options[i], SLICE(UPGRADE_H2C_SETTINGS)))
            http_fields_remove_named(&head->fields, hop->options[i]);
    return 0;
}

/* `protocol` points into the head's own copy, which ends in a NUL. llhttp also takes RTSP and
 * ICE. */
static int check_version(struct h1 *h1, struct http_head *head, const char *protocol)
{
    while (*protocol == ' ' || *protocol == '\r' || *protocol == '\n')
        protocol++;
    if (strncmp(protocol, "HTTP/", strlen("HTTP/")) != 0)
        return refuse(h1, "The first line has no HTTP version");
    if (h1->in.parser.http_major != 1)
        return h1_fail(h1, -ERROR_HTTP_VERSION, NULL);
    h1->peer_version = head->version = h1->in.parser.http_minor == 0 ? HTTP_1_0 : HTTP_1_1;
    return 0;
}

static int choose_framing(struct h1 *h1, const struct hop *hop, const struct http_head *head)
{
    if (hop->codings == 0) {
        h1->in.remaining = head->has_length ? head->length : UINT64_MAX;
        if (head->has_length)
            h1->in.framing = head->length > 0 ? H1_LENGTH : H1_NO_BODY;
        else if (h1->role == H1_CLIENT)
            h1->in.framing = H1_UNTIL_CLOSE;
        return 0;
    }
    if (head->has_length || head->version == HTTP_1_0)
        return refuse(h1, "Transfer-Encoding is not allowed with Content-Length, or in HTTP/1.0");
    if (!hop->chunked_last || !(h1->in.parser.flags & F_CHUNKED))
        return refuse(h1, "Transfer-Encoding does not end in chunked");
    if (hop->codings > 1)
        return h1_fail(h1, -ERROR_TRANSFER_CODING, "Only chunked is supported");
    h1->in.framing = H1_CHUNKED;
    return 0;
}

/* RFC 9112 3.2.2: the target's own authority wins over Host. */
static int split_absolute_target(struct h1 *h1, struct http_head *head)
{
    struct slice rest = head->target, scheme = slice_split(&rest, ':');
    bool is_http = slice_equals_ignoring_case(scheme, SLICE("http")) ||
                   slice_equals_ignoring_case(scheme, SLICE("https"));
    if (!is_http || !slice_starts_with(rest, SLICE("//")))
        return refuse(h1, "The target is neither a path nor an http URL");
    rest = slice_after(rest, 2);
    head->authority = slice_first(rest, strcspn(rest.data, "/? "));
    if (!http_authority_is_valid(head->authority))
        return refuse(h1, "The target's host is invalid");

    head->target = slice_after(rest, head->authority.size);
    if (head->target.size == 0 && slice_equals(head->method, SLICE("OPTIONS")))
        head->target = SLICE("*");
    else if (!slice_starts_with(head->target, SLICE("/")))
        head->target = ARENA_JOIN(h1->channel.arena, SLICE("/"), head->target);
    return head->target.data ? 0 : h1_fail(h1, -ENOMEM, NULL);
}

static int check_target(struct h1 *h1, struct http_head *head)
{
    if (memchr(head->target.data, '#', head->target.size))
        return refuse(h1, "The target has a fragment");
    if (head->target.data[0] == '/')
        return 0;
    if (slice_equals(head->method, SLICE("OPTIONS")) && slice_equals(head->target, SLICE("*")))
        return 0;
    return split_absolute_target(h1, head);
}

static int interpret_request(struct h1 *h1, const struct hop *hop, struct http_head *head)
{
    h1->answers_head = slice_equals(head->method, SLICE("HEAD"));
    TRY(check_version(h1, head, head->target.data + head->target.size));
    if (slice_equals(head->method, SLICE("CONNECT")))
        return h1_fail(h1, -ENOTSUP, "CONNECT is for forward proxies");
    if (hop->hosts > 1 || (hop->hosts == 0 && head->version == HTTP_1_1))
        return refuse(h1, "The request must have exactly one Host field");
    if (head->authority.size > 0 && !http_authority_is_valid(head->authority))
        return refuse(h1, "The Host field is invalid");
    TRY(check_target(h1, head));
    TRY(choose_framing(h1, hop, head));

    if (head->version == HTTP_1_0)
        http_fields_remove(&head->fields, HTTP_BIT(HTTP_EXPECT));
    if (is_offer(h1, hop)) {
        head->protocols = hop->protocols;
        /* Any other protocol takes a route that allows it. */
        head->upgrades = http_list_has(hop->protocols, SLICE("websocket")) &&
                         h1->in.framing == H1_NO_BODY && slice_equals(head->method, SLICE("GET"));
    }
    h1->asked_trailers = head->accepts_trailers;
    h1->awaits_continue = h1->in.framing != H1_NO_BODY && http_expects_continue(head);
    return 0;
}

static bool was_offered(const struct h1 *h1, struct slice protocol)
{
    for (struct slice rest = h1->offered; rest.size > 0;)
        if (upgrade_covers(slice_trim(slice_split(&rest, ',')), protocol))
            return true;
    return false;
}

/* A 101 may name several layers. The first is the one that the bytes on the wire are in. */
static int accept_switch(struct h1 *h1, const struct hop *hop, struct http_head *head)
{
    struct slice rest = hop->protocols, lowest = slice_trim(slice_split(&rest, ','));
    if (!was_offered(h1, lowest))
        return refuse(h1, "That upgrade was not asked for");
    if (!h1->channel.write_ended)
        return refuse(h1, "The upgrade came before the end of the request");
    head->upgrades = true;
    head->protocols =
        upgrade_covers(SLICE("websocket"), lowest) ? SLICE("websocket") : hop->protocols;
    return 0;
}

static int interpret_response(struct h1 *h1, const struct hop *hop, struct http_head *head)
{
    head->status = h1->in.parser.status_code;
    TRY(check_version(h1, head, h1->in.base));
    if (head->status < 100 || head->status > 599)
        return refuse(h1, "The status is not between 100 and 599");
    if (head->status == 101)
        TRY(accept_switch(h1, hop, head));
    if (head->status == 426)
        head->protocols = hop->protocols;
    /* llhttp lets control characters into the reason, which is only for show. */
    for (size_t i = 0; i < head->reason.size; i++)
        if ((unsigned char)head->reason.data[i] < ' ' || head->reason.data[i] == 0x7f)
            head->reason.size = 0;
    if (h1->answers_head || !http_status_allows_body(head->status))
        return 0;
    return choose_framing(h1, hop, head);
}

int h1_interpret(struct h1 *h1, struct http_head *head)
{
    struct hop hop;
    memset(&hop, 0, offsetof(struct hop, options));
    TRY(take_hop_fields(h1, &hop, head));
    TRY(h1->role == H1_SERVER ? interpret_request(h1, &hop, head)
                              : interpret_response(h1, &hop, head));
    if (h1->role == H1_CLIENT && http_status_is_interim(head->status))
        return 0;

    head->has_body = h1->in.framing != H1_NO_BODY;
    head->closes = hop.close || (head->version == HTTP_1_0 && !hop.keep_alive) ||
                   h1->in.framing == H1_UNTIL_CLOSE;
    h1->closes |= head->closes;
    h1->channel.read_ended = !head->has_body;
    if (head->status == 101)
        h1_become_tunnel(h1);
    return 0;
}
