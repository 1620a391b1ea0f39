#include "server/dispatch/error_pages.h"

#include "base/memory.h"
#include "http/media_type.h"
#include "server/request/route_file.h"

#include <limits.h>

enum { PAGE_SIZE_LIMIT = 1 << 20 };

struct error_pages {
    const struct errors_config *config;
    const struct error_page **pages; /* for each in the configuration */
};

static void parse_page(void *contents, const struct route_file_source *source)
{
    if (source->bytes.size > PAGE_SIZE_LIMIT) {
        diagnostics_error(source->diagnostics, (struct position){.source = source->path},
                          "an error page may be at most 1 MiB");
        return;
    }
    struct slice body = {must(arena_string(source->arena, source->bytes)), source->bytes.size};
    *(struct error_page *)contents =
        (struct error_page){media_type_of_file(slice_of(source->path)), body};
}

const struct error_pages *error_pages_build(struct route_builder *builder)
{
    static const struct route_file_type type = {sizeof(struct error_page), .parse = parse_page};
    const struct errors_config *config = &builder->config->errors;
    if (config->pages.count == 0)
        return NULL;
    const struct error_page **pages =
        must(arena_array(builder->arena, config->pages.count, sizeof(struct error_page *)));
    for (size_t i = 0; i < config->pages.count; i++) {
        const struct error_page_config *page = &config->pages.items[i];
        pages[i] = route_builder_file(builder, &type, page->path, POSITION_OF(page, path));
    }
    return ROUTE_NEW(builder, struct error_pages, config, pages);
}

const struct error_page *error_pages_find(const struct error_pages *pages, unsigned status)
{
    const struct error_page *found = NULL;
    unsigned narrowest = UINT_MAX;
    for (size_t i = 0; pages && i < pages->config->pages.count; i++) {
        struct status_range range = pages->config->pages.items[i].statuses;
        if (status >= range.first && status <= range.last && range.last - range.first < narrowest) {
            narrowest = range.last - range.first;
            found = pages->pages[i];
        }
    }
    return found;
}
