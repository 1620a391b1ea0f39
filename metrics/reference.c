#include "metrics/reference.h"

#include "metrics/buckets.h"
#include "metrics/failure.h"
#include "metrics/process.h"

/* A small, closed set of values is worth listing. */
static void write_variant_label(struct text *text, const struct variant_label *label)
{
    text_format(text, "`%s`", label->name);
    for (unsigned variant = 0; variant < label->always_exposed; variant++)
        text_format(text, "%s`%s`", variant ? ", " : ": ", label->value(variant));
}

static void write_family(struct text *text, const struct family_info *family)
{
    text_format(text, "| `%s` | %s | ", family->name, metric_type_name(family->type));
    const char *separator = "";
    for (const char *const *label = family->labels; *label; label++, separator = ", ")
        text_format(text, "%s`%s`", separator, *label);
    if (family->variant) {
        text_add(text, slice_of(separator));
        write_variant_label(text, family->variant);
    }
    text_format(text, " | %s |\n", family->help);
}

static void write_families(struct text *text)
{
    text_add(text, SLICE("\n## Families\n\n"
                         "| Metric | Type | Labels | Meaning |\n"
                         "|---|---|---|---|\n"));
    for (unsigned family = 0; family < METRIC_FAMILY_COUNT; family++)
        write_family(text, family_info(family));
    for (const struct process_family *family = process_families; family->read; family++)
        write_family(text, &family->info);
}

static void write_buckets(struct text *text)
{
    text_add(text, SLICE("\n## Buckets\n\nEvery histogram has these bounds, in seconds:\n\n"));
    for (unsigned i = 0; i < CLASSIC_BOUND_COUNT; i++)
        text_format(text, "`%s`, ", classic_bounds[i].seconds);
    text_add(text, SLICE("`+Inf`\n"));
}

static void write_failures(struct text *text)
{
    text_add(
        text,
        SLICE("\n## Errors\n\n"
              "These are the values of the `error` label. Status 499 is counted and never sent.\n\n"
              "| Error | Status | Meaning |\n"
              "|---|---|---|\n"));
    for (unsigned failure = FAILURE_NONE + 1; failure < FAILURE_COUNT; failure++) {
        const struct failure_info *info = failure_info(failure);
        text_format(text, "| `%s` | %u | %s. |\n", info->name, info->status, info->meaning);
    }
}

void metrics_write_reference(struct text *text)
{
    text_add(
        text,
        SLICE("# Metrics\n\n"
              "`GET /metrics` on the admin port gives these in "
              "[three formats](../guides/monitoring.md#formats).\n"
              "No label takes its value from a request, and one that does not apply is left out.\n"
              "A `code` or an `error` appears once it has been counted.\n"
              "In a family with more than 1,000 sets of labels, so does each counter and "
              "histogram.\n"));
    write_families(text);
    write_buckets(text);
    write_failures(text);
}
