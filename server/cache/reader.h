/* Finding an entry in the store, and reading its body, perhaps while a fill still appends to it. */
#pragma once

#include "base/list.h"
#include "server/cache/store.h"

/* What a request looks for. */
struct cache_query {
    struct slice key;
    struct slice url; /* what purges go by; only fills use it */
    /* The request's variant under an entry's `vary`, which is not empty. The bytes must last until
     * the next call. It runs under a lock, and so must not park or call the store. */
    struct slice (*variant)(struct slice vary, void *context);
    void *context;
};

/* What is stored beside a body. It never changes. */
struct cache_entry {
    struct slice head;    /* any bytes; the store's copy is aligned to 8 */
    struct slice vary;    /* an entry replaces those of its key that have another `vary`, */
    struct slice variant; /* and the one that has the same `variant` */
    struct slice tags;    /* separated by spaces */
};

/* Keeps an entry and its body alive, whatever the store does with them. The caller supplies the
 * storage, zeroed, and must not move it while it is open. One fiber uses it at a time. */
struct cache_reader {
    const struct cache_entry *entry; /* NULL unless it is open */

    /* The store's. */
    struct cache_item *item;
    struct cache_hot_slot *slot;
    struct cache_block *block;
    uint64_t block_offset, offset;
    uint64_t needed_from; /* of a follower: the fill may free what lies before this */
    struct link follower;
    struct latch *latch;
    bool is_following; /* the body was not complete when the reader was opened */
};

#define CACHE_READER(variable) AT_EXIT(cache_reader_close) struct cache_reader variable = {0}

enum cache_found {
    CACHE_FOUND,
    CACHE_NO_KEY,
    CACHE_NO_VARIANT,
};

/* Opens `reader` on the newest entry for the query, fresh or not. Does not park. */
enum cache_found cache_find(struct cache_store *store, const struct cache_query *query,
                            struct cache_reader *reader);

/* Does nothing to a closed reader. Close a reader that will not be read soon, unless its body is
 * complete: a fill that has outgrown the store waits for its slowest reader. */
void cache_reader_close(struct cache_reader *reader);

/* Opens `copy` at the start of the same entry. False if the body is not complete. */
MUST_CHECK bool cache_reader_copy(struct cache_reader *copy, const struct cache_reader *reader);

bool cache_reader_is_complete(const struct cache_reader *reader);

#define CACHE_LENGTH_UNKNOWN UINT64_MAX

/* Of the whole body: known once it is complete, or if the fill stated it. */
uint64_t cache_reader_length(const struct cache_reader *reader);

/* No other body has this number, and a refresh keeps it. In the key of something that was made from
 * the body, such as a compressed copy, it makes that unreachable as soon as the body is. */
uint64_t cache_reader_body_id(const struct cache_reader *reader);

/* Sets where the next read begins. It may go backwards only in a complete body. */
void cache_reader_seek(struct cache_reader *reader, uint64_t offset);

/* Gives the next piece, which is valid until the next call on the reader, and is empty at the end.
 * Parks while the fill has no more; an `until_ns` of 0 gives -ETIME instead. Returns 0, the error
 * of a wait, or -EPIPE after the last byte of a body that was cut short. */
MUST_CHECK int cache_read(struct cache_reader *reader, uint64_t until_ns, struct slice *piece);

/* Takes the reader's entry out of the store, if it is still there. The reader stays open. */
void cache_remove(const struct cache_reader *reader);
