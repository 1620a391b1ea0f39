#include "config/value/file_set.h"

#include "base/error.h"
#include "base/hash/fingerprint.h"
#include "base/memory.h"

#include <fnmatch.h>
#include <glob.h>
#include <sys/stat.h>

#define WILDCARDS "*?["

/* The first byte of each pattern in a set. */
enum { IS_PATH = 'p', IS_GLOB = 'g' };

bool file_pattern_has_wildcard(const char *pattern)
{
    return strpbrk(pattern, WILDCARDS);
}

static bool is_backup(const char *path)
{
    static const char *const patterns[] = {"*~",    "#*#",      "*.bak",   "*.orig",   "*.sw[op]",
                                           "*.tmp", "*.dpkg-*", "*.ucf-*", "*.rpmnew", "*.rpmsave"};
    const char *slash = strrchr(path, '/');
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], slash ? slash + 1 : path, 0) == 0)
            return true;
    return false;
}

/* A broken link is wanted, so that it is reported and no site goes missing in silence. */
static bool is_wanted(const char *path)
{
    struct stat status;
    return !is_backup(path) && (stat(path, &status) < 0 || S_ISREG(status.st_mode));
}

static int stops_search(const char *folder, int error)
{
    (void)folder;
    return error != ENOENT && error != ENOTDIR;
}

static int by_bytes(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static bool list_files(const char *entry, struct file_list *list)
{
    if (*entry == IS_PATH) {
        list->paths = must(calloc(1, sizeof(char *)));
        list->paths[list->count++] = must(strdup(entry + 1));
        return true;
    }
    glob_t found = {0};
    int result = glob(entry + 1, GLOB_NOSORT, stops_search, &found);
    list->paths = must(calloc(found.gl_pathc + 1, sizeof(char *)));
    for (size_t i = 0; result == 0 && i < found.gl_pathc; i++)
        if (is_wanted(found.gl_pathv[i]))
            list->paths[list->count++] = must(strdup(found.gl_pathv[i]));
    globfree(&found);
    qsort(list->paths, list->count, sizeof(char *), by_bytes);
    return result == 0 || result == GLOB_NOMATCH;
}

static uint64_t add_stamps(uint64_t stamp, const struct file_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        stamp =
            fingerprint_add_stamp(fingerprint_add(stamp, slice_of(list->paths[i])), list->paths[i]);
    return stamp;
}

bool file_set_add(struct file_set *set, const char *base_file, const char *pattern,
                  struct file_list *list)
{
    struct text *patterns = &set->patterns;
    size_t start = patterns->size;
    bool is_glob = file_pattern_has_wildcard(pattern);
    text_format(patterns, "%c", is_glob ? IS_GLOB : IS_PATH);
    const char *slash = *pattern == '/' ? NULL : strrchr(base_file, '/');
    for (const char *at = base_file; slash && at <= slash; at++)
        text_format(patterns, "%s%c", is_glob && strchr(WILDCARDS "\\", *at) ? "\\" : "", *at);
    text_add(patterns, (struct slice){pattern, strlen(pattern) + 1});

    bool is_readable = list_files(must(patterns->failed ? NULL : patterns->data + start), list);
    set->stamp = add_stamps(set->stamp, list);
    return is_readable;
}

uint64_t file_set_stamp_now(const struct file_set *set)
{
    uint64_t stamp = 0;
    for (size_t at = 0; at < set->patterns.size; at += strlen(set->patterns.data + at) + 1) {
        FILE_LIST(list);
        list_files(set->patterns.data + at, &list);
        stamp = add_stamps(stamp, &list);
    }
    return stamp;
}

void file_set_release(struct file_set *set)
{
    text_release(&set->patterns);
    set->stamp = 0;
}

void file_list_release(struct file_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->paths[i]);
    free(list->paths);
}
