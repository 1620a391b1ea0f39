#include "load/import/curl.h"

#include "base/memory.h"
#include "base/strings/percent.h"
#include "base/strings/span.h"
#include "config/load/op.h"
#include "config/value/name_map.h"
#include "load/import/shell.h"

enum curl_effect {
    /* These take no value. */
    CURL_IGNORED,
    CURL_COMPRESSED,
    CURL_INSECURE,
    CURL_LOCATION,
    CURL_GET,
    CURL_HEAD,
    CURL_GLOBOFF,
    CURL_MULTIPLEXED,

    CURL_IGNORED_VALUE,
    CURL_URL,
    CURL_METHOD,
    CURL_HEADER,
    CURL_NAMED_HEADER,
    CURL_COOKIE,
    CURL_USER,
    CURL_BEARER,
    CURL_DATA,
    CURL_DATA_RAW,
    CURL_DATA_URLENCODE,
    CURL_JSON,
    CURL_FORM,
    CURL_FORM_STRING,
};

static const struct curl_option {
    const char *names;
    enum curl_effect effect;
    const char *header;
} options[] = {
    {"-s --silent -S --show-error -v --verbose -i --include -f --fail --fail-with-body -N "
     "--no-buffer -O --remote-name -# --progress-bar --no-progress-meter --http1.1 --path-as-is "
     "--basic -4 --ipv4 -6 --ipv6",
     .effect = CURL_IGNORED},
    {"-o --output -w --write-out -m --max-time --connect-timeout --retry --max-redirs -D "
     "--dump-header -c --cookie-jar",
     .effect = CURL_IGNORED_VALUE},
    {"--compressed", .effect = CURL_COMPRESSED},
    {"-k --insecure", .effect = CURL_INSECURE},
    {"-L --location", .effect = CURL_LOCATION},
    {"-G --get", .effect = CURL_GET},
    {"-I --head", .effect = CURL_HEAD},
    {"-g --globoff", .effect = CURL_GLOBOFF},
    {"--http2 --http3", .effect = CURL_MULTIPLEXED},
    {"--url", .effect = CURL_URL},
    {"-X --request", .effect = CURL_METHOD},
    {"-H --header", .effect = CURL_HEADER},
    {"-A --user-agent", CURL_NAMED_HEADER, "User-Agent"},
    {"-e --referer", CURL_NAMED_HEADER, "Referer"},
    {"-b --cookie", CURL_COOKIE, "Cookie"},
    {"-u --user", .effect = CURL_USER},
    {"--oauth2-bearer", CURL_BEARER, "Authorization"},
    {"-d --data --data-ascii --data-binary", .effect = CURL_DATA},
    {"--data-raw", .effect = CURL_DATA_RAW},
    {"--data-urlencode", .effect = CURL_DATA_URLENCODE},
    {"--json", .effect = CURL_JSON},
    {"-F --form", .effect = CURL_FORM},
    {"--form-string", .effect = CURL_FORM_STRING},
};

struct curl_command {
    struct recording *recording;
    struct problem *problem;
    struct recorded_request request;
    struct slice url, user;
    struct text data;
    size_t data_count;
    struct name_map part_names;
    bool is_get, is_json, has_no_globs, has_no_type;
};

#define REFUSE(command, ...) problem_set((command)->problem, -EINVAL, __VA_ARGS__)

static void curl_command_release(struct curl_command *command)
{
    text_release(&command->data);
    name_map_release(&command->part_names);
}

static const struct curl_option *find_option(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(options); i++)
        for (struct slice names = slice_of(options[i].names); names.size;)
            if (slice_equals(slice_split(&names, ' '), name))
                return &options[i];
    return NULL;
}

static int add_header(struct curl_command *command, struct slice name, struct slice value)
{
    return request_add_header(command->recording, &command->request, name, value, command->problem);
}

/* "Name;" is a header with no value, and "Name:" takes away one that curl would add. */
static int read_header(struct curl_command *command, struct slice line)
{
    if (slice_starts_with(line, SLICE(":")))
        return 0;
    struct slice value = line, name = slice_split(&value, ':');
    if (name.size == line.size)
        return slice_chop(name, ';').size < name.size
                   ? add_header(command, slice_chop(name, ';'), SLICE(""))
                   : REFUSE(command, "a header is written as 'Name: value'");
    if (slice_trim(value).size)
        return add_header(command, name, value);
    command->has_no_type |= is_among(name, "Content-Type ");
    return 0;
}

static int add_data(struct curl_command *command, enum curl_effect effect, struct slice data)
{
    if (command->data_count++ && effect != CURL_JSON)
        text_add(&command->data, SLICE("&"));
    command->is_json |= effect == CURL_JSON;
    if (effect == CURL_DATA_URLENCODE) {
        size_t name_size = span_until(data, "=");
        if (name_size == data.size && span_until(data, "@") < data.size)
            return REFUSE(command, "--data-urlencode reads a file here: write the value itself");
        if (name_size < data.size) {
            text_add(&command->data, slice_first(data, name_size ? name_size + 1 : 0));
            data = slice_after(data, name_size + 1);
        }
        text_add_percent_encoded(&command->data, data, PERCENT_COMPONENT);
    } else if (effect != CURL_DATA_RAW && slice_starts_with(data, SLICE("@"))) {
        if (data.size == 1 || slice_equals(data, SLICE("@-")) || !is_workload_text(data))
            return REFUSE(command, "a workload needs the name of a file after the @");
        command->request.body_file = data.data + 1;
    } else {
        text_add(&command->data, data);
    }
    return 0;
}

static const char *keep_if_any(struct curl_command *command, struct slice text)
{
    return text.size ? recording_keep(command->recording, text).data : NULL;
}

static int add_part(struct curl_command *command, enum curl_effect effect, struct slice rest)
{
    if (span_until(rest, "=") == rest.size || *rest.data == '=' || !is_workload_text(rest))
        return REFUSE(command, "a part of a form is written as 'name=value' or 'name=@file'");
    struct recorded_part part = {.name = keep_if_any(command, slice_split(&rest, '='))};
    if (name_map_put(&command->part_names, part.name, part.name))
        return REFUSE(command, "a workload cannot have two parts named \"%.60s\"", part.name);
    if (command->request.parts.count == MOST_LISTED)
        return REFUSE(command, "a form has over %d parts", MOST_LISTED);
    part.value.text = effect == CURL_FORM ? slice_split(&rest, ';') : rest;
    if (effect == CURL_FORM && part.value.text.size && strchr("@<", *part.value.text.data))
        part.file = keep_if_any(command, slice_after(part.value.text, 1));
    while (effect == CURL_FORM && rest.size) {
        struct slice value = slice_split(&rest, ';'), key = slice_trim(slice_split(&value, '='));
        if (!is_among(key, "type filename "))
            return REFUSE(command, "only type= and filename= may follow a ; in --form");
        *(is_among(key, "type ") ? &part.type : &part.filename) = keep_if_any(command, value);
    }
    *APPEND(&command->recording->arena, command->request.parts) = part;
    return 0;
}

static int apply_value(struct curl_command *command, const struct curl_option *option,
                       struct slice value)
{
    switch (option->effect) {
    case CURL_URL:
        if (command->url.data)
            return REFUSE(command, "a command has a second URL, or a word that lost its quotes");
        command->url = value;
        return 0;
    case CURL_METHOD:
        command->request.method = value.data;
        return 0;
    case CURL_HEADER:
        return read_header(command, value);
    case CURL_COOKIE:
        if (value.size && span_until(value, "=") == value.size)
            return REFUSE(command, "--cookie names a file: write the cookies as 'name=value'");
        /* fall through */
    case CURL_NAMED_HEADER:
        return value.size ? add_header(command, slice_of(option->header), value) : 0;
    case CURL_BEARER:
        return add_header(command, slice_of(option->header),
                          slice_of(recording_format(command->recording, "Bearer %s", value.data)));
    case CURL_USER:
        command->user = value;
        return 0;
    case CURL_FORM:
    case CURL_FORM_STRING:
        return add_part(command, option->effect, value);
    case CURL_IGNORED_VALUE:
        return 0;
    default:
        return add_data(command, option->effect, value);
    }
}

static void apply_switch(struct curl_command *command, enum curl_effect effect)
{
    struct recorded_request *request = &command->request;
    request->is_compressed |= effect == CURL_COMPRESSED;
    request->is_insecure |= effect == CURL_INSECURE;
    request->follows_redirects |= effect == CURL_LOCATION;
    request->is_multiplexed |= effect == CURL_MULTIPLEXED;
    command->is_get |= effect == CURL_GET;
    command->has_no_globs |= effect == CURL_GLOBOFF;
    if (effect == CURL_HEAD)
        request->method = "HEAD";
}

/* `next` is the word after it, if any. Returns how many further words it took. */
static int read_word(struct curl_command *command, struct slice word, struct slice next)
{
    if (word.size < 2 || *word.data != '-')
        return apply_value(command, find_option(SLICE("--url")), word);
    bool is_long = word.data[1] == '-';
    for (struct slice rest = slice_after(word, 1); rest.size;) {
        const char letter[] = {'-', *rest.data};
        struct slice name = is_long ? slice_first(word, span_until(word, "="))
                                    : (struct slice){letter, sizeof letter};
        rest = is_long ? slice_after(word, name.size + 1) : slice_after(rest, 1);
        const struct curl_option *option = find_option(name);
        if (!option)
            return REFUSE(command, "the option %.*s cannot be imported: take it out",
                          SLICE_FORMAT(slice_first(name, 60)));
        if (option->effect < CURL_IGNORED_VALUE) {
            apply_switch(command, option->effect);
            if (is_long)
                break;
        } else if (is_long ? name.size < word.size : rest.size > 0) {
            return apply_value(command, option, rest);
        } else if (next.data) {
            return apply_value(command, option, next) ?: 1;
        } else {
            return REFUSE(command, "%.*s needs a value", SLICE_FORMAT(name));
        }
    }
    return 0;
}

/* Browsers put a backslash before the brackets and braces that curl would take for a range. */
static void add_url(struct text *into, const struct curl_command *command)
{
    struct slice url = slice_first(command->url, span_until(command->url, "#"));
    for (size_t i = 0; i < url.size; i++) {
        i += !command->has_no_globs && url.data[i] == '\\' && i + 1 < url.size &&
             strchr("[]{}", url.data[i + 1]);
        text_add(into, (struct slice){url.data + i, 1});
    }
    if (command->is_get && command->data.size) {
        text_add(into, span_until(url, "?") < url.size ? SLICE("&") : SLICE("?"));
        text_add(into, text_slice(&command->data));
    }
}

static void imply_header(struct curl_command *command, const char *name, const char *value)
{
    if (!request_header(&command->request, name).data)
        *APPEND(&command->recording->arena, command->request.headers) =
            (struct recorded_header){name, {.text = slice_of(value)}};
}

static int finish_body(struct curl_command *command)
{
    struct recorded_request *request = &command->request;
    if (request->body_file && (command->data_count > 1 || command->is_get))
        return REFUSE(command, "a workload sends a file only as the whole body");
    if (command->data_count && request->parts.count)
        return REFUSE(command, "a command has both --data and --form");
    bool has_data = command->data_count && !command->is_get;
    if (has_data && !request->body_file)
        request->body.text = recording_keep(command->recording, text_slice(&command->data));
    if (has_data && !command->has_no_type)
        imply_header(command, "Content-Type",
                     command->is_json ? "application/json" : "application/x-www-form-urlencoded");
    if (command->is_json)
        imply_header(command, "Accept", "application/json");
    request->method = request->method ?: has_data || request->parts.count ? "POST" : "GET";
    return 0;
}

static int finish(struct curl_command *command)
{
    struct recording *recording = command->recording;
    struct slice scheme = slice_first(command->url, span_until(command->url, ":"));
    if (!command->url.size)
        return REFUSE(command, "the command has no URL");
    if (is_among(scheme, "data blob ws wss chrome-extension moz-extension ")) {
        recording_omit(recording, is_among(scheme, "ws wss ") ? "for a WebSocket or a tunnel"
                                                              : "whose URL is not http or https");
        return 0;
    }
    TEXT(url);
    add_url(&url, command);
    if (command->user.data)
        request_set_user(recording, &command->request, command->user);
    TRY(request_set_url(recording, &command->request, text_slice(&url), command->problem));
    TRY(finish_body(command));
    return recording_add(recording, &command->request, command->problem);
}

/* Leaves the line of a fault in `*line`. */
static int read_command(struct curl_command *command, const struct shell *shell, unsigned *line)
{
    const struct shell_word *word = shell->words.items, *end = word + shell->words.count;
    unsigned first_line = *line = word->line;
    word += shell->words.count > 1 && slice_equals(word->text, SLICE("$"));
    if (!is_among(word->text, "curl curl.exe "))
        return REFUSE(command, "expected a curl command, as \"Copy as cURL\" writes it%s",
                      slice_starts_with(word->text, SLICE("{")) ? "; for a HAR, use import har"
                                                                : "");
    for (word++; word < end; word++) {
        *line = word->line;
        int taken =
            read_word(command, word->text, word + 1 < end ? word[1].text : (struct slice){0});
        TRY(taken);
        word += taken;
    }
    *line = first_line;
    return finish(command);
}

static struct slice with_plain_line_ends(struct recording *recording, struct slice script)
{
    char *start = must(arena_allocate(&recording->arena, script.size + 1)), *end = start;
    for (size_t i = 0; i < script.size; i++)
        if (script.data[i] != '\r')
            *end++ = script.data[i];
        else if (i + 1 == script.size || script.data[i + 1] != '\n')
            *end++ = '\n';
    return (struct slice){start, (size_t)(end - start)};
}

int curl_read(struct recording *recording, struct slice script, struct problem *problem)
{
    struct shell shell = shell_open(with_plain_line_ends(recording, script));
    for (size_t number = 1;; number++) {
        struct problem why;
        AT_EXIT(curl_command_release)
        struct curl_command command = {recording, &why, .request.number = number};
        int result = shell_next(&shell, &recording->arena, &why);
        if (result == 0)
            break;
        unsigned line = shell.line;
        if (result < 0 || read_command(&command, &shell, &line) < 0)
            return problem_set(problem, -EINVAL, "line %u: %s", line, why.text);
    }
    if (shell.lossy_line)
        *APPEND(&recording->arena, recording->remarks) = recording_format(
            recording,
            "Line %u has spaces for characters that the copy for cmd lost: copy for bash",
            shell.lossy_line);
    return 0;
}
