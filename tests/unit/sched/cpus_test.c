#include "tests/unit/support/unit.h"

#include "sched/primitives/cpus.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[] = "/tmp/weft-cgroup-XXXXXX";

static void put(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

TEST(the_tightest_quota_above_the_group_counts)
{
    mkdir("v2", 0700);
    mkdir("v2/pod", 0700);
    mkdir("v2/pod/app", 0700);
    put("membership", "0::/pod/app\n");
    put("v2/pod/app/cpu.max", "max 100000\n");
    assert_int_equal(cpus_in_quota("membership", "v2"), UINT_MAX);
    put("v2/pod/cpu.max", "250000 100000\n");
    assert_int_equal(cpus_in_quota("membership", "v2"), 3);
    put("v2/cpu.max", "10000 100000\n");
    assert_int_equal(cpus_in_quota("membership", "v2"), 1);
}

TEST(version_1_is_read_too)
{
    mkdir("v1", 0700);
    mkdir("v1/cpu", 0700);
    put("membership", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n");
    put("v1/cpu/cpu.cfs_period_us", "100000\n");
    put("v1/cpu/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(cpus_in_quota("membership", "v1"), UINT_MAX);
    put("v1/cpu/cpu.cfs_quota_us", "400000\n");
    assert_int_equal(cpus_in_quota("membership", "v1"), 4);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tightest_quota_above_the_group_counts),
        cmocka_unit_test(version_1_is_read_too),
    };
    if (!mkdtemp(folder) || chdir(folder) < 0)
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return failures;
}
