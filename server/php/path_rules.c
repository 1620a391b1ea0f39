#include "server/php/path_rules.h"

#include <fnmatch.h>

static bool is_among(struct slice word, const char *const *words)
{
    for (; *words; words++)
        if (slice_equals_ignoring_case(word, slice_of(*words)))
            return true;
    return false;
}

static struct slice leading_letters(struct slice text)
{
    size_t size = 0;
    while (size < text.size && ascii_lower(text.data[size]) >= 'a' &&
           ascii_lower(text.data[size]) <= 'z')
        size++;
    return slice_first(text, size);
}

/* PHP's own extensions count anywhere, and only by their letters: a.php5, a.php~ and a.php.gz.
 * Drupal's count only at the end, since a.module.css is a style sheet. */
bool php_path_is_source(struct slice path)
{
    static const char *const code[] = {"php", "phps", "phpt", "pht", "phtml", "phar", "inc", NULL};
    static const char *const drupal[] = {"module", "install", "theme", "profile", "engine", NULL};
    static const char *const copies[] = {"bak", "old", "orig", "save", "swp", NULL};
    path = slice_chop(path, '/');
    const char *slash = path.size > 0 ? memrchr(path.data, '/', path.size) : NULL;
    struct slice rest = slash ? slice_after(path, (size_t)(slash - path.data)) : path;
    struct slice extension = {0};
    for (slice_split(&rest, '.'); rest.size > 0;) {
        extension = slice_split(&rest, '.');
        if (is_among(leading_letters(extension), code))
            return true;
    }
    return is_among(slice_chop(extension, '~'), drupal) || is_among(extension, copies);
}

/* A pattern that matches a folder matches all that is in it. */
static bool matches(const char *pattern, const char *path, int flags)
{
    flags |= FNM_PATHNAME | FNM_LEADING_DIR;
    if (pattern[0] == '/' || pattern[0] == '\0')
        return fnmatch(pattern, path, flags) == 0;
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
        if (fnmatch(pattern, slash + 1, flags) == 0)
            return true;
    return false;
}

static bool any_matches(const php_patterns *patterns, const char *path, int flags)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (matches(patterns->items[i], path, flags))
            return true;
    return false;
}

/* What forbids ignores case, as some file systems do. */
bool php_path_is_hidden(const struct php_config *config, const char *path)
{
    return any_matches(&config->hide, path, FNM_CASEFOLD);
}

bool php_path_may_run(const struct php_config *config, const char *path)
{
    return any_matches(&config->scripts, path, 0) &&
           !any_matches(&config->uploads, path, FNM_CASEFOLD) && !php_path_is_hidden(config, path);
}
