#include "load/compare/runs.h"

#include "base/log.h"
#include "base/memory.h"
#include "load/result/result_read.h"
#include "load/result/settings_difference.h"

#include <sys/stat.h>

enum { LEAST_RUNS = 3 };

static int check_run(const struct saved_run *run, const struct saved_run *first,
                     struct problem *problem)
{
    static const char *const may_differ[] = {"seed", "shard", "start_at", "url", NULL};
    if (run->result->outcome == OUTCOME_INTERRUPTED)
        return problem_set(problem, -EINVAL, "%s is of a run that was interrupted", run->path);
    if (run->result->all.stats.ok == 0)
        return problem_set(problem, -EINVAL, "%s is of a run with no successful op", run->path);
    if (run->result->controls.count > 0)
        log_warning("the load was changed through /controls during %s", run->path);
    TEXT(differences);
    settings_write_differences(&differences, first->result->settings, run->result->settings,
                               may_differ);
    if (differences.size == 0)
        return 0;
    return problem_set(problem, -EINVAL, "%s and %s were run with different settings: %s",
                       first->path, run->path, differences.data);
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat x, y;
    return stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

/* A run that counted twice would make its side look steadier than it is. */
static int check_paths(enum side side, const char *const *paths, size_t count,
                       struct problem *problem)
{
    if (count < LEAST_RUNS)
        return problem_set(problem, -EINVAL,
                           "each side needs at least %d runs, to tell a change from the spread "
                           "between runs; there %s %zu %s --vs",
                           LEAST_RUNS, count == 1 ? "is" : "are", count,
                           side == SIDE_BEFORE ? "before" : "after");
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < i; j++)
            if (is_same_file(paths[i], paths[j]))
                return problem_set(problem, -EINVAL, "%s is given twice on one side", paths[i]);
    return 0;
}

int run_sets_read(struct run_sets *sets, enum side side, const char *const *paths, size_t count,
                  struct problem *problem)
{
    TRY(check_paths(side, paths, count, problem));
    struct saved_run *runs = sets->sides[side].items = must(calloc(count, sizeof *runs));
    for (size_t i = 0; i < count; i++) {
        runs[i] = (struct saved_run){paths[i], result_read(paths[i], problem)};
        if (!runs[i].result)
            return -EINVAL;
        sets->sides[side].count++;
        TRY(check_run(&runs[i], &sets->sides[SIDE_BEFORE].items[0], problem));
    }
    return 0;
}

void run_sets_release(struct run_sets *sets)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        for (size_t i = 0; i < sets->sides[side].count; i++)
            result_destroy(sets->sides[side].items[i].result);
        free(sets->sides[side].items);
    }
}

bool run_sets_include(const struct run_sets *sets, const char *path)
{
    for (enum side side = 0; side < SIDE_COUNT; side++)
        for (size_t i = 0; i < sets->sides[side].count; i++)
            if (is_same_file(sets->sides[side].items[i].path, path))
                return true;
    return false;
}
