#include "base/strings/encoding.h"

#include "base/error.h"
#include "base/memory.h"

#include <iconv.h>

static bool convert(struct slice bytes, const char *encoding, struct text *into)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return false;
    char *next = (char *)bytes.data, piece[4096];
    bool is_valid = true;
    while (is_valid && bytes.size > 0) {
        /* Given more than fits, iconv converts much of it again at each call. */
        size_t offered = MIN(bytes.size, sizeof piece / 4), left = offered, room = sizeof piece;
        char *end = piece;
        is_valid = iconv(converter, &next, &left, &end, &room) != (size_t)-1 ||
                   (last_error() == -EINVAL && offered < bytes.size);
        bytes.size -= offered - left;
        text_add(into, (struct slice){piece, sizeof piece - room});
    }
    iconv_close(converter);
    return is_valid;
}

static struct slice without(struct slice bytes, struct slice mark)
{
    while (slice_starts_with(bytes, mark))
        bytes = slice_after(bytes, mark.size);
    return bytes;
}

static bool is_ascii(struct slice bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        if (bytes.data[i] & 0x80)
            return false;
    return true;
}

static bool decode(struct slice bytes, struct text *into)
{
    if (slice_starts_with(bytes, SLICE("\xff\xfe")) || (bytes.size > 1 && !bytes.data[1]))
        return convert(without(bytes, SLICE("\xff\xfe")), "UTF-16LE", into);
    if (slice_starts_with(bytes, SLICE("\xfe\xff")) || (bytes.size > 1 && !bytes.data[0]))
        return convert(without(bytes, SLICE("\xfe\xff")), "UTF-16BE", into);
    struct slice unmarked = without(bytes, UTF8_MARK);
    if (convert(unmarked, "UTF-8", into))
        return true;
    /* What has shown itself to be UTF-8 would be garbled as anything else. */
    return unmarked.size == bytes.size && is_ascii(text_slice(into)) &&
           convert(slice_after(bytes, into->size), "WINDOWS-1252", into);
}

bool encoding_decode(struct slice bytes, struct text *into)
{
    text_add(into, SLICE(""));
    bool is_valid = decode(bytes, into);
    size_t size = into->size;
    into->size = strlen(must(into->failed ? NULL : into->data));
    return is_valid && into->size == size;
}
