#include "tls/openssl.h"

#include "net/stream.h"

#include <pthread.h>

static BIO_METHOD *method;

static int read_input(BIO *bio, char *into, size_t capacity, size_t *size)
{
    struct stream *stream = BIO_get_data(bio);
    struct slice bytes = slice_first(stream_input(stream), capacity);
    slice_put(into, bytes);
    stream_consume(stream, bytes.size);
    *size = bytes.size;
    if (bytes.size == 0)
        BIO_set_retry_read(bio);
    else
        BIO_clear_retry_flags(bio);
    return bytes.size > 0;
}

static int write_output(BIO *bio, const char *bytes, size_t size, size_t *written)
{
    BIO_clear_retry_flags(bio);
    *written = size;
    return stream_append(BIO_get_data(bio), (struct slice){bytes, size}) == 0;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static void define_method(void)
{
    method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "stream");
    if (method) {
        BIO_meth_set_read_ex(method, read_input);
        BIO_meth_set_write_ex(method, write_output);
        BIO_meth_set_ctrl(method, control);
    }
}

BIO *tls_bio_over(struct stream *stream)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, define_method);
    BIO *bio = method ? BIO_new(method) : NULL;
    if (bio) {
        BIO_set_data(bio, stream);
        BIO_set_init(bio, 1);
    }
    return bio;
}
