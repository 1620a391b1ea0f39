#include "tls/file.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/slice.h"
#include "base/strings/encoding.h"

#include <openssl/err.h>
#include <openssl/pkcs12.h>

enum { FILE_LIMIT_MIB = 16 };

static const unsigned char *bytes_of(struct slice slice)
{
    return (const unsigned char *)slice.data;
}

static bool contains(struct slice text, const char *word)
{
    return memmem(text.data, text.size, word, strlen(word));
}

/* Takes from `rest` what stands before `mark`, and the mark. False if there is no such mark. */
static bool take_until(struct slice *rest, struct slice mark, struct slice *taken)
{
    const char *found = memmem(rest->data, rest->size, mark.data, mark.size);
    if (!found)
        return false;
    *taken = slice_first(*rest, (size_t)(found - rest->data));
    *rest = slice_after(*rest, taken->size + mark.size);
    return true;
}

static bool add_certificate(struct tls_file *file, struct slice der)
{
    const unsigned char *at = bytes_of(der);
    X509 *certificate = d2i_X509_AUX(NULL, &at, (long)der.size);
    if (!certificate)
        return false;
    if (!file->certificates)
        file->certificates = must(sk_X509_new_null());
    must(sk_X509_push(file->certificates, certificate) ? certificate : NULL);
    return true;
}

static bool add_key(struct tls_file *file, struct slice der)
{
    const unsigned char *at = bytes_of(der);
    if (!file->key)
        file->key = d2i_AutoPrivateKey(NULL, &at, (long)der.size);
    return file->key;
}

static bool decode(struct tls_file *file, struct slice base64,
                   bool (*add)(struct tls_file *file, struct slice der))
{
    int size = 0, last_size = 0;
    unsigned char *der = must(malloc(base64.size + 1));
    EVP_ENCODE_CTX *decoder = must(EVP_ENCODE_CTX_new());
    EVP_DecodeInit(decoder);
    bool added = EVP_DecodeUpdate(decoder, der, &size, bytes_of(base64), (int)base64.size) >= 0 &&
                 EVP_DecodeFinal(decoder, der + size, &last_size) >= 0 &&
                 add(file, (struct slice){(char *)der, (size_t)size + (size_t)last_size});
    EVP_ENCODE_CTX_free(decoder);
    explicit_bzero(der, base64.size);
    free(der);
    return added;
}

/* False if the block is damaged. */
static bool add_block(struct tls_file *file, struct slice label, struct slice body)
{
    if (contains(label, "REQUEST"))
        file->instead = "a certificate signing request";
    else if (contains(label, "PUBLIC KEY"))
        file->instead = "a public key";
    else if (contains(label, "OPENSSH"))
        file->instead = "an SSH key";
    else if (contains(label, "PKCS7"))
        file->instead = "a PKCS#7 bundle, which `openssl pkcs7 -print_certs` can unpack";
    else if (contains(label, "ENCRYPTED") || contains(body, "4,ENCRYPTED"))
        file->has_encrypted_key = true;
    else if (contains(label, "CERTIFICATE"))
        return decode(file, body, add_certificate);
    else if (contains(label, "PRIVATE KEY"))
        return decode(file, body, add_key);
    return true;
}

static int parse_pem(struct tls_file *file, struct slice rest, struct problem *problem)
{
    struct slice skipped, label, body;
    for (unsigned number = 1; take_until(&rest, SLICE("-----BEGIN "), &skipped); number++) {
        if (!take_until(&rest, SLICE("-----"), &label) ||
            !take_until(&rest, SLICE("-----END "), &body) || contains(body, "-----BEGIN "))
            return problem_set(problem, -EINVAL, "PEM block %u of %s is cut short: it has no END",
                               number, file->path);
        if (!add_block(file, label, body))
            return problem_set(problem, -EINVAL, "PEM block %u of %s, a %.*s, is damaged", number,
                               file->path, SLICE_FORMAT(label));
    }
    return 0;
}

static bool parses_as(const ASN1_ITEM *type, struct slice der)
{
    const unsigned char *at = bytes_of(der);
    ASN1_VALUE *value = ASN1_item_d2i(NULL, &at, (long)der.size, type);
    bool parses = value;
    ASN1_item_free(value, type);
    return parses;
}

static void parse_der(struct tls_file *file, struct slice der)
{
    if (add_certificate(file, der) || add_key(file, der))
        return;
    file->has_encrypted_key = parses_as(ASN1_ITEM_rptr(X509_SIG), der);
    file->instead = parses_as(ASN1_ITEM_rptr(PKCS12), der)
                        ? "a PKCS#12 bundle, which `openssl pkcs12 -noenc` can unpack"
                        : "data that is neither PEM nor DER";
}

static void wipe(struct text *text)
{
    if (text->data)
        explicit_bzero(text->data, text->size);
    text_release(text);
}

static int parse(struct tls_file *file, struct slice content, struct problem *problem)
{
    if (content.size == 0)
        return problem_set(problem, -EINVAL, "%s is empty", file->path);
    if (contains(content, "-----BEGIN "))
        return parse_pem(file, content, problem);
    AT_EXIT(wipe) struct text decoded = {0}; /* a shell on Windows saves PEM as UTF-16 */
    if (encoding_decode(content, &decoded) && contains(text_slice(&decoded), "-----BEGIN "))
        return parse_pem(file, text_slice(&decoded), problem);
    parse_der(file, content);
    return 0;
}

int tls_file_read(struct tls_file *file, const char *path, struct problem *problem)
{
    file->path = path;
    AT_EXIT(wipe) struct text content = {0};
    struct problem why;
    int result = file_read(path, FILE_LIMIT_MIB, &content, &why);
    if (result < 0)
        return problem_set(problem, result, "cannot read %s: %s", path, why.text);
    result = parse(file, text_slice(&content), problem);
    ERR_clear_error();
    return result;
}

static int lacks(const struct tls_file *file, const char *wanted, const char *instead,
                 struct problem *problem)
{
    return problem_set(problem, -EINVAL, "%s holds no %s%s%s", file->path, wanted,
                       instead ? ", only " : "", instead ? instead : "");
}

int tls_file_require_certificate(const struct tls_file *file, struct problem *problem)
{
    if (file->certificates)
        return 0;
    bool has_key = file->key || file->has_encrypted_key;
    return lacks(file, "certificate",
                 has_key ? "a private key: are the files swapped?" : file->instead, problem);
}

int tls_file_require_key(const struct tls_file *file, struct problem *problem)
{
    if (file->key)
        return 0;
    if (file->has_encrypted_key)
        return problem_set(problem, -EINVAL,
                           "the key in %s is encrypted with a passphrase; `openssl pkey` can "
                           "decrypt it",
                           file->path);
    return lacks(file, "private key", file->certificates ? "a certificate" : file->instead,
                 problem);
}

void tls_file_release(struct tls_file *file)
{
    sk_X509_pop_free(file->certificates, X509_free);
    EVP_PKEY_free(file->key);
}
