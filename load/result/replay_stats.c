#include "load/result/replay_stats.h"

#include "base/strings/token.h"
#include "load/model/workload.h"
#include "load/util/array.h"
#include "load/util/json_build.h"

enum { MOST_READ_GROUPS = 4096 };

static unsigned key_of(struct status_pair pair)
{
    return pair.logged * STATUS_LIMIT + pair.replayed;
}

void status_pairs_add(struct status_pairs *pairs, struct status_pair pair)
{
    size_t low = 0;
    for (size_t high = pairs->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (key_of(pairs->items[middle]) < key_of(pair))
            low = middle + 1;
        else
            high = middle;
    }
    if (low < pairs->count && key_of(pairs->items[low]) == key_of(pair)) {
        pairs->items[low].count += pair.count;
        return;
    }
    struct status_pair *last = PUSH(*pairs), *place = &pairs->items[low];
    memmove(place + 1, place, (size_t)(last - place) * sizeof pair);
    *place = pair;
}

struct replay_stats *replay_stats_create(void)
{
    return must(calloc(1, sizeof(struct replay_stats)));
}

void replay_stats_destroy(struct replay_stats *stats)
{
    if (!stats)
        return;
    for (size_t i = 0; i < stats->groups.count; i++)
        free(stats->groups.items[i].pairs.items);
    free(stats->groups.items);
    arena_release(&stats->arena);
    free(stats);
}

static struct status_pairs *pairs_of(struct replay_stats *stats, const char *name)
{
    for (size_t i = 0; i < stats->groups.count; i++)
        if (strcmp(stats->groups.items[i].name, name) == 0)
            return &stats->groups.items[i].pairs;
    struct group_statuses *group = PUSH(stats->groups);
    *group = (struct group_statuses){.name = must(arena_string(&stats->arena, slice_of(name)))};
    return &group->pairs;
}

void replay_stats_add(struct replay_stats *stats, const char *group,
                      const struct status_pairs *pairs)
{
    struct status_pairs *into = pairs->count ? pairs_of(stats, group) : NULL;
    for (size_t i = 0; i < pairs->count; i++)
        status_pairs_add(into, pairs->items[i]);
}

static void add_tally(struct log_tally *into, const struct log_tally *from)
{
    into->lines += from->lines;
    into->delayed += from->delayed;
    for (enum omission omission = 0; omission < OMISSION_COUNT; omission++)
        into->omitted[omission] += from->omitted[omission];
    for (size_t i = 0; i < MOST_NAMED_METHODS && *from->methods[i].name; i++)
        log_tally_name_method(into, slice_of(from->methods[i].name), from->methods[i].count);
}

static int by_count_falling(const void *a, const void *b)
{
    const struct status_change *first = a, *second = b;
    if (first->pair.count != second->pair.count)
        return first->pair.count < second->pair.count ? 1 : -1;
    return strcmp(first->group, second->group);
}

struct status_changes replay_stats_changes(const struct replay_stats *stats)
{
    struct status_changes changes = {0};
    for (size_t i = 0; i < stats->groups.count; i++) {
        const struct group_statuses *group = &stats->groups.items[i];
        for (size_t j = 0; j < group->pairs.count; j++) {
            struct status_pair pair = group->pairs.items[j];
            if (pair.logged != 0 && pair.logged != pair.replayed)
                *PUSH(changes) = (struct status_change){group->name, pair};
        }
    }
    if (changes.count > 0)
        qsort(changes.items, changes.count, sizeof *changes.items, by_count_falling);
    return changes;
}

void replay_stats_merge(struct replay_stats *into, const struct replay_stats *from,
                        enum replay_relation relation)
{
    if (relation == REPLAY_OTHER_RUN)
        add_tally(&into->tally, &from->tally);
    else if (from->tally.lines > into->tally.lines)
        into->tally = from->tally;
    for (size_t i = 0; i < from->groups.count; i++)
        replay_stats_add(into, from->groups.items[i].name, &from->groups.items[i].pairs);
}

static json_t *status_json(unsigned status)
{
    return status ? json_count(status) : json_null();
}

static json_t *pairs_json(const struct status_pairs *pairs)
{
    json_t *list = json_array();
    for (const struct status_pair *pair = pairs->items; pair < pairs->items + pairs->count; pair++)
        json_append(list, json_pack("{so so so}", "logged", status_json(pair->logged), "replayed",
                                    status_json(pair->replayed), "count", json_count(pair->count)));
    return list;
}

json_t *replay_stats_to_json(const struct replay_stats *stats)
{
    const struct log_tally *tally = &stats->tally;
    json_t *omitted = json_object(), *methods = json_object(), *statuses = json_object();
    for (enum omission omission = 0; omission < OMISSION_COUNT; omission++)
        json_put(omitted, omission_key(omission), json_count(tally->omitted[omission]));
    for (size_t i = 0; i < MOST_NAMED_METHODS && *tally->methods[i].name; i++)
        json_put(methods, tally->methods[i].name, json_count(tally->methods[i].count));
    for (size_t i = 0; i < stats->groups.count; i++)
        json_put(statuses, stats->groups.items[i].name, pairs_json(&stats->groups.items[i].pairs));
    return json_pack("{so so so so so}", "lines", json_count(tally->lines), "left_out", omitted,
                     "methods_left_out", methods, "delayed", json_count(tally->delayed), "statuses",
                     statuses);
}

static void read_tally(struct json_reader *reader, const json_t *json, struct log_tally *tally)
{
    const json_t *omitted = read_member(reader, json, "left_out", JSON_OBJECT);
    tally->lines = read_count(reader, json, "lines");
    tally->delayed = read_count(reader, json, "delayed");
    for (enum omission omission = 0; omission < OMISSION_COUNT; omission++)
        tally->omitted[omission] = read_count(reader, omitted, omission_key(omission));
    json_t *methods = read_member(reader, json, "methods_left_out", JSON_OBJECT), *count;
    const char *name;
    json_object_foreach(methods, name, count)
        if (reader_check(reader, is_token(slice_of(name)), "methods_left_out"))
            log_tally_name_method(tally, slice_of(name),
                                  reader_below(reader, count, READER_MOST, "methods_left_out"));
}

static unsigned read_status(struct json_reader *reader, const json_t *json, const char *key)
{
    const json_t *status = json_object_get(json, key);
    return json_is_null(status) ? 0 : (unsigned)reader_below(reader, status, STATUS_LIMIT, key);
}

/* They must be in order, which makes adding each one quick. */
static void read_pairs(struct json_reader *reader, const json_t *list, struct status_pairs *pairs)
{
    reader_check(reader, json_is_array(list), "statuses");
    for (size_t i = 0; i < json_array_size(list) && !reader->failed; i++) {
        const json_t *json = json_array_get(list, i);
        struct status_pair pair = {read_status(reader, json, "logged"),
                                   read_status(reader, json, "replayed"),
                                   read_count(reader, json, "count")};
        bool is_last = pairs->count == 0 || key_of(pairs->items[pairs->count - 1]) < key_of(pair);
        if (reader_check(reader, is_last, "statuses"))
            status_pairs_add(pairs, pair);
    }
}

struct replay_stats *replay_stats_read(struct json_reader *reader, const json_t *document)
{
    const json_t *json = json_object_get(document, "replay");
    if (!json)
        return NULL;
    struct replay_stats *stats = replay_stats_create();
    read_tally(reader, json, &stats->tally);
    json_t *statuses = read_member(reader, json, "statuses", JSON_OBJECT), *list;
    const char *name;
    if (reader_check(reader, json_object_size(statuses) <= MOST_READ_GROUPS, "statuses"))
        json_object_foreach(statuses, name, list)
            read_pairs(reader, list, pairs_of(stats, name));
    return stats;
}
