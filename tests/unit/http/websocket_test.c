#include "tests/unit/support/unit.h"

#include "base/text.h"
#include "http/websocket.h"

static void add_frame(struct text *wire, struct slice header, size_t payload_size)
{
    text_add(wire, header);
    for (size_t i = 0; i < payload_size; i++)
        text_add(wire, SLICE("\x88"));
}

TEST(frames_end_in_the_same_places_however_the_bytes_are_cut)
{
    TEXT(wire);
    size_t ends[4];
    add_frame(&wire, SLICE("\x01\x00"), 0);
    ends[0] = wire.size;
    add_frame(&wire, SLICE("\x89\x85mask"), 5);
    ends[1] = wire.size;
    add_frame(&wire, SLICE("\x00\x7e\x01\x2c"), 300);
    ends[2] = wire.size;
    add_frame(&wire, SLICE("\x80\xff\0\0\0\0\0\x01\0\x01mask"), 65537);
    ends[3] = wire.size;

    for (size_t step = 1; step <= wire.size; step += step < 20 ? 1 : step) {
        struct websocket_frames frames = {0};
        size_t found = 0;
        for (size_t at = 0; at < wire.size;) {
            at += websocket_take_frame(&frames,
                                       slice_first(slice_after(text_slice(&wire), at), step));
            if (websocket_is_between_frames(&frames))
                assert_int_equal(at, ends[found++]);
        }
        assert_int_equal(found, COUNT_OF(ends));
        assert_false(frames.has_closed);
    }
}

TEST(a_close_frame_is_masked_only_by_a_client)
{
    char storage[WEBSOCKET_CLOSE_LIMIT];
    assert_slice_equal(websocket_close_frame(storage, WEBSOCKET_SERVER, 1001), "\x88\x02\x03\xe9");

    struct slice frame = websocket_close_frame(storage, WEBSOCKET_CLIENT, 1001);
    assert_slice_equal(slice_first(frame, 2), "\x88\x82");
    assert_int_equal((uint8_t)(frame.data[6] ^ frame.data[2]), 0x03);
    assert_int_equal((uint8_t)(frame.data[7] ^ frame.data[3]), 0xe9);

    struct websocket_frames frames = {0};
    assert_int_equal(websocket_take_frame(&frames, frame), WEBSOCKET_CLOSE_LIMIT);
    assert_true(frames.has_closed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_end_in_the_same_places_however_the_bytes_are_cut),
        cmocka_unit_test(a_close_frame_is_masked_only_by_a_client),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
