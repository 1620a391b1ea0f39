#include "config/server/foreign_variables.h"

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define NAME_LETTERS CAPITALS DIGITS "abcdefghijklmnopqrstuvwxyz_"

struct spelling {
    const char *foreign, *own; /* `own` is NULL if weft has no such value */
};

static const struct spelling variables[] = {
    /* nginx */
    {"$remote_addr", "${client.ip}"},
    {"$binary_remote_addr", "${client.ip}"},
    {"$realip_remote_addr", "${client.ip}"},
    {"$proxy_protocol_addr", "${client.ip}"},
    {"$proxy_add_x_forwarded_for", "${client.ip}, and it sets X-Forwarded-For by itself"},
    {"$remote_user", "${auth.user}"},
    {"$host", "${request.host}"},
    {"$http_host", "${request.authority}"},
    {"$server_name", "${request.host}"},
    {"$scheme", "${request.scheme}"},
    {"$request_method", "${request.method}"},
    {"$request_uri", "${request.target}"},
    {"$uri", "${request.path}"},
    {"$document_uri", "${request.path}"},
    {"$args", "${request.query}"},
    {"$query_string", "${request.query}"},
    {"$request_id", "${request.id}"},
    {"$content_type", "${header.content-type}"},
    {"$ssl_protocol", "${tls.version}"},
    {"$ssl_cipher", "${tls.cipher}"},
    {"$ssl_server_name", "${tls.server_name}"},
    {"$ssl_client_s_dn", "${tls.client_subject}"},
    {"$connection_upgrade", NULL},
    {"$http_connection", NULL}, /* these three frame the message, so no variable has them */
    {"$http_content_length", NULL},
    {"$http_upgrade", NULL},
    {"$document_root", NULL},
    {"$hostname", NULL},
    {"$https", NULL},
    {"$is_args", NULL},
    {"$msec", NULL},
    {"$proxy_host", NULL},
    {"$remote_port", NULL},
    {"$request_time", NULL},
    {"$server_addr", NULL},
    {"$server_port", NULL},
    {"$server_protocol", "${request.protocol}"},
    {"$time_iso8601", NULL},
    {"$time_local", NULL},
    /* Caddy */
    {"{remote}", "${client.ip}"},
    {"{remote_host}", "${client.ip}"},
    {"{client_ip}", "${client.ip}"},
    {"{host}", "${request.host}"},
    {"{hostport}", "${request.authority}"},
    {"{method}", "${request.method}"},
    {"{scheme}", "${request.scheme}"},
    {"{uri}", "${request.target}"},
    {"{path}", "${request.path}"},
    {"{query}", "${request.query}"},
    /* HAProxy, Apache and Envoy */
    {"%[src]", "${client.ip}"},
    {"%[path]", "${request.path}"},
    {"%{REMOTE_ADDR}", "${client.ip}"},
    {"%{HTTP_HOST}", "${request.authority}"},
    {"%{REQUEST_SCHEME}", "${request.scheme}"},
    {"%{REQUEST_URI}", "${request.path}"},
    {"%DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT%", "${client.ip}"},
};

/* nginx's variables that end in a name. */
static const struct spelling families[] = {
    {"$http_", "header"}, {"$cookie_", "cookie"}, {"$arg_", "query"},
    {"$ssl_", NULL},      {"$upstream_", NULL},   {"$sent_http_", NULL},
};

struct context {
    struct diagnostics *diagnostics;
    bool has_regex; /* the route has, so that there can be groups */
    bool is_body;   /* which may well hold a price, a script or a template */
};

/* What could be a variable at the start of `text`, whose first byte is $, { or %. */
static struct slice take_word(const char *text)
{
    size_t size = 1 + (text[0] == '%' && (text[1] == '[' || text[1] == '{'));
    size += strspn(text + size, NAME_LETTERS);
    return (struct slice){text, size + (text[0] != '$' && text[size])};
}

static bool translate_family(struct slice word, const struct spelling *family, struct text *own)
{
    struct slice name = slice_after(word, strlen(family->foreign));
    if (!slice_starts_with(word, slice_of(family->foreign)) || name.size == 0)
        return false;
    if (!family->own)
        return true;
    bool is_header = strcmp(family->own, "header") == 0;
    text_format(own, "${%s.", family->own);
    for (size_t i = 0; i < name.size; i++)
        text_format(own, "%c", is_header && name.data[i] == '_' ? '-' : name.data[i]);
    text_add(own, SLICE("}"));
    return true;
}

/* Whether `word` is a variable elsewhere. `own` stays empty if weft has none for it. */
static bool translate(struct slice word, bool is_inside_word, const struct context *context,
                      struct text *own)
{
    if (word.size < 2 || (context->is_body && word.data[0] != '$'))
        return false;
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (slice_equals(word, slice_of(variables[i].foreign))) {
            text_add(own, slice_of(variables[i].own ?: ""));
            return true;
        }
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (translate_family(word, &families[i], own))
            return true;
    if (word.data[0] != '$')
        return false;

    struct slice name = slice_after(word, 1);
    bool is_group = name.size == 1 && name.data[0] >= '1' && name.data[0] <= '9';
    bool is_environment = name.size > 2 && strchr(CAPITALS, name.data[0]) && !is_inside_word &&
                          strspn(name.data, CAPITALS DIGITS "_") == name.size;
    if (is_group && (context->has_regex || !context->is_body))
        text_format(own, "${match.%c}", name.data[0]);
    else if (is_environment && !context->is_body)
        text_format(own, "${%.*s}", SLICE_FORMAT(name));
    return own->size > 0;
}

static void check_value(const struct node *value, const struct context *context)
{
    for (const char *at = value->written; (at = strpbrk(at, "${%")); at++) {
        char before = at > value->written ? at[-1] : ' ';
        struct slice word = take_word(at);
        TEXT(own);
        if (before == '$' || !translate(word, strchr(NAME_LETTERS, before), context, &own))
            continue;
        diagnostics_warning(context->diagnostics, value->position,
                            "%.*s is plain text here, not a variable%s%s", SLICE_FORMAT(word),
                            own.size ? "; weft's spelling is " : "", own.size ? own.data : "");
    }
}

static bool has_key(const struct entry *entry, const char *key)
{
    return entry->key && strcmp(entry->key->text, key) == 0;
}

static bool matches_by_regex(const struct node *route)
{
    for (const struct entry *entry = route->first; entry; entry = entry->next)
        for (const struct entry *inner = entry->value->first; inner; inner = inner->next)
            if (has_key(entry, "match") && has_key(inner, "regex"))
                return true;
    return false;
}

static void check_node(const struct node *node, struct context context)
{
    if (node->kind == NODE_SCALAR)
        check_value(node, &context);
    context.has_regex |= matches_by_regex(node);
    for (const struct entry *entry = node->first; entry; entry = entry->next) {
        context.is_body = has_key(entry, "body");
        if (!has_key(entry, "regex"))
            check_node(entry->value, context);
    }
}

void foreign_variables_warn(const struct node *root, struct diagnostics *diagnostics)
{
    check_node(root, (struct context){.diagnostics = diagnostics});
}
