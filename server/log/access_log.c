#include "server/log/access_log.h"

#include "sched/offload.h"
#include "server/log/log_format.h"
#include "server/log/log_sink.h"

struct access_log_filter {
    struct filter filter;
    struct access_log *log;
    const struct access_log_config *config;
};

static struct log_sink *sink_of(struct component *component)
{
    return CONTAINER_OF(component, struct access_log, component)->sink;
}

static int load(struct component *component)
{
    log_sink_start(sink_of(component));
    return 0;
}

static int stop_sink(void *sink)
{
    log_sink_stop(sink);
    return 0;
}

static void drain(struct component *component)
{
    IGNORE(run_on_thread(stop_sink, sink_of(component)));
}

static void release(struct component *component)
{
    if (sink_of(component))
        log_sink_free(sink_of(component));
}

struct access_log *access_log_create(void)
{
    static const struct component_kind kind = {"access_log", load, drain, .release = release};
    return component_create(&kind, sizeof(struct access_log), NULL);
}

void access_log_open(struct access_log *log, const struct access_log_config *config,
                     struct diagnostics *diagnostics)
{
    int result = log_sink_open(&log->sink, config->to == access_log_stdout ? NULL : config->to);
    if (result == 0)
        return;
    diagnostics_error(diagnostics, POSITION_OF(config, to), "cannot write to %s: %s", config->to,
                      result == -ENXIO ? "nothing reads from that pipe" : error_text(result));
    component_set_failure(&log->component, diagnostics_newest_error(diagnostics));
}

void access_log_reopen(struct access_log *log)
{
    log_sink_reopen(log->sink);
}

static void on_finish(const struct filter *filter, struct exchange *exchange)
{
    const struct access_log_filter *own = (const struct access_log_filter *)filter;
    struct text *line = log_sink_begin_line(own->log->sink);
    if (!line)
        return;
    log_format_line(line, own->config, exchange);
    log_sink_end_line(own->log->sink);
}

const struct filter *access_log_filter(struct route_builder *builder)
{
    if (!builder->log || !builder->config->access_log)
        return NULL;
    return &ROUTE_NEW(builder, struct access_log_filter, {.on_finish = on_finish}, builder->log,
                      &builder->server->access_log)
                ->filter;
}
