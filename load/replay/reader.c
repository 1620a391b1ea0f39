#include "load/replay/reader.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/strings/encoding.h"
#include "load/replay/log_file.h"
#include "load/replay/window.h"

#include <inttypes.h>

/* A line that was written this long before the requests already handed out is from another file,
 * joined in the wrong order. To send all of those at once would flood the server. */
#define TOLERATED_DISORDER_NS (60 * SECOND)

enum {
    MOST_TOLD_LINES = 5,
    LINES_TO_RECOGNISE = 1000,
    TARGET_LIMIT = 64 << 10,
    SWITCHING_PROTOCOLS = 101,
    ARENA_SIZE = 4 << 10,
};

struct log_reader {
    struct reader_options options;
    const char *name;
    struct log_file *file;
    struct groups *groups;
    struct window window;
    struct reader_findings findings;
    uint64_t line_number, accepted, taken;
    uint64_t position_ns; /* the start of the last request that was taken, on the log's clock */
    uint64_t played_ns;   /* from the first request to that one, with long gaps shortened */
    bool has_ended;
    bool is_draining; /* a slow pipe must not hold back what it has already brought */
};

static void note_malformed(struct log_reader *reader, const char *fault)
{
    struct reader_findings *findings = &reader->findings;
    uint64_t count = ++findings->tally.omitted[OMITTED_MALFORMED];
    if (count == 1)
        problem_set(&findings->first_malformed, 0, "%s:%" PRIu64 ": %s", reader->name,
                    reader->line_number, fault);
    if (count <= MOST_TOLD_LINES && count < findings->tally.lines)
        log_warning("%s:%" PRIu64 ": %s", reader->name, reader->line_number, fault);
    reader->has_ended = count == LINES_TO_RECOGNISE && count == findings->tally.lines;
}

static bool is_listed(const char *methods, struct slice method)
{
    for (struct slice rest = slice_of(methods); rest.size > 0;)
        if (slice_equals(slice_split(&rest, ','), method))
            return true;
    return false;
}

/* OMISSION_COUNT if the line is to be sent. */
static enum omission omission_of(const struct log_reader *reader, const struct log_line *line)
{
    if (line->method.size > 0 && !is_listed(reader->options.methods, line->method))
        return OMITTED_METHOD;
    if (line->target.size == 0 || line->target.size > TARGET_LIMIT)
        return OMITTED_BAD_REQUEST;
    if (line->status == SWITCHING_PROTOCOLS)
        return OMITTED_UPGRADE;
    return clock_between(line->time_ns, reader->position_ns) > TOLERATED_DISORDER_NS
               ? OMITTED_OUT_OF_ORDER
               : OMISSION_COUNT;
}

static struct slice put(char **into, struct slice text)
{
    struct slice copy = {*into, text.size};
    *into = slice_put(*into, text);
    return copy;
}

static struct logged_request *request_of(struct log_reader *reader, const struct log_line *line)
{
    struct slice host = reader->options.keeps_host ? line->host : (struct slice){0};
    struct logged_request *request =
        must(malloc(sizeof *request + line->method.size + line->target.size + host.size));
    char *bytes = (char *)(request + 1);
    *request = (struct logged_request){.group = groups_place(reader->groups, line),
                                       .status = line->status};
    request->method = put(&bytes, line->method);
    request->target = put(&bytes, line->target);
    request->host = put(&bytes, host);
    return request;
}

/* A time in whole seconds stays one, so that it is spread with the others of its second. */
static uint64_t start_of(const struct log_line *line)
{
    uint64_t duration_ns = line->has_only_seconds
                               ? (line->duration_ns + SECOND / 2) / SECOND * SECOND
                               : line->duration_ns;
    return clock_between(duration_ns, line->time_ns);
}

static void add_line(struct log_reader *reader, struct slice text)
{
    ARENA(arena, ARENA_SIZE);
    struct log_tally *tally = &reader->findings.tally;
    struct log_line line;
    const char *fault = log_line_parse(text, &arena, &line);
    if (fault) {
        note_malformed(reader, fault);
        return;
    }
    enum omission omission = omission_of(reader, &line);
    if (omission == OMISSION_COUNT) {
        window_add(&reader->window,
                   (struct window_entry){start_of(&line), reader->accepted++, line.has_only_seconds,
                                         request_of(reader, &line)});
        return;
    }
    tally->omitted[omission]++;
    if (omission == OMITTED_METHOD)
        log_tally_name_method(tally, line.method, 1);
}

/* Files that were joined have byte order marks in the middle, and a log that was truncated while
 * its server wrote begins with zeroes. */
static struct slice trim_line(struct slice text)
{
    while (text.size > 0 && *text.data == '\0')
        text = slice_after(text, 1);
    return slice_trim(slice_after(text, slice_starts_with(text, UTF8_MARK) ? UTF8_MARK.size : 0));
}

static void read_line(struct log_reader *reader)
{
    struct slice text;
    int result = log_file_next(reader->file, &text, &reader->findings.failure);
    if (result < 0 && result != -EMSGSIZE) {
        reader->is_draining = true;
        reader->has_ended = result != -EAGAIN;
        return;
    }
    reader->line_number++;
    if (result == 0 && (text = trim_line(text)).size == 0)
        return;
    reader->findings.tally.lines++;
    if (result == 0)
        add_line(reader, text);
    else
        note_malformed(reader, "the line is longer than 256 KiB");
}

static void fill_window(struct log_reader *reader)
{
    reader->is_draining &= window_count(&reader->window) > 0;
    while (!reader->has_ended && !reader->is_draining && !window_is_full(&reader->window))
        read_line(reader);
}

static void explain_emptiness(const struct log_reader *reader, struct problem *problem)
{
    const struct reader_findings *findings = &reader->findings;
    TEXT(omitted);
    log_tally_describe(&findings->tally, &omitted);
    if (*findings->failure.text)
        problem_set(problem, 0, "cannot read %s: %s", reader->name, findings->failure.text);
    else if (findings->tally.lines == 0)
        problem_set(problem, 0, "%s is empty", reader->name);
    else if (findings->tally.lines == findings->tally.omitted[OMITTED_MALFORMED])
        problem_set(problem, 0, "not an access log in JSON or the combined format: %s",
                    findings->first_malformed.text);
    else
        problem_set(problem, 0, "%s has no request to send. Left out: %s%s", reader->name,
                    (char *)must(omitted.data),
                    findings->tally.omitted[OMITTED_METHOD] ? "; see --replay-methods" : "");
}

static void decide_groups(struct log_reader *reader)
{
    groups_end_survey(reader->groups);
    for (size_t i = 0; i < reader->window.heap_count; i++) {
        struct logged_request *request = reader->window.heap[i].request;
        struct log_line line = {
            .method = request->method, .target = request->target, .status = request->status};
        if (request->group == GROUP_UNDECIDED)
            request->group = groups_place(reader->groups, &line);
    }
}

struct log_reader *log_reader_open(const struct reader_options *options, struct problem *problem)
{
    const char *name = strcmp(options->path, "-") == 0 ? "standard input" : options->path;
    struct problem why;
    struct log_file *file = log_file_open(options->path, &why);
    if (!file) {
        problem_set(problem, 0, "cannot read %s: %s", name, why.text);
        return NULL;
    }
    struct log_reader *reader = must(malloc(sizeof *reader));
    *reader = (struct log_reader){*options, name, file, .groups = groups_create(options->grouping)};
    while (!reader->has_ended && window_count(&reader->window) == 0)
        fill_window(reader);
    decide_groups(reader);
    if (window_count(&reader->window) > 0)
        return reader;
    explain_emptiness(reader, problem);
    log_reader_close(reader);
    return NULL;
}

void log_reader_close(struct log_reader *reader)
{
    window_release(&reader->window);
    groups_destroy(reader->groups);
    log_file_close(reader->file);
    free(reader);
}

/* Time never runs backwards: a request that comes too late for its place goes with the last. */
static uint64_t advance_to(struct log_reader *reader, uint64_t start_ns)
{
    if (reader->taken > 0)
        reader->played_ns +=
            MIN(clock_between(reader->position_ns, start_ns), reader->options.longest_gap_ns);
    reader->findings.tally.delayed += clock_between(start_ns, reader->position_ns) > SECOND;
    reader->position_ns = MAX(reader->position_ns, start_ns);
    double due_ns = (double)reader->played_ns / reader->options.speed;
    return reader->findings.last_due_ns = (uint64_t)MIN(due_ns, 0x1p62);
}

/* Shards take turns in the order of the lines, which no pause of a pipe can change. */
int log_reader_next(struct log_reader *reader, struct logged_request **request)
{
    while (reader->taken < reader->options.most_requests) {
        fill_window(reader);
        if (window_count(&reader->window) == 0)
            return reader->has_ended ? -ENODATA : -EAGAIN;
        struct window_entry entry = window_take(&reader->window);
        uint64_t earlier_ns = reader->findings.last_due_ns;
        entry.request->due_ns = advance_to(reader, entry.start_ns);
        entry.request->gap_ns = entry.request->due_ns - earlier_ns;
        entry.request->number = reader->taken++;
        if ((uint64_t)entry.serial % reader->options.shard_count == reader->options.shard) {
            *request = entry.request;
            return 0;
        }
        free(entry.request);
    }
    return -ENODATA;
}

void log_reader_cancel(struct log_reader *reader)
{
    log_file_cancel(reader->file);
}

const struct groups *log_reader_groups(const struct log_reader *reader)
{
    return reader->groups;
}

const struct reader_findings *log_reader_findings(const struct log_reader *reader)
{
    return &reader->findings;
}
