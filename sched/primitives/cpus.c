#include "sched/primitives/cpus.h"

#include "base/slice.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

/* The file's word at `position` as a number, or 0: "max" and "-1" both mean no quota. */
static uint64_t read_number(const char *mount, const char *controller, struct slice group,
                            const char *name, unsigned position)
{
    char path[PATH_MAX], line[64] = "";
    snprintf(path, sizeof path, "%s%s%.*s/%s", mount, controller, SLICE_FORMAT(group), name);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    IGNORE(fgets(line, sizeof line, file));
    fclose(file);

    struct slice words = {line, strcspn(line, "\n")};
    while (position--)
        slice_split(&words, ' ');
    uint64_t number;
    return slice_to_number(slice_split(&words, ' '), &number) ? number : 0;
}

static unsigned quota_of(const char *mount, struct slice group)
{
    uint64_t quota = read_number(mount, "", group, "cpu.max", 0);
    uint64_t period = read_number(mount, "", group, "cpu.max", 1);
    if (!period) {
        quota = read_number(mount, "/cpu", group, "cpu.cfs_quota_us", 0);
        period = read_number(mount, "/cpu", group, "cpu.cfs_period_us", 0);
    }
    return quota && period ? (unsigned)MIN((quota + period - 1) / period, UINT_MAX) : UINT_MAX;
}

static unsigned tightest_quota(const char *mount, struct slice group)
{
    unsigned cpus = quota_of(mount, group);
    for (const char *slash; (slash = memrchr(group.data, '/', group.size));) {
        group.size = (size_t)(slash - group.data);
        unsigned above = quota_of(mount, group);
        cpus = MIN(cpus, above);
    }
    return cpus;
}

static bool governs_cpu(struct slice controllers)
{
    bool found = controllers.size == 0;
    while (controllers.size)
        found |= slice_equals(slice_split(&controllers, ','), SLICE("cpu"));
    return found;
}

unsigned cpus_in_quota(const char *membership, const char *mount)
{
    unsigned cpus = UINT_MAX;
    FILE *file = fopen(membership, "re");
    if (!file)
        return cpus;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        struct slice rest = {line, strcspn(line, "\n")};
        slice_split(&rest, ':');
        if (governs_cpu(slice_split(&rest, ':'))) {
            unsigned quota = tightest_quota(mount, rest);
            cpus = MIN(cpus, quota);
        }
    }
    fclose(file);
    return cpus;
}

unsigned cpus_available(void)
{
    cpu_set_t set;
    long allowed = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set)
                                                               : sysconf(_SC_NPROCESSORS_ONLN);
    unsigned quota = cpus_in_quota("/proc/self/cgroup", "/sys/fs/cgroup");
    return allowed < 1 ? 1 : MIN((unsigned)allowed, quota);
}
