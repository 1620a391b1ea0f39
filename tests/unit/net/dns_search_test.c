#include "tests/unit/support/unit.h"

#include "net/dns/search.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static struct dns_search read_text(const char *text)
{
    char path[32];
    struct dns_search search;
    int fd = memfd_create("resolv.conf", 0);
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    snprintf(path, sizeof path, "/dev/fd/%d", fd);
    dns_search_read(&search, path);
    close(fd);
    return search;
}

TEST(the_last_list_counts_and_options_add_up)
{
    struct dns_search search = read_text("domain old.test\r\n"
                                         "options ndots:5\n"
                                         "search\ta.test  . b.test # c.test\r\n"
                                         "; search d.test\n"
                                         "options edns0 ndots:many");
    assert_string_equal(search.domains, "a.test b.test ");
    assert_int_equal(search.ndots, 5);
}

TEST(a_list_that_is_too_long_is_cut_between_domains)
{
    char text[4000] = "search", *end = text + strlen(text);
    for (int i = 0; i < 300; i++)
        end = stpcpy(end, " domain.test");
    struct dns_search search = read_text(text);
    assert_int_equal(strlen(search.domains), 170 * strlen("domain.test "));
}

TEST(the_environment_wins)
{
    setenv("LOCALDOMAIN", "e.test", 1);
    setenv("RES_OPTIONS", "ndots:99", 1);
    struct dns_search search = read_text("search a.test\noptions ndots:2\n");
    assert_string_equal(search.domains, "e.test ");
    assert_int_equal(search.ndots, 15);
}

int main(void)
{
    unsetenv("LOCALDOMAIN");
    unsetenv("RES_OPTIONS");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_last_list_counts_and_options_add_up),
        cmocka_unit_test(a_list_that_is_too_long_is_cut_between_domains),
        cmocka_unit_test(the_environment_wins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
