#include "config/route/variable.h"

#include "base/memory.h"
#include "base/strings/token.h"
#include "config/value/suggest.h"

#include <strings.h>

/* One that ends in a dot is followed by a name of the user's choice. */
static const char *const spellings[VARIABLE_KIND_COUNT] = {
    [VARIABLE_CLIENT_IP] = "client.ip",
    [VARIABLE_REQUEST_METHOD] = "request.method",
    [VARIABLE_REQUEST_SCHEME] = "request.scheme",
    [VARIABLE_REQUEST_HOST] = "request.host",
    [VARIABLE_REQUEST_AUTHORITY] = "request.authority",
    [VARIABLE_REQUEST_PATH] = "request.path",
    [VARIABLE_REQUEST_QUERY] = "request.query",
    [VARIABLE_REQUEST_TARGET] = "request.target",
    [VARIABLE_REQUEST_PROTOCOL] = "request.protocol",
    [VARIABLE_REQUEST_ID] = "request.id",
    [VARIABLE_TRACE_ID] = "trace.id",
    [VARIABLE_HEADER] = "header.",
    [VARIABLE_COOKIE] = "cookie.",
    [VARIABLE_QUERY] = "query.",
    [VARIABLE_MATCH] = "match.",
    [VARIABLE_AUTH_USER] = "auth.user",
    [VARIABLE_JWT] = "jwt.",
    [VARIABLE_TLS_VERSION] = "tls.version",
    [VARIABLE_TLS_CIPHER] = "tls.cipher",
    [VARIABLE_TLS_SERVER_NAME] = "tls.server_name",
    [VARIABLE_TLS_CLIENT_SUBJECT] = "tls.client_subject",
    [VARIABLE_REQUEST_SIZE] = "request.size",
    [VARIABLE_RESPONSE_STATUS] = "response.status",
    [VARIABLE_RESPONSE_SIZE] = "response.size",
    [VARIABLE_RESPONSE_ERROR] = "response.error",
    [VARIABLE_RESPONSE_CAUSE] = "response.cause",
    [VARIABLE_RESPONSE_CACHE_STATUS] = "response.cache_status",
    [VARIABLE_LISTENER_NAME] = "listener.name",
    [VARIABLE_ROUTE_NAME] = "route.name",
    [VARIABLE_UPSTREAM_NAME] = "upstream.name",
    [VARIABLE_UPSTREAM_SERVER] = "upstream.server",
    [VARIABLE_UPSTREAM_ATTEMPTS] = "upstream.attempts",
    [VARIABLE_UPSTREAM_FAILED_ATTEMPTS] = "upstream.failed_attempts",
    [VARIABLE_TIME_ISO] = "time.iso",
    [VARIABLE_TIME_CLF] = "time.clf",
    [VARIABLE_TIME_UNIX_MS] = "time.unix_ms",
    [VARIABLE_TIME_DURATION_MS] = "time.duration_ms",
    [VARIABLE_TIME_QUEUE_MS] = "time.queue_ms",
    [VARIABLE_TIME_CONNECT_MS] = "time.connect_ms",
    [VARIABLE_TIME_TLS_MS] = "time.tls_ms",
    [VARIABLE_TIME_UPSTREAM_MS] = "time.upstream_ms",
};

static bool takes_name(const char *spelling)
{
    return spelling[strlen(spelling) - 1] == '.';
}

static bool is_host(const char *header)
{
    return strcasecmp(header, "Host") == 0;
}

struct variable variable_for_key_header(const char *name)
{
    return is_host(name) ? (struct variable){VARIABLE_REQUEST_HOST, NULL}
                         : (struct variable){VARIABLE_HEADER, name};
}

static int refuse_unknown(const char *word, const struct value_source *source)
{
    const char *name = strchr(word, '.') + 1;
    struct suggestion suggestion = {.word = word};
    for (enum variable_kind kind = 0; kind < VARIABLE_KIND_COUNT; kind++) {
        struct slice rest = slice_of(takes_name(spellings[kind]) ? name : "");
        const char *whole =
            ARENA_JOIN(source->arena, slice_of(spellings[kind]), rest, SLICE("\0")).data;
        suggestion_offer(&suggestion, must((void *)whole));
    }
    if (suggestion.best)
        return problem_set(source->problem, -EINVAL,
                           "there is no variable ${%.100s}; did you mean ${%.100s}?", word,
                           suggestion.best);
    return problem_set(source->problem, -EINVAL,
                       "there is no variable ${%.100s}; write $${ for a literal ${", word);
}

static int check_name(struct variable *variable, const char *word, struct problem *problem)
{
    const char *name = variable->name;
    bool needs_token = variable->kind == VARIABLE_HEADER || variable->kind == VARIABLE_COOKIE;
    if (strstr(name, ":-"))
        return problem_set(problem, -EINVAL, "${%.100s}: a request variable takes no default",
                           word);
    if (!*name || (needs_token && !is_token(slice_of(name))))
        return problem_set(problem, -EINVAL, "${%.100s} needs a name after the dot, with no spaces",
                           word);
    if (variable->kind == VARIABLE_HEADER && is_host(name))
        *variable = (struct variable){VARIABLE_REQUEST_AUTHORITY, NULL};
    return 0;
}

/* `word` is what stands between the braces. */
static int parse_variable(const char *word, const struct value_source *source,
                          struct variable *variable)
{
    for (enum variable_kind kind = 0; kind < VARIABLE_KIND_COUNT; kind++) {
        const char *spelling = spellings[kind];
        *variable = (struct variable){kind, NULL};
        if (!takes_name(spelling) && strcmp(word, spelling) == 0)
            return 0;
        if (takes_name(spelling) && slice_starts_with(slice_of(word), slice_of(spelling))) {
            variable->name = word + strlen(spelling);
            return check_name(variable, word, source->problem);
        }
    }
    return refuse_unknown(word, source);
}

int text_template_parse_for_log(const struct value_source *source, struct slice text,
                                struct text_template *template)
{
    size_t count = source->variables.count;
    struct template_part *parts =
        count ? must(arena_array(source->arena, count, sizeof *parts)) : NULL;
    for (size_t i = 0; i < count; i++) {
        const char *open = source->text + source->variables.items[i];
        struct slice word = {open + strlen("${"), strcspn(open + strlen("${"), "}")};
        parts[i].text = slice_first(text, (size_t)(open - text.data));
        TRY(parse_variable(must(arena_string(source->arena, word)), source, &parts[i].variable));
        text = slice_after(text, parts[i].text.size + word.size + strlen("${}"));
    }
    *template = (struct text_template){{parts, count}, text};
    return 0;
}

int text_template_parse(const struct value_source *source, struct slice text,
                        struct text_template *template)
{
    TRY(text_template_parse_for_log(source, text, template));
    for (size_t i = 0; i < template->parts.count; i++) {
        enum variable_kind kind = template->parts.items[i].variable.kind;
        if (kind >= VARIABLE_FIRST_FOR_LOG)
            return problem_set(source->problem, -EINVAL,
                               "${%s} works only in the access log's format", spellings[kind]);
    }
    return 0;
}

void text_template_check_groups(const struct text_template *template, const struct regex *regex,
                                struct position position, struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < template->parts.count; i++) {
        const struct variable *variable = &template->parts.items[i].variable;
        if (variable->kind != VARIABLE_MATCH)
            continue;
        if (!regex)
            diagnostics_error(diagnostics, position, "${match.%.100s} needs a regex under match",
                              variable->name);
        else if (regex_group_number(regex, variable->name) < 0)
            diagnostics_error(diagnostics, position, "the route's regex has no group %.100s",
                              variable->name);
    }
}

static VALUE_PARSER(parse_text_template)
{
    return text_template_parse(source, slice_of(source->text), into);
}

const struct value_type value_text_template = {"text with variables", sizeof(struct text_template),
                                               .parse = parse_text_template,
                                               .takes_variables = true};
