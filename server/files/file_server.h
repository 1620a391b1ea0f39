/* Serves the files under one root, for a handler or a filter. All workers share a server.
 *
 * Nothing outside the root can be reached, and nothing but regular files and folders. Names that
 * begin with a dot do not exist, except for .well-known. What is known of the disk is at most a
 * second old, and the disk is read off the workers. */
#pragma once

#include "server/request/filter.h"

struct file_server;

/* All that these point to must last as long as the route. */
struct file_server_options {
    const char *root;
    struct position position; /* of the root in the configuration, for diagnostics */
    const char *const *index; /* the names of files that stand for their folder */
    size_t index_count;
    bool listing;
    bool precompressed;
    /* Whether the file at this path may never be sent or listed, as a script's source. This covers
     * its compressed copies and links to it. Called on any thread. May be NULL. */
    bool (*is_secret)(struct slice path);
};

/* For a route's builder. It warns of a root that is missing. */
const struct file_server *file_server_create(struct route_builder *builder,
                                             const struct file_server_options *options);

/* The path of `exchange->request` as the calls below take it: normalised, wholly decoded, and with
 * a slash at the start. A slash at the end stays. It is empty, and so names nothing, if no file can
 * have that path. Returns 0, or fails the exchange. */
MUST_CHECK int file_path_of_request(struct exchange *exchange, struct slice *path);

enum file_kind { FILE_MISSING, FILE_REGULAR, FILE_FOLDER };

/* May park. Returns the kind of what is at `path`, secret or not; or fails the exchange. */
MUST_CHECK int file_server_find(const struct file_server *server, struct exchange *exchange,
                                struct slice path);

/* May park. Answers with the file at `path`; or for a folder with its index file, its listing, or
 * the redirect that adds a slash to either. Returns FILTER_ANSWERED, FILTER_CONTINUE if there is no
 * such answer, or fails the exchange: with 405 if the method is neither GET nor HEAD. */
MUST_CHECK int file_server_serve(const struct file_server *server, struct exchange *exchange,
                                 struct slice path);

/* Redirects to the URL that the client used, with a slash after its path. Returns FILTER_ANSWERED;
 * or FILTER_CONTINUE if that URL has the slash, or would not lead to the same folder with one. */
MUST_CHECK int file_redirect_to_folder(struct exchange *exchange);

/* As file_server_serve, for a regular file that stands in for a missing one. Caches are told to ask
 * again each time, since the missing file may appear. */
MUST_CHECK int file_server_serve_fallback(const struct file_server *server,
                                          struct exchange *exchange, struct slice path);

/* Whether the method is GET or HEAD. */
bool file_request_only_reads(const struct exchange *exchange);

/* Fails the exchange with 405 if it is not. */
MUST_CHECK int file_require_reading(struct exchange *exchange);
