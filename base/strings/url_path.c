#include "base/strings/url_path.h"

struct walk {
    struct slice rest; /* from a separator */
    unsigned interpretation;
    char *text;
    size_t size, depth;
    size_t fixed_depth; /* servers disagree on what a ".." would remove of these segments */
    struct path *path;
    size_t marked_depth;
    struct slice after_mark;
};

bool path_is_plain(struct slice raw)
{
    char last = 0;
    for (size_t i = 0; i < raw.size; last = raw.data[i++]) {
        char byte = raw.data[i];
        if (byte == '%' || byte == '\\' || byte == ';' ||
            (last == '/' && (byte == '/' || byte == '.')))
            return false;
    }
    return true;
}

bool path_has_dot_segment(struct slice raw)
{
    size_t size = 0, dots = 0; /* of the segment's name, so far */
    for (size_t i = 0; i < raw.size; i++) {
        int byte = (unsigned char)raw.data[i];
        if (byte == '%' && i + 2 < raw.size && ascii_hex_value(raw.data[i + 1]) >= 0 &&
            ascii_hex_value(raw.data[i + 2]) >= 0) {
            byte = ascii_hex_value(raw.data[i + 1]) << 4 | ascii_hex_value(raw.data[i + 2]);
            i += 2;
        }
        bool is_slash = byte == '/' || byte == '\\';
        if ((is_slash || byte == ';' || byte == '\0') && dots == size && (size == 1 || size == 2))
            return true;
        size = is_slash ? 0 : size + 1;
        dots = is_slash ? 0 : dots + (byte == '.');
    }
    return dots == size && (size == 1 || size == 2);
}

static int refuse(struct walk *walk, const char *cause)
{
    walk->path->cause = cause;
    return -EINVAL;
}

/* Returns the byte that `rest` starts with, decoded, and sets `spelling` to how it is written. */
static int peek(struct walk *walk, struct slice *spelling)
{
    const char *at = walk->rest.data;
    *spelling = slice_first(walk->rest, *at == '%' ? 3 : 1);
    if (*at != '%')
        return (unsigned char)*at;
    if (spelling->size < 3 || ascii_hex_value(at[1]) < 0 || ascii_hex_value(at[2]) < 0)
        return refuse(walk, "The path has a % that starts no escape");
    int byte = ascii_hex_value(at[1]) << 4 | ascii_hex_value(at[2]);
    return byte ? byte : refuse(walk, "The path has an encoded NUL");
}

static bool at_plain_border(const struct walk *walk)
{
    return walk->rest.size == 0 || walk->rest.data[0] == '/';
}

static void put(struct walk *walk, int byte)
{
    struct slice normal = byte == '/'   ? SLICE("%2F")
                          : byte == '%' ? SLICE("%25")
                                        : (struct slice){&(char){(char)byte}, 1};
    slice_put(walk->text + walk->size, normal);
    walk->size += normal.size;
}

/* Moves a separator and a segment from `rest` to the text. Returns the ambiguities about the
 * segment. */
static int copy_segment(struct walk *walk)
{
    struct slice spelling;
    TRY(peek(walk, &spelling));
    walk->text[walk->size++] = '/';
    unsigned ambiguities = at_plain_border(walk) ? 0 : PATH_HIDDEN_SLASHES;
    for (;;) {
        walk->rest = slice_after(walk->rest, spelling.size);
        if (at_plain_border(walk))
            return (int)ambiguities;
        int byte = peek(walk, &spelling);
        TRY(byte);
        bool is_slash = byte == '/' || byte == '\\';
        ambiguities |= is_slash ? PATH_HIDDEN_SLASHES : byte == ';' ? PATH_PARAMETERS : 0;
        if (is_slash && walk->interpretation & PATH_HIDDEN_SLASHES)
            return (int)ambiguities;
        if (!(ambiguities & walk->interpretation & PATH_PARAMETERS))
            put(walk, byte);
    }
}

static int go_to_parent(struct walk *walk, bool is_ambiguous)
{
    if (is_ambiguous || (walk->depth > 0 && walk->depth == walk->fixed_depth))
        return refuse(walk, "The path has a .. that servers read in different ways");
    if (walk->depth > 0) {
        walk->size = (size_t)((char *)memrchr(walk->text, '/', walk->size) - walk->text);
        walk->depth--;
    } else if (walk->marked_depth == 0) {
        walk->after_mark = walk->rest;
    }
    return 0;
}

static int take_segment(struct walk *walk)
{
    size_t start = walk->size;
    int ambiguities = copy_segment(walk);
    TRY(ambiguities);
    walk->path->ambiguities |= (unsigned)ambiguities;

    struct slice name = {walk->text + start + 1, walk->size - start - 1};
    if (slice_starts_with(SLICE(".."), name)) {
        walk->size = start;
        if (name.size == 2)
            TRY(go_to_parent(walk, ambiguities));
        if (walk->rest.size == 0)
            walk->text[walk->size++] = '/';
    } else if (++walk->depth == walk->marked_depth) {
        walk->after_mark = walk->rest;
    }
    /* A parameter on an ordinary name leaves it one segment to every server. */
    if (name.size == 0 || ambiguities & PATH_HIDDEN_SLASHES ||
        (ambiguities && walk->size <= start + 1))
        walk->fixed_depth = walk->depth;
    return 0;
}

static int walk_to_end(struct walk *walk)
{
    *walk->path = (struct path){0};
    walk->after_mark = walk->rest;
    while (walk->rest.size)
        TRY(take_segment(walk));
    walk->path->text = (struct slice){walk->text, walk->size};
    return 0;
}

int path_normalise(struct slice raw, unsigned interpretation, char *storage, struct path *path)
{
    return walk_to_end(&(struct walk){raw, interpretation, storage, .path = path});
}

struct slice path_after(struct slice raw, unsigned interpretation, char *storage, size_t depth)
{
    struct path path;
    struct walk walk = {raw, interpretation, storage, .path = &path, .marked_depth = depth};
    walk_to_end(&walk);
    return walk.after_mark;
}
