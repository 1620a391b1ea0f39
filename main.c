#include "config/server.h"
#include "config/workload_file.h"
#include "load/command.h"
#include "load/compare.h"
#include "load/report.h"
#include "metrics/reference.h"
#include "server/server.h"

static int check_either(const struct arguments *arguments)
{
    const char *path = arguments->operands.items[0];
    return file_is_workload(path) ? load_check(arguments) : command_check(arguments);
}

int main(int count, char **words)
{
    (void)count;
    const struct command commands[] = {
        {&serve_syntax, command_serve},
        {&proxy_syntax, command_proxy},
        {&origin_syntax, command_origin},
        load_command,
        report_command,
        compare_command,
        {&check_syntax, check_either},
        {0},
    };
    const struct topic topics[] = {
        {"configuration", "Every key of a configuration file", server_config_write_reference},
        {"workloads", "Every key of a workload file", workload_write_reference},
        {"metrics", "Every metric, and the names of errors", metrics_write_reference},
        {0},
    };
    const struct program weft = {
        .summary = "A reverse proxy, a benchmark target and a load generator",
        .version = "weft " WEFT_VERSION,
        .commands = commands,
        .topics = topics,
    };
    return program_run(&weft, words);
}
