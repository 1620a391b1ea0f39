#include "tests/fuzz/target.h"

#include "base/clock.h"
#include "sched/runtime.h"
#include "tests/fuzz/files.h"

#include <stdlib.h>

const struct fuzz_target fuzz_targets[] = {
    {"h1_request", fuzz_h1_request, .needs_fiber = true},
    {"h1_response", fuzz_h1_response, .needs_fiber = true},
    {"h2_request", fuzz_h2_request, .needs_fiber = true},
    {"h2_response", fuzz_h2_response, .needs_fiber = true},
#ifdef WEFT_HTTP3
    {"h3_request", fuzz_h3_request, .needs_fiber = true},
    {"h3_response", fuzz_h3_response, .needs_fiber = true},
    {"quic_packet", fuzz_quic_packet, .needs_fiber = true},
#endif
    {"headers", fuzz_headers, .needs_fiber = true},
    {"url", fuzz_url, .needs_fiber = false},
    {"tunnel", fuzz_tunnel, .needs_fiber = false},
    {"dns_files", fuzz_dns_files, .needs_fiber = true},
    {"acme", fuzz_acme, .needs_fiber = true},
    {"fastcgi_response", fuzz_fastcgi_response, .needs_fiber = true},
    {"file_request", fuzz_file_request, .needs_fiber = false},
    {"cache_head", fuzz_cache_head, .needs_fiber = false},
    {"redact", fuzz_redact, .needs_fiber = false},
    {"proxy_protocol", fuzz_proxy_protocol, .needs_fiber = true},
    {"client_hello", fuzz_client_hello, .needs_fiber = true},
    {"auth", fuzz_auth, .needs_fiber = true},
    {"configuration", fuzz_configuration, .needs_fiber = false},
    {"workload", fuzz_workload, .needs_fiber = true},
    {"events", fuzz_events, .needs_fiber = false},
    {"websocket", fuzz_websocket, .needs_fiber = false},
    {"grpc", fuzz_grpc, .needs_fiber = false},
    {"expression", fuzz_expression, .needs_fiber = false},
    {"access_log", fuzz_access_log, .needs_fiber = false},
    {"import_curl", fuzz_import_curl, .needs_fiber = false},
    {"import_har", fuzz_import_har, .needs_fiber = false},
    {"result", fuzz_result, .needs_fiber = false},
    {0},
};

int fuzz_within(const struct fuzz_target *target, int (*drive)(void *argument), void *argument)
{
    static const enum io_backend io = IO_BACKEND_EPOLL;
    struct runtime_options options = {.workers = 1, .io = &io, .monitor_period_ns = 3600 * SECOND};
    return target->needs_fiber ? runtime_run(&options, drive, argument) : drive(argument);
}

void fuzz_run(const struct fuzz_target *target, struct slice input)
{
    files_seal();
    target->run(input);
    files_unseal();
}

void fuzz_fail(const char *file, int line, const char *condition)
{
    files_unseal();
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

unsigned take_byte(struct slice *input)
{
    unsigned byte = input->size ? (unsigned char)input->data[0] : 0;
    *input = slice_after(*input, 1);
    return byte;
}

struct slice take_part(struct slice *input)
{
    struct slice mark = SLICE("\n~~");
    const char *end = input->size ? memmem(input->data, input->size, mark.data, mark.size) : NULL;
    struct slice part = end ? slice_first(*input, (size_t)(end - input->data)) : *input;
    *input = slice_after(*input, part.size + mark.size);
    return part;
}

struct http_fields take_fields(struct slice *input, struct arena *arena)
{
    struct http_fields fields = {0};
    for (struct slice lines = take_part(input); lines.size > 0;) {
        struct slice value = slice_split(&lines, '\n'), name = slice_split(&value, ':');
        value = slice_trim(value);
        if (name.size > 0)
            REQUIRE(http_fields_add(&fields, arena, name, value.size ? value : SLICE("")) == 0);
    }
    return fields;
}

void add_byte(struct text *into, size_t byte)
{
    text_add(into, (struct slice){&(char){(char)byte}, 1});
}

bool is_printable(struct slice text, const char *allowed)
{
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte == 0 || ((byte < ' ' || byte == 0x7f) && !strchr(allowed, byte)))
            return false;
    }
    return true;
}

bool is_field_value(struct slice text)
{
    return is_printable(text, "\t") && slice_trim(text).size == text.size;
}

void check_mistakes(const struct diagnostics *diagnostics)
{
    TEXT(lines);
    diagnostics_write_errors(diagnostics, &lines);
    REQUIRE((lines.size > 0) == (diagnostics->error_count > 0) &&
            is_printable(text_slice(&lines), "\n"));
    TEXT(warnings);
    diagnostics_write_warnings(diagnostics, &warnings);
    REQUIRE((warnings.size > 0) == (diagnostics->warning_count > 0) &&
            is_printable(text_slice(&warnings), "\n"));
}
