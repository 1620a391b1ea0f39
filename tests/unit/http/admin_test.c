#include "tests/unit/support/unit.h"

#include "http/admin/route.h"

static const struct entry {
    struct admin_route route;
    const char *own_member;
} entries[] = {
    {{"GET", "/open", ADMIN_OPEN}, "first"},
    {{"POST", "/things/*/restart", ADMIN_GUARDED}, "second"},
};

static const struct admin_access local = {.is_local = true};

static struct http_head request_for(const char *method, const char *target)
{
    return (struct http_head){slice_of(method), slice_of(target), .authority = SLICE("localhost")};
}

static unsigned status_of(const char *method, const char *target, const struct admin_access *access)
{
    ARENA(arena, 1024);
    ADMIN_REPLY(reply, &arena);
    struct http_head request = request_for(method, target);
    assert_non_null(admin_dispatch(ADMIN_TABLE(entries), access, &request, NULL, &reply));
    return reply.status;
}

TEST(a_request_gets_its_entry_and_the_decoded_name)
{
    ARENA(arena, 1024);
    ADMIN_REPLY(reply, &arena);
    struct http_head request = request_for("POST", "/things/a%20b/restart?x");
    struct slice name;
    assert_ptr_equal(admin_dispatch(ADMIN_TABLE(entries), &local, &request, &name, &reply),
                     &entries[1]);
    assert_int_equal(reply.status, 0);
    assert_true(slice_equals(name, SLICE("a b")));
}

TEST(an_unknown_path_gets_the_list_of_routes)
{
    ARENA(arena, 1024);
    ADMIN_REPLY(reply, &arena);
    struct http_head request = request_for("GET", "/things//restart");
    assert_null(admin_dispatch(ADMIN_TABLE(entries), &local, &request, NULL, &reply));
    assert_int_equal(reply.status, 404);
    assert_non_null(strstr(reply.body.data, "  GET /open\n  POST /things/*/restart\n"));
}

TEST(access_is_checked_before_the_method_and_only_on_guarded_routes)
{
    const struct admin_access remote = {0}, with_token = {.token = SLICE("secret")};
    assert_int_equal(status_of("HEAD", "/open", NULL), 0);
    assert_int_equal(status_of("PUT", "/open", &with_token), 405);
    assert_int_equal(status_of("GET", "/things/a/restart", &local), 405);
    assert_int_equal(status_of("GET", "/things/a/restart", &with_token), 401);
    assert_int_equal(status_of("POST", "/things/a/restart", &remote), 403);
    assert_int_equal(status_of("POST", "/things/a/restart", NULL), 503);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_gets_its_entry_and_the_decoded_name),
        cmocka_unit_test(an_unknown_path_gets_the_list_of_routes),
        cmocka_unit_test(access_is_checked_before_the_method_and_only_on_guarded_routes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
