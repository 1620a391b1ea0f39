#include "load/export/junit.h"

#include "load/util/printable.h"

struct tally {
    size_t tests, failures, errors;
};

/* XML has no way to write most control characters, U+FFFE or U+FFFF. */
static void add_escaped(struct text *into, const char *raw)
{
    TEXT(printable);
    text_add_printable(&printable, slice_of(raw));
    for (struct slice rest = text_slice(&printable); rest.size > 0;) {
        static const char *const entities[] = {
            ['"'] = "&quot;", ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;"};
        uint32_t code = 0;
        size_t size = utf8_decode(rest, &code) ?: 1;
        if (code < COUNT_OF(entities) && entities[code])
            text_add(into, slice_of(entities[code]));
        else
            text_add(into, code == 0xfffe || code == 0xffff ? SLICE("\xef\xbf\xbd")
                                                            : slice_first(rest, size));
        rest = slice_after(rest, size);
    }
}

static void add_attribute(struct text *into, const char *name, const char *value)
{
    text_format(into, " %s=\"", name);
    add_escaped(into, value);
    text_add(into, SLICE("\""));
}

static void add_tally(struct text *into, struct tally tally)
{
    text_format(into, " tests=\"%zu\" failures=\"%zu\" errors=\"%zu\"", tally.tests, tally.failures,
                tally.errors);
}

/* In JUnit a failure is an expectation that was not met, and an error is a test that broke. */
static void add_case(struct text *into, const char *suite, const struct verdict *verdict,
                     struct tally *tally)
{
    bool passed = verdict->status == EXIT_STATUS_OK;
    bool tripped = verdict->status == EXIT_STATUS_TRIPPED;
    const char *element = passed ? "system-out" : tripped ? "failure" : "error";
    tally->tests++;
    tally->failures += tripped;
    tally->errors += !passed && !tripped;

    TEXT(class_name);
    text_format(&class_name, "%s.%s", suite, verdict->kind);
    text_add(into, SLICE("    <testcase"));
    add_attribute(into, "classname", class_name.data ?: "");
    add_attribute(into, "name", verdict->name);
    text_format(into, ">\n      <%s", element);
    if (!passed) {
        add_attribute(into, "type", verdict->kind);
        add_attribute(into, "message", verdict->text);
    }
    text_add(into, SLICE(">"));
    add_escaped(into, verdict->text);
    text_format(into, "</%s>\n    </testcase>\n", element);
}

static void add_suite(struct text *into, const char *name, const struct verdict *verdicts,
                      size_t count, uint64_t duration_ns, struct tally *whole)
{
    TEXT(cases);
    struct tally tally = {0};
    for (size_t i = 0; i < count; i++)
        add_case(&cases, name, &verdicts[i], &tally);
    text_add(into, SLICE("  <testsuite"));
    add_attribute(into, "name", name);
    add_tally(into, tally);
    text_format(into, " time=\"%.3f\">\n%.*s  </testsuite>\n", (double)duration_ns / SECOND,
                SLICE_FORMAT(text_slice(&cases)));
    into->failed |= cases.failed;
    *whole = (struct tally){whole->tests + tally.tests, whole->failures + tally.failures,
                            whole->errors + tally.errors};
}

void junit_write(struct text *into, const struct sweep *sweep, enum strictness strictness)
{
    TEXT(suites);
    struct tally tally = {0};
    for (const struct sweep_run *run = sweep->runs; run < sweep->runs + sweep->count; run++) {
        ARENA(arena, 1024);
        TEXT(name);
        sweep_add_label(&name, sweep, run);
        struct verdicts verdicts = verdicts_of(run->result, strictness, &arena);
        add_suite(&suites, name.data ?: "weft", verdicts.items, verdicts.count,
                  period_stats_duration(&run->result->all), &tally);
    }
    if (sweep->broke_off)
        add_suite(&suites, "weft", &verdict_broke_off, 1, 0, &tally);
    text_add(into,
             SLICE("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"weft load\""));
    add_tally(into, tally);
    text_format(into, ">\n%.*s</testsuites>\n", SLICE_FORMAT(text_slice(&suites)));
    into->failed |= suites.failed;
}
