#include "server/auth/password_hash.h"

#include "base/error.h"
#include "tls/digest.h"

#include <crypt.h>
#include <stdlib.h>

#define APR1 "$apr1$"
#define SHA1 "{SHA}"

enum { DES_SIZE = 13, APR1_SALT_LIMIT = 8, APR1_ROUNDS = 1000 };

static const char digits[] = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

static const struct {
    const char *prefix;
    size_t tail_size; /* after the last $ */
} kinds[] = {
    {"$2y$", 53}, {"$2b$", 53}, {"$2a$", 53}, {"$5$", 43},
    {"$6$", 86},  {"$y$", 43},  {"$1$", 22},  {APR1, 22},
};

static bool is_digit(char byte)
{
    return byte && strchr(digits, byte);
}

static size_t count_final_digits(struct slice text)
{
    size_t count = 0;
    while (count < text.size && is_digit(text.data[text.size - 1 - count]))
        count++;
    return count;
}

/* The last digit has two spare bits, which tells most plain passwords of that size from a hash. */
static bool is_des(struct slice hash)
{
    return hash.size == DES_SIZE && count_final_digits(hash) == DES_SIZE &&
           (strchr(digits, hash.data[DES_SIZE - 1]) - digits) % 4 == 0;
}

const char *password_hash_fault(struct slice hash)
{
    static const char damaged[] = "has a hash that is cut short or damaged";
    if (slice_starts_with(hash, SLICE("$$")) || slice_starts_with(hash, SLICE("\\$")))
        return "has each $ escaped, as for Compose or a shell";
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct slice prefix = slice_of(kinds[i].prefix);
        if (slice_starts_with(hash, prefix))
            return count_final_digits(hash) == kinds[i].tail_size &&
                           hash.size > prefix.size + kinds[i].tail_size &&
                           hash.data[hash.size - kinds[i].tail_size - 1] == '$'
                       ? NULL
                       : damaged;
    }
    if (slice_starts_with(hash, SLICE(SHA1)))
        return hash.size == strlen(SHA1) + SHA1_BASE64_SIZE ? NULL : damaged;
    if (hash.size == 0)
        return "is empty";
    if (hash.data[0] == '$' || (hash.data[0] == '{' && !slice_starts_with(hash, SLICE("{PLAIN}"))))
        return "has a kind of hash that weft does not know";
    return is_des(hash) ? NULL : "is plain text";
}

static char *put_digits(char *into, uint32_t bits, unsigned count)
{
    for (; count > 0; count--, bits >>= 6)
        *into++ = digits[bits & 63];
    return into;
}

/* MD5-crypt under Apache's prefix. The prefix is hashed too, so libxcrypt's $1$ cannot stand in. */
static bool mix_apr1(struct slice password, struct slice salt, char sum[static MD5_SIZE])
{
    char block[2 * PASSWORD_LIMIT + 64], *end;
    struct slice last = {sum, MD5_SIZE}, none = {0};
    end = slice_put(slice_put(slice_put(block, password), salt), password);
    bool is_good = digest_md5((struct slice){block, (size_t)(end - block)}, sum);

    end = slice_put(slice_put(slice_put(block, password), SLICE(APR1)), salt);
    for (size_t done = 0; done < password.size; done += MD5_SIZE)
        end = slice_put(end, slice_first(last, password.size - done));
    for (size_t bits = password.size; bits > 0; bits >>= 1)
        *end++ = (char)(bits & 1 ? '\0' : password.data[0]);
    is_good &= digest_md5((struct slice){block, (size_t)(end - block)}, sum);

    for (unsigned round = 0; round < APR1_ROUNDS; round++) {
        end = slice_put(block, round % 2 ? password : last);
        end = slice_put(slice_put(end, round % 3 ? salt : none), round % 7 ? password : none);
        end = slice_put(end, round % 2 ? last : password);
        is_good &= digest_md5((struct slice){block, (size_t)(end - block)}, sum);
    }
    explicit_bzero(block, sizeof block);
    return is_good;
}

static int hash_apr1(struct slice hash, struct slice password, char *into)
{
    static const uint8_t order[][3] = {{0, 6, 12}, {1, 7, 13}, {2, 8, 14}, {3, 9, 15}, {4, 10, 5}};
    hash = slice_after(hash, strlen(APR1));
    struct slice salt = slice_first(slice_split(&hash, '$'), APR1_SALT_LIMIT);
    uint8_t sum[MD5_SIZE] = {0};
    if (!mix_apr1(password, salt, (char *)sum))
        return -ENOMEM;
    into = slice_put(slice_put(slice_put(into, SLICE(APR1)), salt), SLICE("$"));
    for (size_t i = 0; i < COUNT_OF(order); i++)
        into = put_digits(
            into, (uint32_t)(sum[order[i][0]] << 16 | sum[order[i][1]] << 8 | sum[order[i][2]]), 4);
    *put_digits(into, sum[11], 2) = '\0';
    return 0;
}

/* With the salt and cost of `hash`, into work->output. */
static int hash_like(const char *hash, const char *password, struct crypt_data *work)
{
    if (slice_starts_with(slice_of(hash), SLICE(APR1)))
        return hash_apr1(slice_of(hash), slice_of(password), work->output);
    if (slice_starts_with(slice_of(hash), SLICE(SHA1)))
        return digest_sha1_base64(slice_of(password), slice_put(work->output, SLICE(SHA1)))
                   ? 0
                   : -ENOMEM;
    if (crypt_rn(password, hash, work, sizeof *work))
        return 0;
    return last_error() == -ENOMEM ? -ENOMEM : -EACCES;
}

int password_hash_verify(const char *hash, const char *password)
{
    if (strlen(password) > PASSWORD_LIMIT)
        return -EACCES;
    struct crypt_data *work = calloc(1, sizeof *work);
    if (!work)
        return -ENOMEM;
    int result = hash_like(hash, password, work);
    if (result == 0 && !digest_secrets_equal(slice_of(work->output), slice_of(hash)))
        result = -EACCES;
    explicit_bzero(work, sizeof *work);
    free(work);
    return result;
}
