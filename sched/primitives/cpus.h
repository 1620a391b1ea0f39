/* How many CPUs the process can really use. */
#pragma once

/* The lower of its affinity and its cgroup quota; at least 1. */
unsigned cpus_available(void);

/* The tightest quota of the process's cgroup and those above it, version 1 or 2, in CPUs rounded
 * up; UINT_MAX if there is none. `membership` is the path of /proc/self/cgroup, and `mount` that of
 * /sys/fs/cgroup. */
unsigned cpus_in_quota(const char *membership, const char *mount);
