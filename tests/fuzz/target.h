/* A fuzz target gives one input to weft's parsers, and aborts if what must hold does not. Each runs
 * under libFuzzer (scripts/fuzz), and over its corpus in tests/unit/fuzz/corpus_test.c. */
#pragma once

#include "config/value/diagnostics.h"
#include "http/fields.h"

#include <stdio.h>

struct fuzz_target {
    const char *name;
    void (*run)(struct slice input);
    bool needs_fiber;
};

/* Ends with a row of zeroes. */
extern const struct fuzz_target fuzz_targets[];

/* Calls `drive`, on a fiber if the target needs one, and returns its result. */
int fuzz_within(const struct fuzz_target *target, int (*drive)(void *argument), void *argument);

/* For `drive`. The target sees no files but those of files.h. */
void fuzz_run(const struct fuzz_target *target, struct slice input);

void fuzz_h1_request(struct slice input);
void fuzz_h1_response(struct slice input);
void fuzz_h2_request(struct slice input);
void fuzz_h2_response(struct slice input);
void fuzz_h3_request(struct slice input);
void fuzz_h3_response(struct slice input);
void fuzz_quic_packet(struct slice input);
void fuzz_headers(struct slice input);
void fuzz_url(struct slice input);
void fuzz_tunnel(struct slice input);
void fuzz_dns_files(struct slice input);
void fuzz_acme(struct slice input);
void fuzz_fastcgi_response(struct slice input);
void fuzz_file_request(struct slice input);
void fuzz_cache_head(struct slice input);
void fuzz_proxy_protocol(struct slice input);
void fuzz_client_hello(struct slice input);
void fuzz_auth(struct slice input);
void fuzz_configuration(struct slice input);
void fuzz_redact(struct slice input);
void fuzz_workload(struct slice input);
void fuzz_events(struct slice input);
void fuzz_websocket(struct slice input);
void fuzz_grpc(struct slice input);
void fuzz_expression(struct slice input);
void fuzz_access_log(struct slice input);
void fuzz_import_curl(struct slice input);
void fuzz_import_har(struct slice input);
void fuzz_result(struct slice input);

/* Takes weft's calls of `name`. The build finds these by this macro. */
#define WRAP(type, name, ...)        \
    type __real_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__)

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))

_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* These take from the front of an input, and give 0 or nothing once it is used up. */
unsigned take_byte(struct slice *input);

/* Up to the next line that starts with "~~". */
struct slice take_part(struct slice *input);

/* A part with a header on each line. */
struct http_fields take_fields(struct slice *input, struct arena *arena);

void add_byte(struct text *into, size_t byte);

/* Whether the text is free of control characters, but for those in `allowed`. */
bool is_printable(struct slice text, const char *allowed);

/* By HTTP/2's rule, which also forbids white space at either end. */
bool is_field_value(struct slice text);

/* Requires that the mistakes can be shown on a terminal, whatever the file held. */
void check_mistakes(const struct diagnostics *diagnostics);
