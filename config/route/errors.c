#include "config/route/errors.h"

#include "config/yaml/schema.h"

enum { FIRST_ERROR = 400, LAST_ERROR = 599 };

static bool parse_range(struct slice text, struct status_range *range)
{
    struct slice start = slice_split(&text, '-');
    uint64_t first, last;
    if (!slice_to_number(start, &first) || !slice_to_number(text, &last) || first > last ||
        last > LAST_ERROR)
        return false;
    *range = (struct status_range){(unsigned)first, (unsigned)last};
    return true;
}

static VALUE_PARSER(parse_error_statuses)
{
    struct status_range range;
    bool is_valid = parse_range(slice_of(source->text), &range) ||
                    value_statuses.parse(&value_statuses, source, &range) == 0;
    if (!is_valid || range.first < FIRST_ERROR)
        return value_refuse(source, "is not an error status such as 404, 502-504 or 5xx");
    *(struct status_range *)into = range;
    return 0;
}

static const struct value_type value_error_statuses = {
    "status, range or class", sizeof(struct status_range), .parse = parse_error_statuses};

static const struct key page_keys[] = {
    VALUE_KEY("", &value_path, struct error_page_config, path, NULL),
    {0},
};

static void check_page(struct decoder *decoder, void *settings)
{
    struct error_page_config *page = settings;
    if (!page->path && !page->section.faulty)
        diagnostics_error(decoder->diagnostics, page->section.position,
                          "an error page needs the name of a file");
}

static const struct schema page_schema = {
    sizeof(struct error_page_config),
    page_keys,
    .shorthand = true,
    .name = VALUE_KEY("status", &value_error_statuses, struct error_page_config, statuses, NULL),
    .check = check_page,
};

static bool contains(struct status_range outer, struct status_range inner)
{
    return outer.first <= inner.first && inner.last <= outer.last;
}

static void check_errors(struct decoder *decoder, void *settings)
{
    struct errors_config *errors = settings;
    for (size_t i = 0; i < errors->pages.count && !errors->section.faulty; i++)
        for (size_t j = 0; j < i; j++) {
            struct status_range a = errors->pages.items[i].statuses,
                                b = errors->pages.items[j].statuses;
            if (a.first <= b.last && b.first <= a.last && contains(a, b) == contains(b, a))
                diagnostics_error(
                    decoder->diagnostics, errors->pages.items[i].section.position,
                    "status %u has two pages, and neither range lies within the other",
                    MAX(a.first, b.first));
        }
}

static const struct key keys[] = {
    SECTION_KEY("pages", &page_schema, struct errors_config, pages,
                "The file to send for a status, as in `404`, `502-504` or `5xx`",
                .shape = KEY_NAMED, .most = LAST_ERROR - FIRST_ERROR + 1),
    VALUE_KEY("details", &value_bool, struct errors_config, details,
              "Name the cause in the body, in `Proxy-Status` and in gRPC's message",
              .fallback = "true"),
    {0},
};

const struct schema errors_schema = {sizeof(struct errors_config), keys, .check = check_errors};
