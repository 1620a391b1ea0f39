/* What is read out of a message's head: fields, the host, cookies, the query and gRPC's status. */
#include "tests/unit/support/unit.h"

#include "http/cookie.h"
#include "http/grpc.h"
#include "http/message.h"
#include "http/query.h"

#include <math.h>

static void assert_text(struct slice text, const char *expected)
{
    assert_non_null(text.data);
    assert_slice_equal(text, expected);
}

static void add(struct http_fields *fields, struct arena *arena, const char *name,
                const char *value)
{
    assert_int_equal(http_fields_add(fields, arena, slice_of(name), slice_of(value)), 0);
}

TEST(changing_a_copy_of_fields_leaves_the_original_alone)
{
    ARENA(arena, 1024);
    struct http_fields original = {0}, copy;
    add(&original, &arena, "Cookie", "a=1");
    add(&original, &arena, "X-Other", "kept");
    assert_int_equal(http_fields_copy(&copy, &original, &arena), 0);
    assert_true(http_fields_has(&copy, HTTP_COOKIE));
    assert_int_equal(http_fields_set(&copy, &arena, HTTP_COOKIE, SLICE("b=2")), 0);
    assert_text(http_fields_get(&original, HTTP_COOKIE), "a=1");
    assert_text(http_fields_find(&copy, SLICE("x-other")), "kept");
}

TEST(the_values_of_a_name_come_in_order)
{
    ARENA(arena, 1024);
    struct http_fields fields = {0};
    add(&fields, &arena, "A", "1");
    add(&fields, &arena, "B", "2");
    add(&fields, &arena, "a", "3");
    uint32_t index = 0;
    assert_text(http_fields_next(&fields, SLICE("a"), &index), "1");
    assert_text(http_fields_next(&fields, SLICE("a"), &index), "3");
    assert_null(http_fields_next(&fields, SLICE("a"), &index).data);
}

TEST(all_spellings_of_a_host_have_one_normal_form)
{
    char room[16];
    assert_text(http_normal_host(SLICE("Example.COM...:80"), room, sizeof room), "example.com");
    assert_text(http_normal_host(SLICE("[::A]:80"), room, sizeof room), "[::a]");
    assert_text(http_normal_host(SLICE(".."), room, sizeof room), "");
    assert_text(http_normal_host(SLICE("Example.com"), room, 3), "exa");
}

TEST(a_cookie_is_found_by_its_exact_name_in_any_cookie_header)
{
    ARENA(arena, 1024);
    struct http_fields fields = {0};
    add(&fields, &arena, "X-Cookie", "id=0");
    add(&fields, &arena, "Cookie", "ID=1; sid=2; empty=");
    add(&fields, &arena, "cookie", "x=y;  id = a=b ; id=4");
    assert_text(http_cookie_find(&fields, SLICE("id")), "a=b");
    assert_text(http_cookie_find(&fields, SLICE("empty")), "");
    assert_null(http_cookie_find(&fields, SLICE("i")).data);
}

static struct http_set_cookie set_cookie(const char *text)
{
    struct http_set_cookie cookie;
    assert_true(http_set_cookie_parse(slice_of(text), 1000, &cookie));
    return cookie;
}

TEST(set_cookie_needs_a_name_and_ignores_bad_attributes)
{
    struct http_set_cookie cookie = set_cookie(" a = b ; path=/x; Max-Age=1x; Expires=soon");
    assert_text(cookie.name, "a");
    assert_text(cookie.value, "b");
    assert_text(cookie.path, "/x");
    assert_true(isinf(cookie.expires_s));
    assert_int_equal(set_cookie("a=; Path=/x; Path=y").path.size, 0);
    assert_false(http_set_cookie_parse(SLICE("a; b=c"), 0, &cookie));
    assert_false(http_set_cookie_parse(SLICE(" =b"), 0, &cookie));
}

TEST(max_age_wins_over_expires)
{
    assert_true(set_cookie("a=b; Expires=1 Jan 1970 00:00:07").expires_s == 7);
    assert_true(set_cookie("a=b; Expires=1 Jan 1970 00:00:07; Max-Age=5").expires_s == 1005);
    assert_true(set_cookie("a=b; Max-Age=-5; Expires=1 Jan 1970 00:00:07").expires_s == 1000);
}

TEST(query_parameters_are_found_by_their_decoded_names)
{
    struct slice rest = SLICE("a+b=1%26&a=2&&a%20b&a+bc=3&%61+b=x=y");
    assert_text(http_query_next(&rest, SLICE("a b")), "1%26");
    assert_text(http_query_next(&rest, SLICE("a b")), "");
    assert_text(http_query_next(&rest, SLICE("a b")), "x=y");
    assert_null(http_query_next(&rest, SLICE("a b")).data);
    char room[16];
    assert_text(http_query_decode(SLICE("a+%2B%zz%41%4"), room), "a +%zzA%4");
}

TEST(grpc_status_is_taken_from_trailers_before_headers)
{
    ARENA(arena, 1024);
    struct http_fields headers = {0}, trailers = {0};
    struct grpc_status status;
    assert_int_equal(grpc_status_find(&headers, &trailers, &status), -ENOENT);
    add(&headers, &arena, "grpc-status", "-1");
    assert_int_equal(grpc_status_find(&headers, &trailers, &status), -EINVAL);
    assert_int_equal(
        grpc_status_add(&trailers, &arena, grpc_code_of_http_status(503), SLICE("100%\nfull ")), 0);
    assert_int_equal(grpc_status_find(&headers, &trailers, &status), 0);
    assert_string_equal(grpc_code_name(status.code), "UNAVAILABLE");
    assert_text(status.message, "100%25%0Afull");
    assert_null(grpc_code_name(17));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(changing_a_copy_of_fields_leaves_the_original_alone),
        cmocka_unit_test(the_values_of_a_name_come_in_order),
        cmocka_unit_test(all_spellings_of_a_host_have_one_normal_form),
        cmocka_unit_test(a_cookie_is_found_by_its_exact_name_in_any_cookie_header),
        cmocka_unit_test(set_cookie_needs_a_name_and_ignores_bad_attributes),
        cmocka_unit_test(max_age_wins_over_expires),
        cmocka_unit_test(query_parameters_are_found_by_their_decoded_names),
        cmocka_unit_test(grpc_status_is_taken_from_trailers_before_headers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
