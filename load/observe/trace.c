/* The lines of an attempt are held until it ends. So those of ops in parallel do not mix, and a
 * credential that the attempt captures is known before the answer that holds it is printed. */
#include "load/observe/trace.h"

#include "base/memory.h"
#include "config/value/units.h"
#include "load/observe/attempt_log.h"
#include "load/observe/secrets.h"
#include "load/template/symbol_table.h"
#include "load/util/printable.h"
#include "load/util/redact.h"
#include "sched/fiber.h"

#include <inttypes.h>

/* Something to print, on one line or several. */
struct trace_entry {
    struct trace_entry *next;
    const struct fiber *fiber;
    const char *mark;  /* begins each line */
    struct text label; /* begins the first, and holds no credential */
    struct text text;
    uint64_t whole_size; /* of what `text` is the start of */
    enum { ENTRY_LINE, ENTRY_BODY, ENTRY_VALUE, ENTRY_REDACTED } kind;
};

struct trace {
    struct tracer tracer;
    FILE *file;
    struct secrets secrets;
    struct trace_entry *entries, **end;
};

static struct trace *trace_of(const struct tracer *tracer)
{
    return CONTAINER_OF(tracer, struct trace, tracer);
}

static struct trace_entry *add_entry(struct trace *trace, const char *mark, struct slice text)
{
    struct trace_entry *entry = must(malloc(sizeof *entry));
    *entry = (struct trace_entry){.fiber = fiber_current(), .mark = mark, .whole_size = text.size};
    text_add(&entry->text, slice_first(text, TRACED_SIZE));
    *trace->end = entry;
    trace->end = &entry->next;
    return entry;
}

static void free_entries(struct trace_entry *entry)
{
    for (struct trace_entry *next; entry; entry = next) {
        next = entry->next;
        text_release(&entry->label);
        text_release(&entry->text);
        free(entry);
    }
}

static struct trace_entry *take_own_entries(struct trace *trace)
{
    struct trace_entry *taken = NULL, **taken_end = &taken;
    for (trace->end = &trace->entries; *trace->end;) {
        struct trace_entry *entry = *trace->end;
        if (entry->fiber != fiber_current()) {
            trace->end = &entry->next;
            continue;
        }
        *trace->end = entry->next;
        *taken_end = entry;
        taken_end = &entry->next;
    }
    *taken_end = NULL;
    return taken;
}

static void add_headers(struct trace *trace, const char *mark, const struct http_fields *headers)
{
    for (size_t i = 0; headers && i < headers->count; i++) {
        const struct http_field *header = &headers->items[i];
        TEXT(value);
        secrets_hide_header(&trace->secrets, &value, header);
        struct trace_entry *entry = add_entry(trace, mark, text_slice(&value));
        text_format(&entry->label, "%.*s: ", SLICE_FORMAT(header->name));
        if (!slice_equals(text_slice(&value), header->value))
            entry->kind = ENTRY_REDACTED;
    }
}

static void on_message(const struct tracer *tracer, const struct user_state *user,
                       const struct observed_message *message)
{
    (void)user;
    struct trace *trace = trace_of(tracer);
    const char *mark = message->direction == MESSAGE_SENT ? ">" : "<";
    add_entry(trace, mark, message->first_line);
    add_headers(trace, mark, message->headers);
    if (message->body_size > 0 || message->body.size > 0) {
        add_entry(trace, mark, SLICE(""));
        struct trace_entry *body = add_entry(trace, mark, message->body);
        body->whole_size = MAX(message->body_size, message->body.size);
        body->kind = ENTRY_BODY;
    }
    add_headers(trace, mark, message->trailers);
}

static void on_value(const struct tracer *tracer, const struct user_state *user, const char *name,
                     struct slice value, const char *absence)
{
    (void)user;
    struct trace *trace = trace_of(tracer);
    if (!value.data) {
        struct trace_entry *entry = add_entry(trace, "=", slice_of(absence ?: ""));
        text_format(&entry->label, "%s is missing%s", name, absence && *absence ? ": " : "");
        return;
    }
    bool is_secret = redact_is_secret(slice_of(name), value);
    if (is_secret)
        secrets_add(&trace->secrets, value);
    struct trace_entry *entry = add_entry(trace, "=", is_secret ? REDACTED : value);
    entry->kind = ENTRY_VALUE;
    text_format(&entry->label, "%s: ", name);
}

static void on_check(const struct tracer *tracer, const struct user_state *user, const char *name,
                     const char *failure)
{
    (void)user;
    struct trace_entry *entry = add_entry(trace_of(tracer), "?", slice_of(failure ?: ""));
    entry->kind = ENTRY_REDACTED;
    text_format(&entry->label, "%s: %s", name, failure ? "FAILED: " : "passed");
}

static void add_entry_text(struct text *into, const struct trace *trace,
                           const struct trace_entry *entry)
{
    TEXT(known);
    secrets_hide(&trace->secrets, &known, text_slice(&entry->text),
                 entry->whole_size > entry->text.size ? EXCERPT_CUT : EXCERPT_WHOLE);
    if (entry->kind == ENTRY_REDACTED)
        text_add(into, text_slice(&known));
    else
        redact_named(into, must(known.data));
}

static bool contains(const struct text *text, const struct text *part)
{
    return text->size && memmem(text->data, text->size, part->data, part->size);
}

/* A value is a credential, whatever its own name, if it was hidden where it came from. */
static void learn_from_origin(struct trace *trace, const struct trace_entry *entries,
                              const struct trace_entry *value)
{
    bool was_hidden = false;
    for (const struct trace_entry *entry = entries; entry != value; entry = entry->next) {
        if (entry->kind == ENTRY_VALUE || !contains(&entry->text, &value->text))
            continue;
        TEXT(shown);
        add_entry_text(&shown, trace, entry);
        if (contains(&shown, &value->text))
            return;
        was_hidden = true;
    }
    if (was_hidden)
        secrets_add(&trace->secrets, text_slice(&value->text));
}

static void learn_secrets(struct trace *trace, const struct user_state *user,
                          const struct trace_entry *entries)
{
    const struct symbol_table *symbols = user->workload->symbols;
    for (size_t i = 0; i < symbols->secrets.count; i++)
        secrets_add(&trace->secrets, symbol_text(&symbols->secrets.items[i], user));
    for (const struct trace_entry *entry = entries; entry; entry = entry->next)
        if (entry->kind == ENTRY_VALUE && entry->text.size > 0)
            learn_from_origin(trace, entries, entry);
}

static void write_entry(struct text *into, const struct trace *trace,
                        const struct trace_entry *entry)
{
    TEXT(shown);
    text_add(&shown, text_slice(&entry->label));
    add_entry_text(&shown, trace, entry);
    struct slice rest = text_slice(&shown);
    do {
        /* Only a body has lines. Anywhere else a line break is shown as an escape. */
        bool is_body = entry->kind == ENTRY_BODY;
        struct slice line = slice_split(&rest, is_body ? '\n' : '\0');
        text_format(into, "%s%s", entry->mark, line.size ? " " : "");
        text_add_printable(into, is_body ? slice_chop(line, '\r') : line);
        text_add(into, SLICE("\n"));
    } while (rest.size > 0);
    if (entry->whole_size > entry->text.size)
        text_format(into, "%s ... (%" PRIu64 " bytes in all)\n", entry->mark, entry->whole_size);
}

/* Prints the calling fiber's entries under a heading. */
static void print_op(struct trace *trace, const struct user_state *user, const struct op *op,
                     unsigned attempt)
{
    struct trace_entry *entries = take_own_entries(trace);
    learn_secrets(trace, user, entries);
    TEXT(heading);
    text_format(&heading, "# %s, stanza %" PRIu64 ": %s", user->phase->name, user->stanza,
                op->name);
    if (attempt > 1)
        text_format(&heading, ", attempt %u", attempt);
    TEXT(text);
    text_add_printable(&text, text_slice(&heading));
    text_add(&text, SLICE("\n"));
    for (const struct trace_entry *entry = entries; entry; entry = entry->next)
        write_entry(&text, trace, entry);
    free_entries(entries);
    text_add(&text, SLICE("\n"));
    (void)fputs(must(text.data), trace->file);
    (void)fflush(trace->file);
}

static void on_skip(const struct tracer *tracer, const struct user_state *user, const struct op *op,
                    const char *reason)
{
    struct trace_entry *entry = add_entry(trace_of(tracer), "#", slice_of(reason));
    entry->kind = ENTRY_REDACTED;
    text_add(&entry->label, SLICE("skipped: "));
    print_op(trace_of(tracer), user, op, 0);
}

void trace_end_attempt(struct trace *trace, const struct observed_attempt *attempt)
{
    const struct sample *sample = attempt->sample;
    bool has_error = !attempt->is_cut_off && !sample_is_ok(sample);
    const char *detail = has_error && !sample->check ? sample->detail : NULL;
    struct trace_entry *entry = add_entry(trace, "#", slice_of(detail ?: ""));
    entry->kind = ENTRY_REDACTED;
    text_format(&entry->label, "%s in %s%s", attempt_result_name(attempt),
                duration_format(clock_between(attempt->sent_ns, attempt->ended_ns)).text,
                has_error ? ": " : "");
    if (has_error)
        attempt_add_error(&entry->label, sample);
    if (detail)
        text_add(&entry->label, SLICE(": "));
    print_op(trace, attempt->user, attempt->op, attempt->number);
}

struct trace *trace_create(FILE *file)
{
    struct trace *trace = must(malloc(sizeof *trace));
    *trace =
        (struct trace){{on_message, on_value, on_check, on_skip}, file, .end = &trace->entries};
    return trace;
}

const struct tracer *trace_tracer(const struct trace *trace)
{
    return &trace->tracer;
}

void trace_destroy(struct trace *trace)
{
    if (!trace)
        return;
    free_entries(trace->entries);
    secrets_release(&trace->secrets);
    free(trace);
}
