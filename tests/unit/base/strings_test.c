#include "tests/unit/support/unit.h"

#include "base/strings/base64.h"
#include "base/strings/html.h"
#include "base/strings/json_text.h"
#include "base/strings/percent.h"

#define PUNCTUATION "\t !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~\x7f\xe9"

static void assert_encodes(enum percent_set set, const char *expected)
{
    TEXT(text);
    text_add_percent_encoded(&text, SLICE(PUNCTUATION), set);
    assert_string_equal(text.data, expected);

    ARENA(arena, 64);
    struct slice value = SLICE(PUNCTUATION);
    assert_int_equal(percent_encode(&value, set, &arena), 0);
    assert_true(slice_equals(value, slice_of(expected)));
}

TEST(each_percent_set_encodes_its_own_bytes)
{
    assert_encodes(PERCENT_COMPONENT, "%09%20%21%22%23%24%25%26%27%28%29%2A%2B%2C-.%2F%3A%3B%3C%3D"
                                      "%3E%3F%40%5B%5C%5D%5E_%60%7B%7C%7D~%7F%E9");
    assert_encodes(PERCENT_PATH,
                   "%09%20!%22%23$%25&'()*+,-./:%3B%3C=%3E%3F@%5B%5C%5D%5E_%60%7B%7C%7D~%7F%E9");
    assert_encodes(PERCENT_URL, "%09%20!%22#$%&'()*+,-./:;%3C=%3E?@[%5C]^_%60{|}~%7F%E9");
    assert_encodes(PERCENT_TARGET, "%09%20!\"%23$%&'()*+,-./:;<=>?@[\\]^_`{|}~%7F%E9");
    assert_encodes(PERCENT_NON_ASCII, "\t !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~\x7f%E9");
    assert_encodes(PERCENT_GRPC_MESSAGE, "%09 !\"#$%25&'()*+,-./:;<=>?@[\\]^_`{|}~%7F%E9");
    assert_encodes(PERCENT_LIST_ITEM, "%09%20!\"#$%25&'()*+%2C-./:;<=>?@[\\]^_`{|}~%7F%E9");
}

static struct slice every_byte(char storage[static 256])
{
    for (int i = 0; i < 256; i++)
        storage[i] = (char)i;
    return (struct slice){storage, 256};
}

TEST(a_component_decodes_to_what_was_encoded)
{
    char storage[256], decoded[3 * 256];
    TEXT(text);
    text_add_percent_encoded(&text, every_byte(storage), PERCENT_COMPONENT);
    assert_true(
        slice_equals(slice_percent_decode(text_slice(&text), decoded), every_byte(storage)));
}

TEST(text_that_needs_no_escape_is_not_copied)
{
    struct arena arena = {0};
    const char *plain = "azAZ09";
    struct slice value = slice_of(plain);
    assert_int_equal(percent_encode(&value, PERCENT_COMPONENT, &arena), 0);
    assert_int_equal(json_text_escape(&value, &arena), 0);
    assert_int_equal(html_escape(&value, &arena), 0);
    assert_ptr_equal(value.data, plain);
}

TEST(markup_is_escaped)
{
    ARENA(arena, 64);
    struct slice value = SLICE("<a b=\"'\">&");
    assert_int_equal(html_escape(&value, &arena), 0);
    assert_true(slice_equals(value, SLICE("&#x3C;a b=&#x22;&#x27;&#x22;&#x3E;&#x26;")));
}

TEST(only_a_whole_json_string_has_its_encoding_repaired)
{
    ARENA(arena, 64);
    struct slice value = SLICE("\"\\\n\0\x1f\xff\xe2\x80\xa8\xc3\xa9");
    TEXT(text);
    text_add_json(&text, value);
    assert_string_equal(text.data, "\"\\\"\\\\\\n\\u0000\\u001F\\u00FF\\u2028\xc3\xa9\"");
    assert_int_equal(json_text_escape(&value, &arena), 0);
    assert_true(slice_equals(value, SLICE("\\\"\\\\\\n\\u0000\\u001F\xff\xe2\x80\xa8\xc3\xa9")));
}

static void assert_base64(const char *plain, enum base64_alphabet alphabet, const char *expected)
{
    TEXT(text);
    text_add_base64(&text, slice_of(plain), alphabet);
    assert_string_equal(text.data, expected);
}

TEST(base64_has_two_alphabets_and_pads_only_the_standard_one)
{
    assert_base64("", BASE64_STANDARD, "");
    assert_base64("f", BASE64_STANDARD, "Zg==");
    assert_base64("foobar", BASE64_STANDARD, "Zm9vYmFy");
    assert_base64("\xfb\xff", BASE64_STANDARD, "+/8=");
    assert_base64("\xfb\xff", BASE64_URL, "-_8");
}

TEST(base64_of_any_size_decodes_to_what_was_encoded)
{
    char storage[256], room[BASE64_SIZE(256)];
    for (size_t size = 0; size <= 256; size++)
        for (enum base64_alphabet alphabet = BASE64_STANDARD; alphabet <= BASE64_URL; alphabet++) {
            struct slice bytes = slice_first(every_byte(storage), size), decoded;
            TEXT(text);
            text_add_base64(&text, bytes, alphabet);
            assert_true(base64_decode(text_slice(&text), alphabet, room, &decoded));
            assert_true(slice_equals(decoded, bytes));
        }
}

TEST(base64_that_no_encoder_writes_is_refused)
{
    static const char *const texts[] = {
        "A", "Zg=", "Z===", "====", "Zh==", "Zg\n=", "-_8=", "Zg==Zg==", "Zm9v Yg"};
    char room[16];
    struct slice bytes;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_false(base64_decode(slice_of(texts[i]), BASE64_STANDARD, room, &bytes));
    assert_false(base64_decode(SLICE("Zg\0A"), BASE64_STANDARD, room, &bytes));
    assert_false(base64_decode(SLICE("+/8"), BASE64_URL, room, &bytes));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_percent_set_encodes_its_own_bytes),
        cmocka_unit_test(a_component_decodes_to_what_was_encoded),
        cmocka_unit_test(text_that_needs_no_escape_is_not_copied),
        cmocka_unit_test(markup_is_escaped),
        cmocka_unit_test(only_a_whole_json_string_has_its_encoding_repaired),
        cmocka_unit_test(base64_has_two_alphabets_and_pads_only_the_standard_one),
        cmocka_unit_test(base64_of_any_size_decodes_to_what_was_encoded),
        cmocka_unit_test(base64_that_no_encoder_writes_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
