#include "load/compile/compile_grpc.h"

#include "base/file.h"
#include "load/grpc/driver.h"
#include "load/protobuf/descriptor_set.h"
#include "load/protobuf/pointer.h"

#include <ctype.h>
#include <strings.h>

/* Ops share what they have read, and a bad file is told of once. */
struct descriptor_file {
    struct descriptor_file *next;
    const char *path;
    struct descriptor_set set;
    bool is_valid;
};

/* The usual mistakes are to name the .proto file itself, or a set in JSON. */
static bool is_text(struct slice bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        if ((unsigned char)bytes.data[i] < ' ' && !isspace((unsigned char)bytes.data[i]))
            return false;
    return bytes.size > 0;
}

static bool read_descriptors(struct op_compiler *compiler, struct descriptor_file *file)
{
    struct position position = POSITION_OF(&compiler->config->grpc, descriptors);
    TEXT(bytes);
    struct problem why;
    if (file_read(file->path, DESCRIPTOR_SET_LIMIT_MIB, &bytes, &why) < 0)
        diagnostics_error(compiler->diagnostics, position, "cannot read %s: %s", file->path,
                          why.text);
    else if (descriptor_set_read(&file->set, text_slice(&bytes), compiler->scope.arena, &why) == 0)
        return true;
    else if (is_text(text_slice(&bytes)))
        diagnostics_error(compiler->diagnostics, position,
                          "%s is text, and not a descriptor set; make one with protoc "
                          "--include_imports --descriptor_set_out=FILE",
                          file->path);
    else
        diagnostics_error(compiler->diagnostics, position, "cannot use %s as a descriptor set: %s",
                          file->path, why.text);
    return false;
}

static const struct descriptor_set *find_descriptors(struct op_compiler *compiler, const char *path)
{
    struct descriptor_file *file = compiler->descriptor_files;
    while (file && strcmp(file->path, path) != 0)
        file = file->next;
    if (!file) {
        file = must(arena_allocate(compiler->scope.arena, sizeof *file));
        *file = (struct descriptor_file){compiler->descriptor_files, .path = path};
        file->is_valid = read_descriptors(compiler, file);
        compiler->descriptor_files = file;
    }
    return file->is_valid ? &file->set : NULL;
}

/* Also takes /shop.Items/Get, as a path has it, and shop.Items.Get. */
static const struct protobuf_method *find_method(struct op_compiler *compiler,
                                                 const struct descriptor_set *set)
{
    const struct grpc_config *config = &compiler->config->grpc;
    char *name = must(
        arena_string(compiler->scope.arena, slice_of(config->method + (*config->method == '/'))));
    char *dot = strchr(name, '/') ? NULL : strrchr(name, '.');
    if (dot)
        *dot = '/';
    const struct protobuf_method *method = name_index_find(&set->methods, slice_of(name));
    if (method && !method->streams_requests)
        return method;
    if (method) {
        diagnostics_error(compiler->diagnostics, POSITION_OF(config, method),
                          "%s takes a stream of requests; weft makes unary calls, and those that "
                          "the server answers with a stream",
                          name);
        return NULL;
    }
    TEXT(hint);
    name_index_add_hint(&set->methods, slice_of(name), &hint);
    diagnostics_error(compiler->diagnostics, POSITION_OF(config, method),
                      "%s has no method \"%.200s\"%s", config->descriptors, config->method,
                      hint.data ?: "; it has no services");
    return NULL;
}

/* The op as the HTTP request that carries the call, but for its body. */
static struct op_config as_http(const struct op_config *config,
                                const struct protobuf_method *method, struct arena *arena)
{
    struct op_config http = *config;
    struct slice path = ARENA_JOIN(arena, SLICE("/"), slice_of(method ? method->name : ""));
    http.path = must(arena_string(arena, path));
    http.method = "POST";
    http.headers.count = 0;
    NEW_ITEMS(arena, http.headers, 1 + config->headers.count + config->grpc.metadata.count);
    http.headers.items[http.headers.count++] = (struct header_config){
        {&header_schema, .position = config->section.position}, "Content-Type", "application/grpc"};
    for (size_t i = 0; i < config->headers.count + config->grpc.metadata.count; i++) {
        const struct header_config *header =
            i < config->headers.count ? &config->headers.items[i]
                                      : &config->grpc.metadata.items[i - config->headers.count];
        bool is_type = header->name && strcasecmp(header->name, "Content-Type") == 0;
        http.headers.items[is_type ? 0 : http.headers.count++] = *header;
    }
    return http;
}

static void compile_request(struct op_compiler *compiler, const struct protobuf_method *method)
{
    const struct op_config *config = compiler->config;
    const struct op_sources *sources = compiler->sources;
    struct op_config http = as_http(config, method, compiler->scope.arena);
    struct op_sources plain = *sources;
    plain.redirects = 0;
    plain.is_compressed = false;
    compiler->config = &http;
    compiler->sources = &plain;
    op_compile_request(compiler);
    compiler->config = config;
    compiler->sources = sources;

    struct http_head *head = &compiler->script->request.head;
    head->has_length = false;
    head->has_body = head->accepts_trailers = true;
}

static void translate_pointer(struct op_compiler *compiler, const struct protobuf_type *type,
                              const char **pointer, struct position position)
{
    TEXT(translated);
    TEXT(mistake);
    if (!*pointer)
        return;
    if (protobuf_pointer_translate(type, slice_of(*pointer), &translated, &mistake))
        *pointer = must(arena_string(compiler->scope.arena, text_slice(&translated)));
    else
        diagnostics_error(compiler->diagnostics, position, "%s", mistake.data ?: "");
}

/* Gives an ARRAY_OF items of its own, which may then be changed. */
#define COPY_ITEMS(arena, array)                                                      \
    ((array).items =                                                                  \
         (void *)must(arena_string(arena, (struct slice){(const char *)(array).items, \
                                                         (array).count * sizeof *(array).items})))

/* The op with its pointers as the decoded answer spells them. */
static struct op_config with_pointers_into(struct op_compiler *compiler,
                                           const struct protobuf_type *type)
{
    struct op_config config = *compiler->config;
    struct arena *arena = compiler->scope.arena;
    COPY_ITEMS(arena, config.verify.json);
    COPY_ITEMS(arena, config.captures);
    COPY_ITEMS(arena, config.measures);
    for (size_t i = 0; i < config.verify.json.count; i++) {
        struct expectation_config *expectation = &config.verify.json.items[i];
        translate_pointer(compiler, type, &expectation->name, expectation->section.position);
    }
    for (size_t i = 0; i < config.captures.count + config.measures.count; i++) {
        struct capture_config *capture = i < config.captures.count
                                             ? &config.captures.items[i]
                                             : &config.measures.items[i - config.captures.count];
        translate_pointer(compiler, type, &capture->json, POSITION_OF(capture, json));
    }
    return config;
}

void op_compile_grpc(struct op_compiler *compiler, struct op *op)
{
    const struct op_config *config = compiler->config;
    const struct grpc_config *grpc = &config->grpc;
    struct grpc_script *script = must(arena_array(compiler->scope.arena, 1, sizeof *script));
    script->descriptors = grpc->descriptors ? find_descriptors(compiler, grpc->descriptors) : NULL;
    if (script->descriptors && grpc->method)
        script->method = find_method(compiler, script->descriptors);
    script->passing_codes = !grpc->statuses.count;
    for (size_t i = 0; i < grpc->statuses.count; i++)
        script->passing_codes |= 1U << grpc->statuses.items[i];

    op_compile_begin(compiler, op);
    script->http = *compiler->script;
    compiler->script = &script->http;
    compile_request(compiler, script->method);
    if (script->method)
        grpc_compile_message(compiler, script);
    struct op_config translated =
        script->method ? with_pointers_into(compiler, script->method->response.type) : *config;
    compiler->config = &translated;
    op_compile_end(compiler, op);
    compiler->config = config;
    op->driver = &grpc_driver;
}
