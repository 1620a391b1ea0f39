/* A level that changes over the time of a phase: its number of users, or its rate. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The level moves evenly between two times, which count from the start of the phase. */
struct stage {
    uint64_t start_ns, end_ns;
    double from, to;
};

/* Each starts where the one before ends. One that takes no time is a jump. */
struct stages {
    const struct stage *items;
    size_t count;
};

/* There must be a stage. After the last, the level stays. */
double stages_level_at(const struct stages *stages, uint64_t elapsed_ns);
