/* Turns an access log into this shard's requests, in the order and with the times at which they are
 * due, in constant memory. The calls block, so a run reads through feed.h. */
#pragma once

#include "load/replay/groups.h"
#include "load/replay/request.h"
#include "load/replay/tally.h"

#include "base/error.h"

/* The strings must outlast the reader. */
struct reader_options {
    const char *path;    /* "-" is standard input */
    const char *methods; /* to send, with commas between them */
    double speed;        /* above 0; INFINITY makes all requests due at once */
    uint64_t longest_gap_ns;
    uint64_t most_requests; /* of all shards */
    enum grouping grouping;
    bool keeps_host;
    unsigned shard, shard_count;
};

struct reader_findings {
    struct log_tally tally;
    struct problem first_malformed; /* with its place; or empty */
    struct problem failure;         /* why the rest could not be read; or empty */
    uint64_t last_due_ns;           /* of all shards */
};

struct log_reader;

/* Reads as far as the first request needs. NULL, with a problem, if the log has none to send. */
struct log_reader *log_reader_open(const struct reader_options *options, struct problem *problem);
void log_reader_close(struct log_reader *reader);

/* The caller frees the request. Returns 0, -ENODATA at the end, or -EAGAIN while a pipe is silent.
 */
MUST_CHECK int log_reader_next(struct log_reader *reader, struct logged_request **request);

/* From any thread: the log ends here. */
void log_reader_cancel(struct log_reader *reader);

const struct groups *log_reader_groups(const struct log_reader *reader);
const struct reader_findings *log_reader_findings(const struct log_reader *reader);
