/* Replays what fuzzing has found, and has h11 read the HTTP that weft writes meanwhile. */
#include "tests/unit/support/unit.h"

#include "base/memory.h"
#include "tests/fuzz/relay.h"

#include <signal.h>
#include <zlib.h>

struct replay {
    const struct fuzz_target *target;
    gzFile corpus;
    unsigned count;
};

static const struct replay *current;

static void name_the_input(int number)
{
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): the program is ending anyway */
    fprintf(stderr, "at input %u of the corpus %s\n", current->count, current->target->name);
    (void)number;
}

/* tests/fuzz/corpus.py has the format. Each input gets memory of just its size. */
static int replay_all(void *argument)
{
    struct replay *replay = argument;
    for (uint8_t length[2]; gzread(replay->corpus, length, sizeof length) == sizeof length;) {
        unsigned size = length[0] << 8 | length[1];
        char *input = must(malloc(size ?: 1));
        REQUIRE(gzread(replay->corpus, input, size) == (int)size);
        fuzz_run(replay->target, (struct slice){input, size});
        free(input);
        replay->count++;
    }
    return 0;
}

static void replay_corpus(const struct fuzz_target *target)
{
    TEXT(path);
    text_format(&path, FUZZ_FOLDER "/corpus/%s.gz", target->name);
    struct replay replay = {target, .corpus = gzopen(path.data, "rb")};
    assert_non_null(replay.corpus);
    current = &replay;
    signal(SIGABRT, name_the_input);
    assert_int_equal(fuzz_within(target, replay_all, &replay), 0);
    signal(SIGABRT, SIG_DFL);
    current = NULL;
    assert_int_equal(gzclose(replay.corpus), Z_OK);
    assert_true(replay.count > 0);
    print_message("%s: %u inputs\n", target->name, replay.count);
}

TEST(every_corpus_passes_and_h11_sees_the_messages_that_weft_accepted)
{
    /* NOLINTNEXTLINE(cert-env33-c): the command is a constant */
    relay_cases = popen("/usr/bin/python3 -B '" FUZZ_FOLDER "/second_opinion.py'", "w");
    assert_non_null(relay_cases);
    for (const struct fuzz_target *target = fuzz_targets; target->name; target++)
        replay_corpus(target);
    assert_int_equal(pclose(relay_cases), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_corpus_passes_and_h11_sees_the_messages_that_weft_accepted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
