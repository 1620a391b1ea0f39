#include "load/replay/log_file.h"

#include "base/clock.h"
#include "base/memory.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define PATIENCE_NS SECOND

enum { WRITER_WAIT_MS = 3000, CHUNK_SIZE = 64 << 10, MAGIC_SIZE = 4, GZIP_ONLY = 16 + MAX_WBITS };

struct log_file {
    int fd, cancel_fd;
    uint64_t waited_ns;
    enum { CODING_UNKNOWN, CODING_PLAIN, CODING_GZIP } coding;
    z_stream input; /* its `next_in` and `avail_in` are used in every coding */
    bool is_in_member, is_in_long_line, follows_return, has_ended;
    struct slice rest; /* of `text`: what has not been handed out */
    unsigned char raw[CHUNK_SIZE];
    char text[LOG_LINE_LIMIT + CHUNK_SIZE];
};

/* A named pipe that has never had a writer is not ready, and yet reads as empty. */
static bool lacks_writer(struct log_file *file)
{
    struct stat status;
    struct pollfd watched = {file->fd, .events = POLLIN};
    if (fstat(file->fd, &status) < 0 || !S_ISFIFO(status.st_mode) ||
        poll(&watched, 1, WRITER_WAIT_MS) != 0)
        return false;
    ssize_t size = read(file->fd, file->raw, CHUNK_SIZE);
    file->input.avail_in = (unsigned)MAX(size, 0);
    return size == 0;
}

struct log_file *log_file_open(const char *path, struct problem *problem)
{
    struct log_file *file = must(calloc(1, sizeof *file));
    file->input.next_in = file->raw;
    file->rest.data = file->text;
    bool is_standard = strcmp(path, "-") == 0;
    file->fd = is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                           : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    file->cancel_fd = file->fd < 0 ? -1 : eventfd(0, EFD_CLOEXEC);
    if (file->cancel_fd < 0)
        problem_set(problem, 0, "%s", error_text(last_error()));
    else if (!is_standard && lacks_writer(file))
        problem_set(problem, 0, "it is a pipe that no program writes to");
    else
        return file;
    log_file_close(file);
    return NULL;
}

void log_file_close(struct log_file *file)
{
    if (file->coding == CODING_GZIP)
        inflateEnd(&file->input);
    if (file->fd >= 0)
        close(file->fd);
    if (file->cancel_fd >= 0)
        close(file->cancel_fd);
    free(file);
}

void log_file_cancel(struct log_file *file)
{
    eventfd_write(file->cancel_fd, 1);
}

static int await_input(struct log_file *file)
{
    struct pollfd watched[] = {{file->cancel_fd, .events = POLLIN}, {file->fd, .events = POLLIN}};
    int ready = poll(watched, COUNT_OF(watched), 0);
    if (ready == 0) {
        uint64_t began_ns = clock_now(), left_ns = clock_between(file->waited_ns, PATIENCE_NS);
        ready = poll(watched, COUNT_OF(watched), (int)(left_ns / MILLISECOND));
        file->waited_ns += clock_now() - began_ns;
    }
    if (ready > 0)
        return watched[0].revents ? -ECANCELED : 0;
    file->waited_ns = 0;
    return -EAGAIN;
}

/* Adds to the input, of which less than MAGIC_SIZE is left. */
static int read_raw(struct log_file *file, struct problem *problem)
{
    z_stream *input = &file->input;
    TRY(await_input(file));
    input->next_in = memmove(file->raw, input->next_in, input->avail_in);
    ssize_t size = read(file->fd, file->raw + input->avail_in, CHUNK_SIZE - input->avail_in);
    if (size < 0)
        return last_error() == -EAGAIN ? -EAGAIN
                                       : problem_set(problem, -EIO, "%s", error_text(last_error()));
    input->avail_in += (unsigned)size;
    return size > 0 ? 0 : -ENODATA;
}

static int detect_coding(struct log_file *file, struct problem *problem)
{
    static const struct {
        struct slice magic;
        const char *name, *remedy;
    } foreign[] = {
        {SLICE_INIT("\x28\xb5\x2f\xfd"), "compressed with zstd", "zstdcat"},
        {SLICE_INIT("\xfd\x37zX"), "compressed with xz", "xzcat"},
        {SLICE_INIT("BZh"), "compressed with bzip2", "bzcat"},
        {SLICE_INIT("PK\3\4"), "a zip archive", "unzip -p"},
        {SLICE_INIT("\xff\xfe"), "in UTF-16", "iconv -f UTF-16 -t UTF-8"},
        {SLICE_INIT("\xfe\xff"), "in UTF-16", "iconv -f UTF-16 -t UTF-8"},
    };
    int result = 0;
    while (result == 0 && file->input.avail_in < MAGIC_SIZE)
        result = read_raw(file, problem);
    TRY(result == -ENODATA ? 0 : result);
    struct slice start = {(const char *)file->raw, file->input.avail_in};
    for (size_t i = 0; i < COUNT_OF(foreign); i++)
        if (slice_starts_with(start, foreign[i].magic))
            return problem_set(problem, -EIO, "it is %s: pipe it through `%s` into --replay -",
                               foreign[i].name, foreign[i].remedy);
    file->coding = slice_starts_with(start, SLICE("\x1f\x8b")) ? CODING_GZIP : CODING_PLAIN;
    if (file->coding == CODING_GZIP && inflateInit2(&file->input, GZIP_ONLY) != Z_OK)
        must(NULL);
    return 0;
}

/* Members follow each other, and zeroes may pad them. Returns the size, which may be 0. */
static ssize_t inflate_into(struct log_file *file, char *into, struct problem *problem)
{
    z_stream *input = &file->input;
    for (; !file->is_in_member && *input->next_in == 0; input->next_in++)
        if (--input->avail_in == 0)
            return 0;
    input->next_out = (unsigned char *)into;
    input->avail_out = CHUNK_SIZE;
    int status = inflate(input, Z_NO_FLUSH);
    file->is_in_member = status != Z_STREAM_END;
    if (status == Z_STREAM_END)
        inflateReset(input);
    else if (status != Z_OK && status != Z_BUF_ERROR && input->avail_out == CHUNK_SIZE)
        return problem_set(problem, -EIO, "its gzip data is damaged (%s)", input->msg ?: "zlib");
    return CHUNK_SIZE - input->avail_out;
}

/* `into` has room for a chunk. Returns the size, which may be 0. */
static ssize_t read_text(struct log_file *file, char *into, struct problem *problem)
{
    z_stream *input = &file->input;
    if (file->coding == CODING_UNKNOWN)
        TRY(detect_coding(file, problem));
    bool has_more_output = file->is_in_member && input->avail_out == 0;
    int result = input->avail_in > 0 || has_more_output ? 0 : read_raw(file, problem);
    if (result == -ENODATA && file->is_in_member)
        return problem_set(problem, -EIO, "its gzip data is cut short");
    TRY(result);
    if (file->coding == CODING_GZIP)
        return inflate_into(file, into, problem);
    size_t size = input->avail_in;
    memcpy(into, input->next_in, size);
    input->avail_in = 0;
    return (ssize_t)size;
}

static int refill(struct log_file *file, struct problem *problem)
{
    if (file->rest.size > LOG_LINE_LIMIT) {
        file->is_in_long_line = true;
        file->rest.size = 0;
    }
    file->rest.data = memmove(file->text, file->rest.data, file->rest.size);
    ssize_t size = read_text(file, file->text + file->rest.size, problem);
    file->has_ended = size == -ENODATA;
    file->rest.size += (size_t)MAX(size, 0);
    return size < 0 && !file->has_ended ? (int)size : 0;
}

/* The first CR or LF, or NULL. It looks in steps, since a file may have only one of the two. */
static const char *find_line_end(struct slice text)
{
    enum { STEP = 1024 };
    for (; text.size > 0; text = slice_after(text, STEP)) {
        size_t size = MIN(text.size, (size_t)STEP);
        const char *feed = memchr(text.data, '\n', size);
        const char *end = memchr(text.data, '\r', feed ? (size_t)(feed - text.data) : size) ?: feed;
        if (end)
            return end;
    }
    return NULL;
}

int log_file_next(struct log_file *file, struct slice *line, struct problem *problem)
{
    const char *end;
    for (;;) {
        if (file->follows_return && file->rest.size > 0) {
            file->rest = slice_after(file->rest, *file->rest.data == '\n');
            file->follows_return = false;
        }
        if ((end = find_line_end(file->rest)) || file->has_ended)
            break;
        TRY(refill(file, problem));
    }
    if (!end && file->rest.size == 0 && !file->is_in_long_line)
        return -ENODATA;
    *line = end ? slice_first(file->rest, (size_t)(end - file->rest.data)) : file->rest;
    file->rest = slice_after(file->rest, line->size + 1);
    file->follows_return = end && *end == '\r';
    bool is_long = file->is_in_long_line || line->size > LOG_LINE_LIMIT;
    file->is_in_long_line = false;
    return is_long ? -EMSGSIZE : 0;
}
