#include "load/import/steps.h"

#include "base/memory.h"
#include "base/strings/span.h"
#include "config/load/op.h"
#include "config/load/target.h"
#include "load/import/names.h"

#include <ctype.h>
#include <libpsl.h>
#include <stdlib.h>
#include <strings.h>

enum {
    MOST_REQUESTS = 4000,    /* which leaves a workload room for some groups */
    SHORTEST_PAUSE_MS = 250, /* less is taken for the browser's own work */
    LONGEST_PAUSE_MS = 3600 * 1000,
    SEGMENTS_IN_NAME = 3,
};

static int compare_starts(const void *left, const void *right)
{
    const struct recorded_request *a = left, *b = right;
    if (a->start_ms != b->start_ms)
        return a->start_ms < b->start_ms ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

/* The browser's own word, where it gave one, is better than a guess. */
static enum resource_kind kind_of(const struct recorded_request *request)
{
    struct slice purpose = request_header(request, "Sec-Fetch-Dest");
    struct slice path = slice_first(request->path.text, span_until(request->path.text, "?"));
    const char *dot = memrchr(path.data, '.', path.size);
    struct slice extension = slice_after(path, dot ? (size_t)(dot + 1 - path.data) : path.size);
    if (is_among(purpose, "document "))
        return RESOURCE_PAGE;
    if (strcmp(request->method, "GET") != 0)
        return request->kind == RESOURCE_PAGE ? RESOURCE_PAGE : RESOURCE_OTHER;
    if (is_among(purpose, "style script image font audio video track manifest ") ||
        (!purpose.size && request->kind == RESOURCE_OTHER &&
         is_among(extension, "css js mjs png jpg jpeg gif svg webp avif ico woff woff2 ttf ")))
        return RESOURCE_ASSET;
    return purpose.size ? RESOURCE_OTHER : request->kind;
}

/* The domain that its owner registered, such as example.co.uk; or else the host itself. */
static const char *site_of(const struct location *location)
{
    if (location->kind != HOST_NAME)
        return location->host;
    return psl_registrable_domain(psl_builtin(), location->host) ?: location->host;
}

static bool is_within(const char *host, const char *domain)
{
    size_t size = strlen(host), start = size - MIN(size, strlen(domain));
    return strcasecmp(host + start, domain) == 0 && (start == 0 || host[start - 1] == '.');
}

static bool is_wanted(const struct location *location, const char *site, struct host_list included)
{
    for (size_t i = 0; i < included.count; i++)
        if (is_within(location->host, included.items[i]))
            return true;
    return strcmp(site_of(location), site) == 0;
}

/* The first page shows whose recording it is; without pages, the first request does. */
static struct recorded_request first_of_site(const struct recording *recording)
{
    const struct recorded_request *first = NULL;
    for (size_t i = 0; i < recording->requests.count; i++) {
        const struct recorded_request *request = &recording->requests.items[i];
        if (request->has_failed)
            continue;
        if (request->kind == RESOURCE_PAGE)
            return *request;
        first = first ?: request;
    }
    return *(first ?: recording->requests.items);
}

/* NULL if there are too many. */
static struct recorded_target *target_of(struct recording *recording, const struct url *url,
                                         struct names *names)
{
    const char *origin = recording_format(
        recording, "%s://%s", url->scheme == URL_HTTPS ? "https" : "http", url->authority);
    for (size_t i = 0; i < recording->targets.count; i++)
        if (strcmp(recording->targets.items[i].url, origin) == 0)
            return &recording->targets.items[i];
    if (recording->targets.count > MOST_TARGETS)
        return NULL;
    const char *host = url->location.host;
    struct slice label = url->location.kind == HOST_NAME ? (struct slice){host, strcspn(host, ".")}
                                                         : SLICE("server");
    struct recorded_target *target = &recording->targets.items[recording->targets.count++];
    *target = (struct recorded_target){.url = origin};
    if (target > recording->targets.items)
        target->name = names_make(names, label, "server");
    return target;
}

static const char *assign_target(struct recording *recording, struct recorded_request *request,
                                 struct names *names)
{
    struct recorded_target *target = target_of(recording, &request->url, names);
    if (!target)
        return "to more servers than a workload can have";
    target->is_multiplexed |= request->is_multiplexed && request->url.scheme == URL_HTTPS;
    target->is_insecure |= request->is_insecure && request->url.scheme == URL_HTTPS;
    request->target = target;
    return NULL;
}

void steps_select(struct recording *recording, struct host_list included)
{
    struct recorded_request *requests = recording->requests.items;
    if (!recording->requests.count)
        return;
    qsort(requests, recording->requests.count, sizeof *requests, compare_starts);
    for (size_t i = 0; i < recording->requests.count; i++)
        requests[i].kind = kind_of(&requests[i]);

    NAMES(names, recording);
    struct recorded_request first = first_of_site(recording);
    recording->targets.items =
        must(arena_array(&recording->arena, MOST_TARGETS + 1, sizeof(struct recorded_target)));
    target_of(recording, &first.url, &names);
    size_t kept = 0;
    for (size_t i = 0; i < recording->requests.count; i++) {
        const struct location *location = &requests[i].url.location;
        const char *reason;
        if (!is_wanted(location, site_of(&first.url.location), included))
            reason = recording_format(recording, "to the third party %s", location->host);
        else if (requests[i].has_failed)
            reason = "that got no answer";
        else if (kept == MOST_REQUESTS)
            reason = "after the first 4,000";
        else
            reason = assign_target(recording, &requests[i], &names);
        if (reason)
            recording_omit(recording, reason);
        else
            requests[kept++] = requests[i];
    }
    recording->requests.count = kept;
}

static int compare_offsets(const void *left, const void *right)
{
    const struct substitution *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static bool is_substituted(const struct sent_text *path, struct slice segment)
{
    struct substitution wanted = {.offset = (size_t)(segment.data - path->text.data)};
    return wanted.offset > 0 && path->substitutions.count > 0 &&
           bsearch(&wanted, path->substitutions.items, path->substitutions.count, sizeof wanted,
                   compare_offsets);
}

static bool is_like_word(struct slice segment)
{
    size_t digits = 0;
    for (size_t i = 0; i < segment.size; i++)
        digits += isdigit((unsigned char)segment.data[i]) != 0;
    return segment.size > 0 && digits < segment.size && digits <= 2;
}

/* The method and the last words of the path, as in post_cart_items. */
static const char *name_request(const struct recorded_request *request, struct names *names)
{
    struct slice path = slice_first(request->path.text, span_until(request->path.text, "?"));
    struct slice words[SEGMENTS_IN_NAME] = {0};
    size_t count = 0, wanted = request->kind == RESOURCE_ASSET ? 1 : SEGMENTS_IN_NAME;
    for (struct slice rest = path; rest.size && count < wanted;) {
        const char *slash = memrchr(rest.data, '/', rest.size);
        struct slice segment = slice_after(rest, slash ? (size_t)(slash + 1 - rest.data) : 0);
        rest.size -= MIN(rest.size, segment.size + 1);
        if ((is_like_word(segment) || (request->kind == RESOURCE_ASSET && segment.size)) &&
            !is_substituted(&request->path, segment))
            words[count++] = segment;
    }
    TEXT(name);
    text_format(&name, "%s%s", request->method, path.size == 1 ? " home" : "");
    while (count-- > 0)
        text_format(&name, " %.*s", SLICE_FORMAT(words[count]));
    return names_make(names, text_slice(&name), "request");
}

static uint64_t pause_before(const struct recorded_request *request, double busy_until_ms)
{
    double pause_ms = MIN(request->start_ms - busy_until_ms, LONGEST_PAUSE_MS);
    return pause_ms < SHORTEST_PAUSE_MS ? 0 : (uint64_t)(pause_ms / 100 + 0.5) * 100;
}

/* Nothing is captured from an asset, so none of a group needs another. */
static bool joins(const struct recorded_step *step, const struct recorded_request *request)
{
    return step && request->kind == RESOURCE_ASSET &&
           step->requests.items->kind == RESOURCE_ASSET && step->requests.count < MOST_PARALLEL;
}

void steps_arrange(struct recording *recording)
{
    NAMES(names, recording);
    struct recorded_step *step = NULL;
    const char *page = "page";
    size_t op_count = recording->requests.count;
    double busy_until_ms = recording->requests.items->start_ms;
    for (size_t i = 0; i < recording->requests.count; i++) {
        struct recorded_request *request = &recording->requests.items[i];
        request->name = name_request(request, &names);
        if (request->stated_size > request->body.text.size && !request->body_file &&
            !request->parts.count)
            *APPEND(&recording->arena, recording->remarks) = recording_format(
                recording, "The recording lacks some of the body of %s, such as an uploaded file",
                request->name);
        uint64_t delay_ms = pause_before(request, busy_until_ms);
        busy_until_ms = MAX(busy_until_ms, request->end_ms);
        if (request->kind == RESOURCE_PAGE && strchr(request->name, '_'))
            page = strchr(request->name, '_') + 1;
        if (delay_ms || !joins(step, request) || (!step->name && op_count == MOST_LISTED)) {
            step = APPEND(&recording->arena, recording->steps);
            *step = (struct recorded_step){{request, 1}, .delay_ms = delay_ms};
        } else if (step->requests.count++ == 1) {
            const char *name = recording_format(recording, "%s assets", page);
            step->name = names_make(&names, slice_of(name), "page");
            op_count++;
        }
    }
}
