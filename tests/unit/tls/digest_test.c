#include "tests/unit/support/unit.h"

#include "tls/digest.h"

static void assert_digest(const char digest[static SHA256_SIZE], const char *expected)
{
    char hex[2 * SHA256_SIZE + 1] = "";
    for (size_t i = 0; i < SHA256_SIZE; i++)
        ascii_put_hex(hex + 2 * i, (unsigned char)digest[i]);
    assert_string_equal(hex, expected);
}

TEST(the_hashes_give_their_published_values)
{
    char digest[SHA256_SIZE], accept[SHA1_BASE64_SIZE + 1];
    assert_true(digest_sha256(SLICE("abc"), digest));
    assert_digest(digest, "BA7816BF8F01CFEA414140DE5DAE2223B00361A396177A9CB410FF61F20015AD");
    assert_true(digest_hmac_sha256(SLICE("Jefe"), SLICE("what do ya want for nothing?"), digest));
    assert_digest(digest, "5BDCC146BF60754E6A042426089575C75A003F089D2739839DEC58B964EC3843");
    assert_true(digest_hmac_sha256((struct slice){0}, (struct slice){0}, digest));
    assert_digest(digest, "B613679A0814D9EC772F95D778C35FC5FF1697C493715653C6C712144292C5AD");
    assert_true(digest_sha1_base64(SLICE("abc"), accept));
    assert_string_equal(accept, "qZk+NkcGgWq6PiVxeFDCbJzQ2J0=");
}

TEST(secrets_are_equal_only_as_a_whole)
{
    assert_true(digest_secrets_equal(SLICE("secret"), SLICE("secret")));
    assert_false(digest_secrets_equal(SLICE("secret"), SLICE("secre")));
    assert_false(digest_secrets_equal(SLICE("secret"), (struct slice){0}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_hashes_give_their_published_values),
        cmocka_unit_test(secrets_are_equal_only_as_a_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
