/* fuzzer --TARGET [LIBFUZZER_ARGUMENT...]. With no target, it lists them. */
#include "tests/fuzz/target.h"

int LLVMFuzzerRunDriver(int *count, char ***words, int (*test)(const uint8_t *, size_t));

static const struct fuzz_target *target;

struct command_line {
    int count;
    char **words;
};

static int test(const uint8_t *data, size_t size)
{
    fuzz_run(target, (struct slice){(const char *)data, size});
    return 0;
}

static int drive(void *argument)
{
    struct command_line *line = argument;
    return LLVMFuzzerRunDriver(&line->count, &line->words, test);
}

/* The name is a flag that libFuzzer ignores, and so hands on to the processes that it starts. */
int main(int count, char **words)
{
    for (target = fuzz_targets; target->name; target++) {
        if (count == 1)
            puts(target->name);
        else if (strncmp(words[1], "--", 2) == 0 && strcmp(words[1] + 2, target->name) == 0)
            return fuzz_within(target, drive, &(struct command_line){count, words});
    }
    if (count > 1)
        fprintf(stderr, "%s names no target\n", words[1]);
    return count > 1;
}
