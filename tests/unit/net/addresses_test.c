#include "tests/unit/support/fibers.h"

#include "net/proxy_protocol.h"
#include "net/socket_file.h"
#include "net/socket_open.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct ip ip_of(const char *text)
{
    struct ip ip = {0};
    assert_true(strcmp(text, "unix") == 0 || ip_parse(slice_of(text), &ip));
    return ip;
}

TEST(addresses_are_written_in_their_shortest_form)
{
    static const char *const cases[] = {
        "::",           "::1",        "1::",       "1:0:2:3:4:5:6:7",
        "1::2:0:0:3:4", "1:0:0:2::3", "fe80::a0b", "10.0.200.9"};
    char storage[IP_TEXT_SIZE];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct ip ip = ip_of(cases[i]);
        assert_slice_equal(ip_text(&ip, storage), cases[i]);
    }
}

TEST(a_range_ends_at_its_last_bit_and_holds_one_family)
{
    static const char *const cases[][3] = {
        {"172.16.0.0/12", "172.31.255.255", "172.32.0.0"},
        {"10.1.2.3/8", "::ffff:10.0.0.1", "::10.0.0.1"},
        {"fc00::/7", "fdff::1", "fe00::"},
        {"0.0.0.0/0", "192.0.2.1", "::1"},
        {"::/0", "::1", "unix"},
        {"unix", "unix", "::"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct ip_range range;
        struct ip inside = ip_of(cases[i][1]), outside = ip_of(cases[i][2]);
        assert_true(ip_range_parse(slice_of(cases[i][0]), &range));
        assert_true(ip_ranges_have(&range, 1, &inside));
        assert_false(ip_ranges_have(&range, 1, &outside));
    }
}

static void assert_reads_back(struct slice bytes, struct ip source)
{
    struct proxy_header header;
    for (size_t size = 0; size < bytes.size; size++)
        assert_int_equal(proxy_header_parse(slice_first(bytes, size), &header), 0);
    assert_int_equal(proxy_header_parse(bytes, &header), bytes.size);
    assert_memory_equal(&header.source.ip, &source, sizeof source);
    assert_int_equal(header.source.port, source.family ? 1000 : 0);
    assert_int_equal(header.destination.port, source.family ? 443 : 0);
}

TEST(proxy_headers_are_written_in_one_family_and_read_back)
{
    static const char *const cases[][3] = {
        {"192.0.2.1", "192.0.2.2", "PROXY TCP4 192.0.2.1 192.0.2.2 1000 443\r\n"},
        {"192.0.2.1", "::1", "PROXY TCP6 ::ffff:192.0.2.1 ::1 1000 443\r\n"},
        {"192.0.2.1", "unix", "PROXY TCP4 192.0.2.1 0.0.0.0 1000 443\r\n"},
        {"unix", "unix", "PROXY UNKNOWN\r\n"},
    };
    char storage[PROXY_HEADER_SIZE];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct ip_port from = {ip_of(cases[i][0]), 1000}, to = {ip_of(cases[i][1]), 443};
        assert_slice_equal(proxy_header_format(1, from, to, storage), cases[i][2]);
        for (unsigned version = 1; version <= 2; version++)
            assert_reads_back(proxy_header_format(version, from, to, storage), from.ip);
    }
}

TEST(bad_proxy_headers_are_refused)
{
    static const struct slice cases[] = {
        SLICE_INIT("G"),
        SLICE_INIT("PROXY \n"),
        SLICE_INIT("PROXY UNKNOWN\n"),
        SLICE_INIT("PROXY TCP4 ::1 ::1 1 2\r\n"),
        SLICE_INIT("PROXY TCP6 ::1 ::1 1 65536\r\n"),
        SLICE_INIT("PROXY TCP6 ::1 ::1 1\r\n"),
        SLICE_INIT("PROXY TCP6 ::1 ::1 1 2 3\r\n"),
        SLICE_INIT("\r\n\r\n\0\r\nQUIT\n\x22\x11\0\x0c"),
        SLICE_INIT("\r\n\r\n\0\r\nQUIT\n\x21\x41\0\x0c"),
        SLICE_INIT("\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0b"),
    };
    struct proxy_header header;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(proxy_header_parse(cases[i], &header), -ERROR_MALFORMED);
    char endless[PROXY_HEADER_SIZE] = "PROXY UNKNOWN ";
    assert_int_equal(proxy_header_parse((struct slice){endless, sizeof endless}, &header),
                     -ERROR_MALFORMED);
}

static int accept_one(void *listener)
{
    return close(socket_accept(*(int *)listener, &(struct address){0}));
}

FIBER_TEST(connecting_to_a_path_waits_for_room_in_the_backlog)
{
    char folder[] = "/tmp/weft-XXXXXX", path[sizeof folder + sizeof "/socket"];
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/socket", folder);
    struct socket_file file;
    int listener = socket_file_listen(&file, path, 0);
    assert_ok(listen(listener, 0));

    SCOPE(scope, SCOPE_SUPERVISE, NEVER);
    struct socket first, second;
    assert_ok(socket_connect(&first, &file.address, NEVER));
    assert_int_equal(socket_connect(&second, &file.address, fiber_after(MILLISECOND)), -ETIME);
    spawn(accept_one, &listener);
    assert_ok(socket_connect(&second, &file.address, NEVER));

    stream_close(&first.stream, STREAM_DROP);
    stream_close(&second.stream, STREAM_DROP);
    socket_file_remove(&file);
    close(listener);
    assert_ok(rmdir(folder));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_are_written_in_their_shortest_form),
        cmocka_unit_test(a_range_ends_at_its_last_bit_and_holds_one_family),
        cmocka_unit_test(proxy_headers_are_written_in_one_family_and_read_back),
        cmocka_unit_test(bad_proxy_headers_are_refused),
        cmocka_unit_test(connecting_to_a_path_waits_for_room_in_the_backlog),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
