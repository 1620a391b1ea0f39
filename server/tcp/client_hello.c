/* RFC 8446, sections 4.1.2 and 5.1, and RFC 6066, section 3. OpenSSL shows a ClientHello only as
 * part of a handshake, and refuses versions and options that are for the server to judge. */
#include "server/tcp/client_hello.h"

#include "base/text.h"

enum { RECORD_HEADER_SIZE = 5, RECORD_HANDSHAKE = 22, VERSION_MAJOR = 3, RECORD_LIMIT = 16 << 10 };
enum { MESSAGE_HEADER_SIZE = 4, MESSAGE_CLIENT_HELLO = 1, VERSION_AND_RANDOM_SIZE = 2 + 32 };
enum { EXTENSION_SERVER_NAME = 0, NAME_TYPE_HOST = 0 };

/* These three use up `rest` if it is too short, and then give nothing. */
static struct slice take(struct slice *rest, size_t size)
{
    struct slice taken = slice_first(*rest, size <= rest->size ? size : 0);
    *rest = slice_after(*rest, size);
    return taken;
}

static size_t take_number(struct slice *rest, size_t size)
{
    struct slice bytes = take(rest, size);
    size_t number = 0;
    for (size_t i = 0; i < bytes.size; i++)
        number = number << 8 | (unsigned char)bytes.data[i];
    return number;
}

static struct slice take_vector(struct slice *rest, size_t length_size)
{
    return take(rest, take_number(rest, length_size));
}

/* Extensions and server names are both lists of a type and a vector. */
static struct slice find_in_list(struct slice list, size_t type_size, size_t wanted)
{
    while (list.size > 0) {
        size_t type = take_number(&list, type_size);
        struct slice value = take_vector(&list, 2);
        if (type == wanted)
            return value;
    }
    return SLICE("");
}

static struct slice find_name(struct slice hello)
{
    take(&hello, VERSION_AND_RANDOM_SIZE);
    take_vector(&hello, 1); /* the session id */
    take_vector(&hello, 2); /* cipher suites */
    take_vector(&hello, 1); /* compression methods */
    struct slice extension = find_in_list(take_vector(&hello, 2), 2, EXTENSION_SERVER_NAME);
    return find_in_list(take_vector(&extension, 2), 1, NAME_TYPE_HOST);
}

struct slice server_name_normalise(struct slice name, char storage[static HOST_SIZE])
{
    name = slice_chop(name, '.');
    if (name.size >= HOST_SIZE)
        return SLICE("");
    for (size_t i = 0; i < name.size; i++) {
        if ((unsigned char)name.data[i] <= ' ' || (unsigned char)name.data[i] > '~')
            return SLICE("");
        storage[i] = ascii_lower(name.data[i]);
    }
    return (struct slice){storage, name.size};
}

/* Another protocol shows by its first byte or two, and its client may send no more. */
static bool may_be_handshake(struct slice record)
{
    return (record.size < 1 || record.data[0] == RECORD_HANDSHAKE) &&
           (record.size < 2 || record.data[1] == VERSION_MAJOR);
}

/* Adds the record at `*offset` of the input to `message`. Returns 1, or 0 if there is none. */
static int read_record(struct stream *stream, uint64_t until_ns, size_t *offset,
                       struct text *message)
{
    for (;;) {
        struct slice record = slice_after(stream_input(stream), *offset);
        if (!may_be_handshake(record))
            return 0;
        if (record.size >= RECORD_HEADER_SIZE) {
            struct slice rest = slice_after(record, RECORD_HEADER_SIZE - 2);
            size_t size = take_number(&rest, 2), end = *offset + RECORD_HEADER_SIZE + size;
            if (size == 0 || size > RECORD_LIMIT || end > CLIENT_HELLO_LIMIT)
                return 0;
            if (rest.size >= size) {
                text_add(message, slice_first(rest, size));
                *offset = end;
                return message->failed ? -ENOMEM : 1;
            }
        }
        ssize_t filled = stream_fill(stream, until_ns);
        if (filled <= 0)
            return (int)filled;
    }
}

int client_hello_read_name(struct stream *stream, uint64_t until_ns, char storage[static HOST_SIZE],
                           struct slice *name)
{
    *name = SLICE("");
    TEXT(message);
    int result;
    for (size_t offset = 0; (result = read_record(stream, until_ns, &offset, &message)) > 0;) {
        if (message.size < MESSAGE_HEADER_SIZE)
            continue;
        struct slice rest = text_slice(&message);
        size_t type = take_number(&rest, 1), size = take_number(&rest, 3);
        if (type != MESSAGE_CLIENT_HELLO || size > CLIENT_HELLO_LIMIT)
            return 0;
        if (rest.size >= size) {
            *name = server_name_normalise(find_name(slice_first(rest, size)), storage);
            return 0;
        }
    }
    return result;
}
