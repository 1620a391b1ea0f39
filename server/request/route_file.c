#include "server/request/route_file.h"

#include "base/file.h"
#include "base/hash/fingerprint.h"
#include "base/memory.h"

#include <stdatomic.h>

enum { FILE_LIMIT_MIB = 64 };

/* Generations share it for as long as the file's bytes stay the same. */
struct parsed_file {
    const struct route_file_type *type;
    atomic_uint holders;
    uint64_t fingerprint;
    struct arena arena;
    CACHE_ALIGNED char contents[];
};

struct route_file_use {
    const char *path;
    const struct route_file_type *type;
    struct parsed_file *file;               /* NULL if it has never been good */
    const struct route_file_use *same_path; /* as another type */
    struct route_file_use *earlier;
};

static struct parsed_file *share(struct parsed_file *file)
{
    if (file)
        file->holders++;
    return file;
}

static void release(struct parsed_file *file)
{
    if (!file || --file->holders > 0)
        return;
    if (file->type->release)
        file->type->release(file->contents);
    arena_release(&file->arena);
    free(file);
}

static const struct route_file_use *find(const struct route_files *files,
                                         const struct route_file_type *type, const char *path)
{
    const struct route_file_use *use = files ? name_map_get(&files->by_path, path) : NULL;
    while (use && use->type != type)
        use = use->same_path;
    return use;
}

/* Gives a share of `old`, which may be NULL, unless the file has changed and is good. */
static struct parsed_file *read_file(const struct route_file_use *use, struct parsed_file *old,
                                     struct position position, struct diagnostics *diagnostics)
{
    TEXT(bytes);
    struct problem why;
    if (file_read(use->path, FILE_LIMIT_MIB, &bytes, &why) < 0) {
        diagnostics_error(diagnostics, position, "cannot read %s: %s", use->path, why.text);
        return share(old);
    }
    uint64_t fingerprint = fingerprint_add(0, text_slice(&bytes));
    if (old && old->fingerprint == fingerprint)
        return share(old);

    struct parsed_file *file = must(memory_exclusive(sizeof *file + use->type->size));
    *file = (struct parsed_file){use->type, .holders = 1, .fingerprint = fingerprint};
    size_t errors_before = diagnostics->error_count;
    use->type->parse(file->contents, &(struct route_file_source){use->path, text_slice(&bytes),
                                                                 &file->arena, diagnostics});
    if (diagnostics->error_count == errors_before)
        return file;
    release(file);
    return share(old);
}

void *route_files_load(struct route_files *files, const struct route_files *running,
                       const struct route_file_type *type, const char *path,
                       struct position position, struct diagnostics *diagnostics)
{
    const struct route_file_use *use = find(files, type, path);
    if (!use) {
        const struct route_file_use *old = find(running, type, path);
        struct route_file_use *fresh = must(malloc(sizeof *fresh));
        *fresh = (struct route_file_use){path, type, .earlier = files->newest};
        fresh->same_path = name_map_put(&files->by_path, path, fresh);
        files->stamp += fingerprint_add_stamp(0, path);
        fresh->file = read_file(fresh, old ? old->file : NULL, position, diagnostics);
        use = files->newest = fresh;
    }
    return use->file ? use->file->contents : NULL;
}

uint64_t route_files_stamp(const struct route_files *files)
{
    uint64_t stamp = 0;
    for (const struct route_file_use *use = files->newest; use; use = use->earlier)
        stamp += fingerprint_add_stamp(0, use->path);
    return stamp;
}

void route_files_release(struct route_files *files)
{
    name_map_release(&files->by_path);
    for (struct route_file_use *use; (use = files->newest);) {
        files->newest = use->earlier;
        release(use->file);
        free(use);
    }
}
