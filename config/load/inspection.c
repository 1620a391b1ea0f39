#include "config/load/inspection.h"

#include "config/common/header.h"

static VALUE_PARSER(parse_pointer)
{
    if (*source->text && *source->text != '/')
        return value_refuse(source, "is not a JSON Pointer, such as /items/0/id");
    for (const char *at = source->text; (at = strchr(at, '~')); at++)
        if (at[1] != '0' && at[1] != '1')
            return value_refuse(source, "is not a JSON Pointer: write ~ as ~0, and / as ~1");
    return value_text.parse(&value_text, source, into);
}

static VALUE_PARSER(parse_regex)
{
    struct optional_regex *regex = into;
    TRY(value_regex.parse(&value_regex, source, &regex->pattern));
    return value_text.parse(&value_text, source, &regex->text);
}

const struct value_type value_pointer = {"JSON Pointer", sizeof(char *), .parse = parse_pointer};

const struct value_type value_optional_regex = {"regular expression", sizeof(struct optional_regex),
                                                .parse = parse_regex};

static void warn_of_placeholder(struct decoder *decoder, struct position position, const char *text,
                                const char *kind)
{
    if (text && strstr(text, "{{"))
        diagnostics_warning(decoder->diagnostics, position,
                            "%s is not a template, so {{ stands for itself here", kind);
}

static void check_capture(struct decoder *decoder, void *settings)
{
    const struct capture_config *capture = settings;
    int sources = GIVEN(capture, json) + (GIVEN(capture, header) || GIVEN(capture, regex));
    if (sources != 1 && !capture->section.faulty)
        diagnostics_error(decoder->diagnostics, capture->section.position,
                          "a %s needs exactly one of json, header and regex, or header with regex",
                          capture->section.schema == &measure_schema ? "measure" : "capture");
    warn_of_placeholder(decoder, POSITION_OF(capture, json), capture->json, "a JSON Pointer");
    warn_of_placeholder(decoder, POSITION_OF(capture, regex), capture->regex.text, "a regex");
}

#define CAPTURE(name, type, ...) VALUE_KEY(name, type, struct capture_config, __VA_ARGS__)
#define CAPTURE_SOURCES                                                                   \
    CAPTURE("json", &value_pointer, json, "A value in the JSON body"),                    \
        CAPTURE("header", &value_header_name, header, "The first header with this name"), \
        CAPTURE("regex", &value_optional_regex, regex,                                    \
                "Its first match in the body or in `header`, or the first group of that")

static const struct key capture_keys[] = {
    CAPTURE_SOURCES,
    CAPTURE("required", &value_bool, is_required, "The op fails if the value is not there",
            .fallback = "false"),
    CAPTURE("pick", VALUE_CHOICE("first", "last", "random", "all"), pick,
            "Which of several matches; with it, `*` in a JSON Pointer stands for every item"),
    {0},
};

static const struct key measure_keys[] = {CAPTURE_SOURCES, {0}};

const struct schema measure_schema = {sizeof(struct capture_config), measure_keys,
                                      .check = check_capture,
                                      .name = CAPTURE("name", &value_name, name, NULL)};

const struct schema capture_schema = {
    sizeof(struct capture_config), capture_keys, .check = check_capture,
    .name = VALUE_KEY("name", &value_name, struct capture_config, name, NULL)};

#define EXPECT(key, type, help) VALUE_KEY(#key, type, struct expectation_config, key, help)
#define EXPECT_EQUALS EXPECT(equals, &value_text, "The whole value; a template")
#define EXPECT_CONTAINS EXPECT(contains, &value_text, "A part of the value; a template")
#define EXPECT_REGEX EXPECT(regex, &value_optional_regex, "A pattern to search for in the value")

static const struct key value_keys[] = {EXPECT_EQUALS, EXPECT_CONTAINS, EXPECT_REGEX, {0}};
static const struct key body_keys[] = {EXPECT_CONTAINS, EXPECT_EQUALS, EXPECT_REGEX, {0}};

void expectation_check(struct decoder *decoder, void *settings)
{
    const struct expectation_config *expectation = settings;
    warn_of_placeholder(decoder, expectation->section.position, expectation->name,
                        "a JSON Pointer");
    warn_of_placeholder(decoder, POSITION_OF(expectation, regex), expectation->regex.text,
                        "a regex");
}

static void check_body(struct decoder *decoder, void *settings)
{
    const struct expectation_config *body = settings;
    expectation_check(decoder, settings);
    if (!body->equals && !body->contains && !body->regex.pattern && !body->section.faulty)
        diagnostics_error(decoder->diagnostics, body->section.position,
                          "body has no effect without contains, equals or regex");
}

static const struct schema expected_body_schema = {sizeof(struct expectation_config), body_keys,
                                                   .shorthand = true, .check = check_body};
static const struct schema expected_header_schema = {
    sizeof(struct expectation_config), value_keys, .shorthand = true, .check = expectation_check,
    .name = VALUE_KEY("name", &value_header_name, struct expectation_config, name, NULL)};
const struct schema expected_json_schema = {
    sizeof(struct expectation_config), value_keys, .shorthand = true, .check = expectation_check,
    .name = VALUE_KEY("pointer", &value_pointer, struct expectation_config, name, NULL)};

static void check_verify(struct decoder *decoder, void *settings)
{
    const struct verify_config *verify = settings;
    if (GIVEN(verify, statuses) && !verify->statuses.count && !verify->section.faulty)
        diagnostics_error(decoder->diagnostics, POSITION_OF(verify, statuses),
                          "status cannot be empty");
}

static const struct key verify_keys[] = {
    VALUE_KEY("status", &value_statuses, struct verify_config, statuses,
              "Those that pass, such as `404` or `2xx`; by default all below 400",
              .shape = KEY_LIST),
    SECTION_KEY("header", &expected_header_schema, struct verify_config, headers,
                "Headers that must be present, by name", .shape = KEY_NAMED),
    SECTION_KEY("body", &expected_body_schema, struct verify_config, body,
                "What the body must hold", .shape = KEY_LIST),
    SECTION_KEY("json", &expected_json_schema, struct verify_config, json,
                "Values that must be in the body, by JSON Pointer", .shape = KEY_NAMED),
    {0},
};

const struct schema verify_schema = {sizeof(struct verify_config), verify_keys,
                                     .check = check_verify};
