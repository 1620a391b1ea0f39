#include "server/explain/sample_request.h"

#include "base/memory.h"
#include "base/strings/token.h"
#include "config/common/header.h"

/* As a codec would: what frames the message is not among the fields. */
static int add_header(struct http_head *head, const char *line, struct arena *arena,
                      struct problem *problem)
{
    const char *colon = strchr(line, ':'), *text;
    struct slice name = {line, colon ? (size_t)(colon - line) : 0};
    if (!colon || !is_token(name))
        return problem_set(problem, -EINVAL, "--header: \"%.200s\" is not NAME: VALUE", line);
    struct value_source source = {.text = colon + 1, .arena = arena, .problem = problem};
    TRY(value_header_value.parse(&value_header_value, &source, &text));

    struct http_field field = http_field_of(name, slice_of(text));
    if (!(HTTP_BIT(field.known) & HTTP_CODEC_NAMES))
        return http_fields_append(&head->fields, arena, field);
    if (field.known == HTTP_HOST) {
        if (!http_authority_is_valid(field.value))
            return problem_set(problem, -EINVAL, "--header: \"%.200s\" is not a host", text);
        head->authority = field.value;
    } else if (field.known == HTTP_CONTENT_LENGTH) {
        uint64_t length;
        if (!slice_to_number(field.value, &length))
            return problem_set(problem, -EINVAL, "--header: \"%.200s\" is not a length", text);
        http_head_set_length(head, length);
    } else if (field.known == HTTP_UPGRADE) {
        head->protocols = field.value;
        head->upgrades = true;
    }
    return 0;
}

/* The first of those that fit best: by the scheme, and then by the port. */
static size_t guess_listener(const struct server_config *config, const struct url *url)
{
    size_t best = 0;
    int best_fit = -1;
    for (size_t i = 0; i < config->listeners.count; i++) {
        const struct listener_config *listener = &config->listeners.items[i];
        int fit = 2 * (listener->tls.enabled == (url->scheme == URL_HTTPS)) +
                  (listener->address.port == url->location.port);
        if (listener->tcp.enabled && listener->address.port != url->location.port)
            continue;
        if (fit > best_fit) {
            best = i;
            best_fit = fit;
        }
    }
    return best;
}

static int find_listener(const struct server_config *config, const char *name, size_t *index,
                         struct problem *problem)
{
    for (*index = 0; *index < config->listeners.count; ++*index)
        if (strcmp(config->listeners.items[*index].name, name) == 0)
            return 0;
    return problem_set(problem, -EINVAL, "--listener: there is no listener \"%.200s\"", name);
}

/* "METHOD URL", where the method and the URL's origin may be left out. */
static int parse_line(struct http_head *head, const char *line, struct url *url,
                      struct arena *arena, struct problem *problem)
{
    struct slice whole = slice_trim(slice_of(line)), rest = whole;
    head->method = slice_split(&rest, ' ');
    if (rest.size == 0 || !is_token(head->method)) {
        head->method = SLICE("GET");
        rest = whole;
    }
    rest = slice_trim(rest);
    if (slice_starts_with(rest, SLICE("/")))
        rest = slice_of(
            must((void *)ARENA_JOIN(arena, SLICE("http://localhost"), rest, SLICE("\0")).data));
    struct problem cause;
    if (!memmem(rest.data, rest.size, "://", strlen("://")))
        return problem_set(problem, -EINVAL,
                           "--explain: \"%.200s\" is not a request, as in 'GET https://host/path'",
                           line);
    if (url_parse(rest, arena, url, &cause) < 0)
        return problem_set(problem, -EINVAL, "--explain: %.300s", cause.text);
    head->authority = slice_of(url->authority);
    head->target = slice_of(url->target);
    return 0;
}

int sample_request_parse(struct sample_request *request, const struct check_options *options,
                         const struct server_config *config, struct arena *arena,
                         struct problem *problem)
{
    *request = (struct sample_request){0};
    struct url url = {0};
    TRY(parse_line(&request->head, options->request, &url, arena, problem));
    request->secure = url.scheme == URL_HTTPS;
    for (size_t i = 0; i < options->headers.count; i++)
        TRY(add_header(&request->head, options->headers.items[i], arena, problem));
    if (strcmp(options->client, "unix") != 0 &&
        !ip_parse(slice_of(options->client), &request->peer))
        return problem_set(problem, -EINVAL, "--client: \"%.200s\" is not an IP address or unix",
                           options->client);
    if (options->listener)
        TRY(find_listener(config, options->listener, &request->listener_index, problem));
    else
        request->listener_index = guess_listener(config, &url);
    const struct listener_config *listener = &config->listeners.items[request->listener_index];
    if (listener->tcp.enabled)
        return problem_set(problem, -EINVAL,
                           "--explain: the listener %.200s relays TCP, and reads no requests",
                           listener->name);
    return 0;
}
