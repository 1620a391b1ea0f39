#include "load/import/workload_yaml.h"

#include "base/memory.h"

#include <inttypes.h>
#include <strings.h>
#include <yaml.h>

struct writer {
    yaml_emitter_t emitter;
    const struct recording *recording;
    ARRAY_OF(struct recorded_header) shared; /* the headers of the top level */
    struct arena arena;
};

/* A template escapes the text of its placeholders, in a path or a body, unless it is told not to.
 */
#define BRACES "{{'{{'}}"
#define RAW_BRACES "{{'{{' | raw}}"

static int add_output(void *into, unsigned char *bytes, size_t size)
{
    text_add(into, (struct slice){(const char *)bytes, size});
    return 1;
}

/* All text is valid UTF-8 by now, so libyaml can fail only for lack of memory. */
static void emit(struct writer *writer, yaml_event_t *event, int is_made)
{
    if (!is_made || !yaml_emitter_emit(&writer->emitter, event))
        must(NULL);
}

static void open_map(struct writer *writer, yaml_mapping_style_t style)
{
    yaml_event_t event;
    emit(writer, &event, yaml_mapping_start_event_initialize(&event, NULL, NULL, true, style));
}

static void close_map(struct writer *writer)
{
    yaml_event_t event;
    emit(writer, &event, yaml_mapping_end_event_initialize(&event));
}

static void open_list(struct writer *writer, yaml_sequence_style_t style)
{
    yaml_event_t event;
    emit(writer, &event, yaml_sequence_start_event_initialize(&event, NULL, NULL, true, style));
}

static void close_list(struct writer *writer)
{
    yaml_event_t event;
    emit(writer, &event, yaml_sequence_end_event_initialize(&event));
}

/* libyaml quotes what YAML's syntax needs. A workload also reads a bare `null` as no value, and
 * refuses some characters beyond ASCII outside quotes. */
static yaml_scalar_style_t style_of(const char *text)
{
    if (strchr(text, '\n') || strchr(text, '\''))
        return YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    bool needs_quotes = !*text || is_among(slice_of(text), "null ~ << ");
    for (const char *at = text; *at; at++)
        needs_quotes |= (unsigned char)*at > '~';
    return needs_quotes ? YAML_SINGLE_QUOTED_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE;
}

static void write_scalar(struct writer *writer, const char *text)
{
    yaml_event_t event;
    emit(writer, &event,
         yaml_scalar_event_initialize(&event, NULL, NULL, (const yaml_char_t *)text,
                                      (int)strlen(text), true, true, style_of(text)));
}

static void add_replacing(struct text *into, struct slice text, const char *old, const char *new)
{
    for (const char *found;
         text.size && (found = memmem(text.data, text.size, old, strlen(old)));) {
        size_t size = (size_t)(found - text.data);
        text_add(into, slice_first(text, size));
        text_add(into, slice_of(new));
        text = slice_after(text, size + strlen(old));
    }
    text_add(into, text);
}

/* Writes nothing if `text` is NULL. */
static void write_pair(struct writer *writer, const char *key, const char *text)
{
    if (!text)
        return;
    TEXT(escaped);
    add_replacing(&escaped, slice_of(text), "${", "$${");
    write_scalar(writer, key);
    write_scalar(writer, must(escaped.failed ? NULL : escaped.data ?: (char *)""));
}

static void write_template(struct writer *writer, const char *key, const struct sent_text *sent,
                           const char *braces)
{
    TEXT(template);
    size_t done = 0;
    for (size_t i = 0; i < sent->substitutions.count; i++) {
        const struct substitution *part = &sent->substitutions.items[i];
        add_replacing(&template, slice_after(slice_first(sent->text, part->offset), done), "{{",
                      braces);
        text_format(&template, "{{%s}}", part->expression);
        done = part->offset + part->size;
    }
    add_replacing(&template, slice_after(sent->text, done), "{{", braces);
    write_pair(writer, key, must(template.failed ? NULL : template.data ?: (char *)""));
}

static void open_section(struct writer *writer, const char *key, yaml_mapping_style_t style)
{
    write_scalar(writer, key);
    open_map(writer, style);
}

static void write_transport(struct writer *writer, const struct recorded_target *target,
                            bool inherits_h2)
{
    if (target->is_multiplexed != inherits_h2)
        write_pair(writer, "protocol", target->is_multiplexed ? "h2" : "http1");
    if (!target->is_insecure)
        return;
    open_section(writer, "tls", YAML_FLOW_MAPPING_STYLE);
    write_pair(writer, "verify", "false");
    close_map(writer);
}

static void write_targets(struct writer *writer)
{
    const struct recorded_target *first = writer->recording->targets.items,
                                 *end = first + writer->recording->targets.count;
    write_pair(writer, "target", first->url);
    write_transport(writer, first, false);
    if (first + 1 == end)
        return;
    open_section(writer, "targets", YAML_BLOCK_MAPPING_STYLE);
    for (const struct recorded_target *target = first + 1; target < end; target++) {
        if (target->is_multiplexed == first->is_multiplexed && !target->is_insecure) {
            write_pair(writer, target->name, target->url);
            continue;
        }
        open_section(writer, target->name, YAML_BLOCK_MAPPING_STYLE);
        write_pair(writer, "url", target->url);
        write_transport(writer, target, first->is_multiplexed);
        close_map(writer);
    }
    close_map(writer);
}

static void write_params(struct writer *writer)
{
    if (!writer->recording->credentials.count)
        return;
    open_section(writer, "params", YAML_BLOCK_MAPPING_STYLE);
    for (size_t i = 0; i < writer->recording->credentials.count; i++) {
        const struct credential *credential = &writer->recording->credentials.items[i];
        TEXT(reference);
        text_format(&reference, "${%s}", credential->variable);
        write_scalar(writer, credential->param);
        write_scalar(writer, must(reference.data));
    }
    close_map(writer);
}

static bool are_same(const struct sent_text *a, const struct sent_text *b)
{
    return !a->substitutions.count && !b->substitutions.count && slice_equals(a->text, b->text);
}

/* An op cannot take a header away, so every op must have it; and most with this value. */
static bool is_worth_sharing(const struct recording *recording,
                             const struct recorded_header *header)
{
    size_t alike = 0;
    for (size_t i = 0; i < recording->requests.count; i++) {
        struct slice value = request_header(&recording->requests.items[i], header->name);
        if (!value.data)
            return false;
        alike += slice_equals(value, header->value.text);
    }
    return alike > 1 && 2 * alike >= recording->requests.count &&
           !header->value.substitutions.count &&
           !is_among(slice_of(header->name), "Host Content-Type ");
}

static void write_shared_headers(struct writer *writer)
{
    const struct recorded_request *first = writer->recording->requests.items;
    for (size_t i = 0; i < first->headers.count; i++)
        if (is_worth_sharing(writer->recording, &first->headers.items[i]))
            *APPEND(&writer->arena, writer->shared) = first->headers.items[i];
    if (!writer->shared.count)
        return;
    open_section(writer, "headers", YAML_BLOCK_MAPPING_STYLE);
    for (size_t i = 0; i < writer->shared.count; i++)
        write_template(writer, writer->shared.items[i].name, &writer->shared.items[i].value,
                       BRACES);
    close_map(writer);
}

static bool is_shared(const struct writer *writer, const struct recorded_header *header)
{
    for (size_t i = 0; i < writer->shared.count; i++)
        if (strcasecmp(writer->shared.items[i].name, header->name) == 0)
            return are_same(&writer->shared.items[i].value, &header->value);
    return false;
}

static void write_headers(struct writer *writer, const struct recorded_request *request)
{
    size_t written = 0;
    for (size_t i = 0; i < request->headers.count; i++) {
        const struct recorded_header *header = &request->headers.items[i];
        if (is_shared(writer, header))
            continue;
        if (written++ == 0)
            open_section(writer, "headers", YAML_BLOCK_MAPPING_STYLE);
        write_template(writer, header->name, &header->value, BRACES);
    }
    if (written)
        close_map(writer);
}

static void write_parts(struct writer *writer, const struct recorded_request *request)
{
    open_section(writer, "multipart", YAML_BLOCK_MAPPING_STYLE);
    for (size_t i = 0; i < request->parts.count; i++) {
        const struct recorded_part *part = &request->parts.items[i];
        open_section(writer, part->name, YAML_FLOW_MAPPING_STYLE);
        write_pair(writer, "file", part->file);
        if (!part->file)
            write_template(writer, "value", &part->value, BRACES);
        if (part->filename)
            write_template(writer, "filename",
                           &(struct sent_text){.text = slice_of(part->filename)}, BRACES);
        write_pair(writer, "type", part->type);
        close_map(writer);
    }
    close_map(writer);
}

static void write_captures(struct writer *writer, const struct recorded_request *request)
{
    open_section(writer, "capture", YAML_BLOCK_MAPPING_STYLE);
    for (size_t i = 0; i < request->captures.count; i++) {
        const struct planned_capture *capture = &request->captures.items[i];
        open_section(writer, capture->name, YAML_FLOW_MAPPING_STYLE);
        write_pair(writer, "json", capture->json);
        write_pair(writer, "header", capture->header);
        write_pair(writer, "regex", capture->regex);
        write_pair(writer, "required", "true");
        close_map(writer);
    }
    close_map(writer);
}

static void write_number(struct writer *writer, const char *key, uint64_t number, const char *unit)
{
    TEXT(text);
    text_format(&text, "%" PRIu64 "%s", number, unit);
    write_pair(writer, key, must(text.data));
}

static void write_delay(struct writer *writer, uint64_t delay_ms)
{
    if (delay_ms % 1000)
        write_number(writer, "delay", delay_ms, "ms");
    else if (delay_ms)
        write_number(writer, "delay", delay_ms / 1000, "s");
}

static void write_op(struct writer *writer, const struct recorded_request *request,
                     uint64_t delay_ms)
{
    bool has_body = request->body.text.data || request->body_file || request->parts.count;
    open_section(writer, request->name, YAML_BLOCK_MAPPING_STYLE);
    write_delay(writer, delay_ms);
    write_pair(writer, "target", request->target->name);
    if (has_body || strcmp(request->method, "GET") != 0)
        write_pair(writer, "method", request->method);
    write_template(writer, "path", &request->path, RAW_BRACES);
    write_headers(writer, request);
    if (request->is_compressed && !request_header(request, "Accept-Encoding").data)
        write_pair(writer, "compressed", "true");
    write_pair(writer, "redirects", request->follows_redirects ? "20" : NULL);
    write_pair(writer, "body_file", request->body_file);
    if (request->body.text.data)
        write_template(writer, "body", &request->body, RAW_BRACES);
    if (request->parts.count)
        write_parts(writer, request);
    if (request->captures.count)
        write_captures(writer, request);
    if (request->response.status >= 400) {
        open_section(writer, "verify", YAML_FLOW_MAPPING_STYLE);
        write_number(writer, "status", request->response.status, "");
        close_map(writer);
    }
    close_map(writer);
}

static void write_step(struct writer *writer, const struct recorded_step *step)
{
    if (step->name) {
        open_section(writer, step->name, YAML_BLOCK_MAPPING_STYLE);
        write_delay(writer, step->delay_ms);
        write_scalar(writer, "parallel");
        open_list(writer, YAML_FLOW_SEQUENCE_STYLE);
        for (size_t i = 0; i < step->requests.count; i++)
            write_scalar(writer, step->requests.items[i].name);
        close_list(writer);
        close_map(writer);
    }
    for (size_t i = 0; i < step->requests.count; i++)
        write_op(writer, &step->requests.items[i], step->name ? 0 : step->delay_ms);
}

/* One pass by one user, which is what to try first. Flags or an edit make it a load. */
static void write_phase(struct writer *writer)
{
    write_scalar(writer, "phases");
    open_list(writer, YAML_BLOCK_SEQUENCE_STYLE);
    open_map(writer, YAML_FLOW_MAPPING_STYLE);
    write_pair(writer, "name", "journey");
    write_pair(writer, "concurrency", "1");
    write_number(writer, "cycles", writer->recording->requests.count, "");
    close_map(writer);
    close_list(writer);
}

static void write_workload(struct writer *writer)
{
    const struct recording *recording = writer->recording;
    bool is_journey = recording->requests.count > 1;
    open_map(writer, YAML_BLOCK_MAPPING_STYLE);
    write_targets(writer);
    write_params(writer);
    write_pair(writer, "cookies", is_journey ? "true" : NULL);
    write_shared_headers(writer);
    open_section(writer, "ops", YAML_BLOCK_MAPPING_STYLE);
    for (size_t i = 0; i < recording->steps.count; i++)
        write_step(writer, &recording->steps.items[i]);
    close_map(writer);
    if (is_journey)
        write_phase(writer);
    close_map(writer);
}

void workload_yaml_write(struct text *into, const struct recording *recording)
{
    struct writer writer = {.recording = recording};
    if (!yaml_emitter_initialize(&writer.emitter))
        must(NULL);
    yaml_emitter_set_output(&writer.emitter, add_output, into);
    yaml_emitter_set_unicode(&writer.emitter, true);
    yaml_emitter_set_width(&writer.emitter, -1);
    yaml_event_t event;
    emit(&writer, &event, yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING));
    emit(&writer, &event, yaml_document_start_event_initialize(&event, NULL, NULL, NULL, true));
    write_workload(&writer);
    emit(&writer, &event, yaml_document_end_event_initialize(&event, true));
    emit(&writer, &event, yaml_stream_end_event_initialize(&event));
    yaml_emitter_delete(&writer.emitter);
    arena_release(&writer.arena);
}
