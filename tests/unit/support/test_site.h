/* Routes that answer requests in memory, for tests of filters and handlers. For fibers. */
#pragma once

#include "tests/unit/support/fibers.h"
#include "tests/unit/support/memory_channel.h"

#include "server/lifecycle/generation.h"
#include "server/request/exchange.h"

struct test_site {
    struct generation *generation;
    const char *peer; /* of the next request; NULL for 192.0.2.1 */

    /* Of the last request. */
    struct exchange exchange;
    struct memory_channel memory;
    struct client client;
    struct client_extras *extras;
    struct arena arena;
};

/* `yaml` is a configuration but for its listeners. Its routes cannot proxy. */
#define TEST_SITE(name, yaml)                             \
    AT_EXIT(test_site_close) struct test_site name = {0}; \
    test_site_load(&(name), yaml)

/* A second call is a reload. */
void test_site_load(struct test_site *site, const char *yaml);
void test_site_close(struct test_site *site);

/* `request` is "METHOD TARGET", then a line for each header, and after an empty line any body.
 * Returns what was written, in the form of memory_channel.h. */
const char *test_site_ask(struct test_site *site, const char *request);

#define assert_contains(text, part)                           \
    do {                                                      \
        const char *text_ = (text);                           \
        if (!strstr(text_, part))                             \
            fail_msg("\"%s\" is not in \"%s\"", part, text_); \
    } while (0)
