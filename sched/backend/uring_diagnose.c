#include "sched/ring.h"

#include <stdio.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

static bool disabled_by_sysctl(void)
{
    FILE *file = fopen("/proc/sys/kernel/io_uring_disabled", "re");
    if (!file)
        return false;
    int setting = fgetc(file);
    fclose(file);
    return setting == '1' || setting == '2';
}

static const char *likely_cause(int error)
{
    bool refused = error == -EPERM || error == -EACCES;
    if (refused && disabled_by_sysctl())
        return "the sysctl kernel.io_uring_disabled turns it off; set that to 0";
    if ((refused || error == -ENOSYS) && prctl(PR_GET_SECCOMP) > 0)
        return "a seccomp filter denies it, as the default profiles of Docker and containerd do; "
               "allow io_uring_setup, io_uring_enter and io_uring_register";
    if (refused)
        return "a security policy such as SELinux or AppArmor denies it";
    if (error == -ENOSYS)
        return "this kernel or sandbox was built without it";
    if (error == -ENOMEM)
        return "rings count against the limit on locked memory; raise `ulimit -l`, or use fewer "
               "workers";
    if (error == -EMFILE || error == -ENFILE)
        return "no descriptor is left; raise `ulimit -n`";
    return "weft needs Linux 6.1 or later";
}

int uring_diagnose(int error, struct problem *problem)
{
    struct utsname system = {0};
    uname(&system);
    return problem_set(problem, error,
                       "io_uring is not available (%s, on Linux %s). Likely cause: %s",
                       error_text(error), system.release, likely_cause(error));
}
