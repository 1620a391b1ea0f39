/* A client's certificate, in the forms that are passed on to upstreams. */
#include "base/strings/base64.h"
#include "tls/openssl.h"

#include <stdlib.h>

/* RFC 2253's escapes cover control characters and all beyond ASCII, so this is printable. */
static struct slice print_subject(BIO *memory, const X509 *certificate)
{
    char *text;
    if (X509_NAME_print_ex(memory, X509_get_subject_name(certificate), 0, XN_FLAG_RFC2253) < 0)
        return (struct slice){NULL, 0};
    long size = BIO_get_mem_data(memory, &text);
    return size > 0 ? (struct slice){text, (size_t)size} : SLICE("");
}

static struct tls_credentials *assemble(struct slice subject, const unsigned char *der, int size)
{
    struct tls_credentials *made =
        malloc(sizeof *made + subject.size + sizeof "::" + BASE64_SIZE((size_t)size));
    if (!made)
        return NULL;
    char *encoded = slice_put(made->bytes, subject), *end = encoded;
    /* A field's value would lose the space of a final "\ ". */
    made->subject = (struct slice){made->bytes, subject.size};
    if (subject.size && encoded[-1] == ' ') {
        end = encoded = slice_put(encoded - 1, SLICE("20"));
        made->subject.size++;
    }
    *end++ = ':';
    end = base64_put(end, (struct slice){(const char *)der, (size_t)size}, BASE64_STANDARD);
    *end++ = ':';
    made->certificate = (struct slice){encoded, (size_t)(end - encoded)};
    return made;
}

struct tls_credentials *tls_credentials_of(const X509 *certificate)
{
    unsigned char *der = NULL;
    int size = i2d_X509(certificate, &der);
    BIO *memory = size > 0 ? BIO_new(BIO_s_mem()) : NULL;
    struct slice subject = memory ? print_subject(memory, certificate) : (struct slice){0};
    struct tls_credentials *made = subject.data ? assemble(subject, der, size) : NULL;
    BIO_free(memory);
    OPENSSL_free(der);
    ERR_clear_error();
    return made;
}
