#include "base/clock.h"
#include "base/log.h"
#include "config/load/workload.h"
#include "config/server/commands.h"
#include "load/compare_command.h"
#include "load/import_command.h"
#include "load/load_command.h"
#include "load/report_command.h"
#include "metrics/reference.h"
#include "server/server.h"
#include "tls/version.h"

#ifdef WEFT_HTTP3
#define HTTP3_SUPPORT "with HTTP/3"
#else
#define HTTP3_SUPPORT "without HTTP/3"
#endif

static int check_either(const struct arguments *arguments)
{
    static const char *const of_request[] = {"header", "client", "listener"};
    bool explains = flag_given(arguments, "explain");
    for (size_t i = 0; i < COUNT_OF(of_request); i++)
        if (!explains && flag_given(arguments, of_request[i]))
            return usage_error(arguments, "--%s has no effect without --explain", of_request[i]);
    if (!file_is_workload(arguments->operands.items[0]))
        return command_check(arguments);
    return explains ? usage_error(arguments, "--explain is for a configuration, not a workload")
                    : load_check(arguments);
}

/* A server that is told to stop gives up on a stalled reader of its log. A load run waits. */
static int load_and_flush(const struct arguments *arguments)
{
    int status = load_command.run(arguments);
    log_flush(NEVER);
    return status;
}

int main(int count, char **words)
{
    (void)count;
    const struct command commands[] = {
        {&serve_syntax, command_serve},
        {&proxy_syntax, command_proxy},
        {&files_syntax, command_files},
        {&origin_syntax, command_origin},
        {load_command.syntax, load_and_flush},
        report_command,
        compare_command,
        import_command,
        {&check_syntax, check_either},
        {0},
    };
    const struct topic topics[] = {
        {"configuration", "Every key of a configuration file", server_config_write_reference},
        {"workloads", "Every key of a workload file", workload_write_reference},
        {"metrics", "Every metric, and the names of errors", metrics_write_reference},
        {0},
    };
    TEXT(build);
    text_format(&build, HTTP3_SUPPORT "; %s", tls_library_description());
    const struct program weft = {
        .summary = "A reverse proxy, a benchmark target and a load generator",
        .version = "weft " WEFT_VERSION,
        .build = build.data,
        .commands = commands,
        .topics = topics,
    };
    return program_run(&weft, words);
}
