#include "server/files/entry.h"

#include "http/media_type.h"
#include "net/descriptors.h"
#include "sched/offload.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct reading {
    const struct file_root *root;
    struct file_entry *entry;
};

static uint64_t nanoseconds_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static int read_whole(int fd, struct file_variant *variant)
{
    variant->bytes = malloc(variant->file.size + 1);
    if (!variant->bytes)
        return -ENOMEM;
    for (size_t done = 0; done < variant->file.size;) {
        ssize_t size = read(fd, variant->bytes + done, variant->file.size - done);
        if (size < 0)
            return last_error();
        if (size == 0)
            variant->file.size = done;
        done += (size_t)size;
    }
    return 0;
}

/* The same on every machine that has the same file, so not the inode. Reproducible builds give all
 * versions of a file one time, so a small file goes by its bytes, and a large file whose time is
 * the epoch's, as in Nix, by when it was put there. */
static uint64_t version_of(const struct file_variant *variant, const struct stat *status)
{
    if (variant->bytes)
        return siphash((struct siphash_key){0}, (struct slice){variant->bytes, variant->file.size});
    return nanoseconds_of(status->st_mtim.tv_sec > 1 ? status->st_mtim : status->st_ctim);
}

static void describe(struct file_variant *variant, const struct stat *status,
                     enum file_coding coding)
{
    struct slice suffix = slice_after(file_codings[coding].suffix, 1);
    int size = snprintf(variant->etag, sizeof variant->etag, "\"%" PRIx64 "-%" PRIx64 "%s%.*s\"",
                        version_of(variant, status), variant->file.size, suffix.size ? "-" : "",
                        SLICE_FORMAT(suffix));
    int64_t now_s = (int64_t)(clock_read(CLOCK_REALTIME_COARSE) / SECOND);
    variant->validators.etag = (struct slice){variant->etag, (size_t)size};
    variant->validators.modified_s = MAX(0, MIN(status->st_mtim.tv_sec, now_s));
    http_date_format(variant->validators.modified_s, variant->last_modified);
    variant->exists = true;
}

static int read_variant(struct file_entry *entry, enum file_coding coding, int root_fd,
                        struct found_file *found)
{
    struct file_variant *variant = &entry->variants[coding];
    AT_EXIT(close_descriptor) int fd = root_open_found(root_fd, found);
    TRY(fd);
    variant->file.size = (uint64_t)found->status.st_size;
    variant->file.modified = found->status.st_mtim;
    if (variant->file.size <= SMALL_FILE_LIMIT) {
        TRY(read_whole(fd, variant));
        entry->memory_size += variant->file.size;
    } else {
        if (!descriptor_is_for(fd, DESCRIPTOR_TO_CONNECT))
            return -EMFILE;
        entry->is_scarce |= !descriptor_is_for(fd, DESCRIPTOR_TO_ACCEPT);
        entry->descriptor_count++;
        variant->file.fd = fd;
        fd = -1; /* NOLINT(clang-analyzer-deadcode.DeadStores): close_descriptor reads it */
    }
    describe(variant, &found->status, coding);
    return 0;
}

/* A copy that is older than its file was made from an earlier version. The margin is for tools that
 * write the copy first, or cut its time to whole seconds. */
static bool is_outdated(const struct stat *copy, const struct file_variant *original)
{
    return copy->st_mtim.tv_sec < original->file.modified.tv_sec - 1 ||
           (copy->st_mtim.tv_sec < original->file.modified.tv_sec &&
            copy->st_mtim.tv_nsec < original->file.modified.tv_nsec);
}

/* A copy that cannot be read is no failure: the file itself will do. */
static void read_copies(const struct file_root *root, int root_fd, struct file_entry *entry)
{
    struct found_file found;
    char path[sizeof found.path + sizeof ".zst"];
    char *suffix = slice_put(path, (struct slice){entry->path, entry->path_size});
    for (enum file_coding coding = CODING_IDENTITY + 1; coding < CODING_COUNT; coding++) {
        struct slice name = {path, (size_t)(slice_put(suffix, file_codings[coding].suffix) - path)};
        if (root_find(root, root_fd, name, &found) == 0 && S_ISREG(found.status.st_mode) &&
            !found.is_secret && !is_outdated(&found.status, &entry->variants[CODING_IDENTITY]))
            entry->has_codings |= read_variant(entry, coding, root_fd, &found) == 0;
    }
}

static int read_path(const struct file_root *root, struct file_entry *entry)
{
    struct slice path = {entry->path, entry->path_size};
    struct found_file found;
    AT_EXIT(close_descriptor) int root_fd = root_open(root);
    TRY(root_fd);
    TRY(root_find(root, root_fd, path, &found));
    entry->kind = S_ISDIR(found.status.st_mode) ? FILE_FOLDER : FILE_REGULAR;
    entry->is_secret = found.is_secret;
    if (entry->kind == FILE_FOLDER || entry->is_secret)
        return 0;

    int result = read_variant(entry, CODING_IDENTITY, root_fd, &found);
    entry->is_unreadable = result == -EACCES;
    if (result < 0)
        return entry->is_unreadable ? 0 : result;
    entry->type = media_type_of_file(path);
    if (root->precompressed)
        read_copies(root, root_fd, entry);
    return 0;
}

/* -ETIMEDOUT, as from a network's disk, is kept for the scope's deadline. */
static int read_blocking(void *argument)
{
    const struct reading *reading = argument;
    int result = read_path(reading->root, reading->entry);
    if (result == -ENOENT)
        reading->entry->kind = FILE_MISSING;
    return result == -ENOENT ? 0 : result == -ETIMEDOUT ? -EIO : result;
}

int file_entry_read(const struct file_root *root, struct slice path, struct file_entry **entry)
{
    size_t size = sizeof **entry + path.size;
    struct file_entry *fresh = malloc(size);
    if (!fresh)
        return -ENOMEM;
    *fresh = (struct file_entry){
        .references = 1, .memory_size = size, .read_ns = fiber_now(), .path_size = path.size};
    slice_put(fresh->path, path);
    int result = offload(OFFLOAD_DISK, read_blocking, &(struct reading){root, fresh});
    if (result < 0)
        file_entry_release(&fresh);
    *entry = fresh;
    return result;
}

static bool is_open(const struct file_variant *variant)
{
    return variant->exists && !variant->bytes;
}

bool file_entry_is_intact(const struct file_entry *entry)
{
    for (size_t i = 0; entry->descriptor_count > 0 && i < CODING_COUNT; i++)
        if (is_open(&entry->variants[i]) &&
            open_file_change(&entry->variants[i].file) != FILE_UNCHANGED)
            return false;
    return true;
}

static int close_files(void *argument)
{
    const struct file_entry *entry = argument;
    for (size_t i = 0; i < CODING_COUNT; i++)
        if (is_open(&entry->variants[i]))
            close(entry->variants[i].file.fd);
    return 0;
}

/* The last close of a deleted file frees its blocks, which can take seconds. */
static void close_off_worker(struct file_entry *entry)
{
    SHIELD(closing);
    if (offload(OFFLOAD_DISK, close_files, entry) < 0)
        close_files(entry);
}

void file_entry_release(struct file_entry **entry)
{
    struct file_entry *released = *entry;
    *entry = NULL;
    if (!released || atomic_fetch_sub(&released->references, 1) > 1)
        return;
    if (released->descriptor_count > 0)
        close_off_worker(released);
    for (size_t i = 0; i < CODING_COUNT; i++)
        free(released->variants[i].bytes);
    free(released);
}
