#include "metrics/process.h"

#include "base/clock.h"
#include "base/slice.h"

#include <dirent.h>
#include <fcntl.h>
#include <math.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static uint64_t started_ns;

__attribute__((constructor)) static void note_start(void)
{
    started_ns = clock_read(CLOCK_REALTIME);
}

static double start_time_seconds(void)
{
    return (double)started_ns / SECOND;
}

static double cpu_seconds(void)
{
    return (double)clock_read(CLOCK_PROCESS_CPUTIME_ID) / SECOND;
}

static double statm_bytes(unsigned field)
{
    int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return NAN;
    char line[128];
    ssize_t size = read(file, line, sizeof line);
    close(file);

    struct slice rest = {line, (size_t)MAX(size, 0)};
    while (field--)
        slice_split(&rest, ' ');
    uint64_t pages;
    return slice_to_number(slice_split(&rest, ' '), &pages) ? (double)pages * getpagesize() : NAN;
}

static double virtual_bytes(void)
{
    return statm_bytes(0);
}

static double resident_bytes(void)
{
    return statm_bytes(1);
}

static double open_descriptors(void)
{
    /* From Linux 6.2 the folder's size is the count, which saves a walk over every connection. */
    struct stat status;
    if (stat("/proc/self/fd", &status) == 0 && status.st_size > 0)
        return (double)status.st_size;

    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return NAN;
    int count = -3; /* for ".", ".." and the folder's own descriptor */
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static double max_descriptors(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? (double)limit.rlim_cur : NAN;
}

const struct process_family process_families[] = {
    {{"process_cpu_seconds_total", METRIC_TYPE_COUNTER, .help = "User and system CPU time used."},
     cpu_seconds},
    {{"process_resident_memory_bytes", METRIC_TYPE_GAUGE, .help = "Memory that is resident."},
     resident_bytes},
    {{"process_virtual_memory_bytes", METRIC_TYPE_GAUGE, .help = "Address space that is mapped."},
     virtual_bytes},
    {{"process_open_fds", METRIC_TYPE_GAUGE, .help = "File descriptors that are open."},
     open_descriptors},
    {{"process_max_fds", METRIC_TYPE_GAUGE, .help = "The limit on open file descriptors."},
     max_descriptors},
    {{"process_start_time_seconds", METRIC_TYPE_GAUGE,
      .help = "When the process started, in Unix time."},
     start_time_seconds},
    {.read = NULL},
};
