#include "server/files/listing.h"

#include "base/strings/html.h"
#include "base/strings/percent.h"
#include "http/date.h"
#include "sched/offload.h"
#include "server/request/file_body.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum { ROW_LIMIT = 20000 };

struct row {
    const char *name;
    bool is_folder;
    uint64_t size;
    int64_t modified_s;
};

struct listing {
    const struct file_root *root;
    struct slice path;
    struct slice url_path; /* as the client wrote it */
    struct text *page;
    struct arena *arena;
    ARRAY_OF(struct row) rows;
    bool is_cut;
};

static int add_row(struct listing *listing, int root_fd, const char *name)
{
    ARENA(scratch, 512);
    struct found_file found;
    struct slice path = ARENA_JOIN(&scratch, listing->path, slice_of(name));
    int result = path.data ? root_find(listing->root, root_fd, path, &found) : -ENOMEM;
    if (result < 0 || found.is_secret)
        return result == -ENOENT ? 0 : result;
    listing->is_cut = listing->rows.count == ROW_LIMIT;
    if (listing->is_cut)
        return 0;
    if (!(name = arena_string(listing->arena, slice_of(name))))
        return -ENOMEM;
    listing->rows.items[listing->rows.count++] =
        (struct row){name, S_ISDIR(found.status.st_mode), (uint64_t)found.status.st_size,
                     found.status.st_mtim.tv_sec};
    return 0;
}

static int read_rows(struct listing *listing)
{
    struct found_file found;
    AT_EXIT(close_descriptor) int root_fd = root_open(listing->root);
    TRY(root_fd);
    TRY(root_find(listing->root, root_fd, listing->path, &found));
    int fd = root_open_found(root_fd, &found);
    TRY(fd);
    DIR *folder = fdopendir(fd);
    if (!folder) {
        int error = last_error();
        close(fd);
        return error;
    }
    int result = 0;
    for (struct dirent *item; result == 0 && !listing->is_cut && (item = readdir(folder));)
        result = add_row(listing, root_fd, item->d_name);
    closedir(folder);
    return result;
}

static int compare_rows(const void *first, const void *second)
{
    const struct row *a = first, *b = second;
    return a->is_folder != b->is_folder ? b->is_folder - a->is_folder : strcmp(a->name, b->name);
}

static void add_text(struct text *page, struct slice words)
{
    ARENA(scratch, 512);
    if (html_escape(&words, &scratch) < 0)
        page->failed = true;
    else
        text_add(page, words);
}

/* Links are relative, so they hold behind any prefix. A URL that was rewritten to a folder may lack
 * the slash, and its links then begin with its last segment. */
static void begin_link(const struct listing *listing)
{
    struct slice url = listing->url_path;
    const char *slash = memrchr(url.data, '/', url.size);
    struct slice last = slice_after(url, slash ? (size_t)(slash + 1 - url.data) : 0);
    text_add(listing->page, SLICE("<tr><td><a href=\""));
    if (last.size > 0) {
        text_add(listing->page, SLICE("./"));
        add_text(listing->page, last);
        text_add(listing->page, SLICE("/"));
    }
}

static void write_row(const struct listing *listing, const struct row *row)
{
    struct text *page = listing->page;
    const char *slash = row->is_folder ? "/" : "";
    char date[HTTP_DATE_SIZE];
    http_date_format(row->modified_s, date);
    begin_link(listing);
    text_add_percent_encoded(page, slice_of(row->name), PERCENT_COMPONENT);
    text_format(page, "%s\">", slash);
    add_text(page, slice_of(row->name));
    text_format(page, "%s</a><td>", slash);
    if (!row->is_folder)
        text_format(page, "%" PRIu64, row->size);
    text_format(page, "<td>%.*s\n", HTTP_DATE_SIZE, date);
}

static void write_page(const struct listing *listing, struct slice title)
{
    struct text *page = listing->page;
    text_add(page, SLICE("<!doctype html>\n<meta charset=\"utf-8\">\n"
                         "<meta name=\"viewport\" content=\"width=device-width\">\n"
                         "<meta name=\"color-scheme\" content=\"light dark\">\n"
                         "<style>body { font-family: sans-serif } th { text-align: left } "
                         "td, th { padding-right: 2em }</style>\n<title>"));
    add_text(page, title);
    text_add(page, SLICE("</title>\n<h1>"));
    add_text(page, title);
    text_add(page, SLICE("</h1>\n<table>\n<tr><th>Name<th>Bytes<th>Modified\n"));
    if (listing->path.size > 1) {
        begin_link(listing);
        text_add(page, SLICE("../\">../</a><td><td>\n"));
    }
    for (size_t i = 0; i < listing->rows.count; i++)
        write_row(listing, &listing->rows.items[i]);
    text_add(page, SLICE("</table>\n"));
    if (listing->is_cut)
        text_format(page, "<p>Only %d of this folder's files are listed.\n", ROW_LIMIT);
}

static int make_page(void *argument)
{
    struct listing *listing = argument;
    ARENA(arena, 4096);
    listing->arena = &arena;
    listing->rows.items = arena_allocate(&arena, ROW_LIMIT * sizeof(struct row));
    char *title = arena_allocate(&arena, listing->url_path.size);
    if (!listing->rows.items || !title)
        return -ENOMEM;
    TRY(read_rows(listing));
    qsort(listing->rows.items, listing->rows.count, sizeof(struct row), compare_rows);
    write_page(listing, slice_percent_decode(listing->url_path, title));
    return listing->page->failed ? -ENOMEM : 0;
}

int listing_respond(struct exchange *exchange, const struct file_root *root, struct slice path)
{
    TEXT(page);
    struct slice target = exchange->original.target;
    struct listing listing = {root, path, slice_split(&target, '?'), .page = &page};
    int result = offload(OFFLOAD_DISK, make_page, &listing);
    if (result == -ENOENT)
        return exchange_fail(exchange, FAILURE_FILE_NOT_FOUND, NULL);
    if (result == -EACCES)
        return exchange_fail(exchange, FAILURE_DENIED, "weft has no permission to read the folder");
    if (result < 0)
        return exchange_fail_on_file(exchange, result);
    return exchange_respond(exchange, &(struct http_head){.status = 200},
                            SLICE("text/html; charset=utf-8"), text_slice(&page));
}
