#include "config/route/route.h"

#include "base/memory.h"
#include "base/strings/token.h"
#include "config/yaml/schema.h"

static bool has_odd_segment(struct slice path)
{
    for (path = slice_after(path, slice_starts_with(path, SLICE("/"))); path.size > 0;)
        if (slice_starts_with(SLICE(".."), slice_split(&path, '/')))
            return true;
    return false;
}

static VALUE_PARSER(parse_remote_root)
{
    if (source->text[0] != '/')
        return value_refuse(source, "does not start with a slash");
    return value_name.parse(&value_name, source, into);
}

static VALUE_PARSER(parse_index)
{
    if (strchr(source->text, '/') || source->text[0] == '.')
        return value_refuse(source, "is not the name of a file, as in index.php");
    return value_name.parse(&value_name, source, into);
}

static VALUE_PARSER(parse_front_controller)
{
    bool is_on;
    struct slice path = slice_of(source->text);
    *(const char **)into = NULL;
    if (slice_equals(path, SLICE("none")) ||
        (value_bool.parse(&value_bool, source, &is_on) == 0 && !is_on))
        return 0;
    if (!php_is_script_name(path) || has_odd_segment(path))
        return value_refuse(source, "is neither off nor a script in the root, as in /index.php");
    struct slice start = path.data[0] == '/' ? SLICE("") : SLICE("/");
    *(const char **)into = must((void *)ARENA_JOIN(source->arena, start, path, SLICE("\0")).data);
    return 0;
}

static VALUE_PARSER(parse_pattern)
{
    struct slice pattern = slice_of(source->text);
    if (pattern.size == 0 || has_odd_segment(pattern))
        return value_refuse(source, "is neither a path in the root nor a name, as /data or *.sql");
    *(const char **)into = must(arena_string(source->arena, slice_chop(pattern, '/')));
    return 0;
}

static VALUE_PARSER(parse_parameter_name)
{
    if (!is_token(slice_of(source->text)))
        return value_refuse(source, "is not the name of a parameter, as in APP_ENV");
    return value_text.parse(&value_text, source, into);
}

static const struct value_type value_remote_root = {"path", sizeof(char *),
                                                    .parse = parse_remote_root};
static const struct value_type value_index = {"file name", sizeof(char *), .parse = parse_index};
static const struct value_type value_front_controller = {"path or `off`", sizeof(char *),
                                                         .parse = parse_front_controller};
static const struct value_type value_pattern = {"pattern", sizeof(char *), .parse = parse_pattern};
static const struct value_type value_parameter_name = {"name", sizeof(char *),
                                                       .parse = parse_parameter_name};

static const struct key parameter_keys[] = {
    VALUE_KEY("", &value_text_template, struct php_parameter, value, NULL),
    {0},
};

static const struct schema parameter_schema = {
    sizeof(struct php_parameter),
    parameter_keys,
    .shorthand = true,
    .name = VALUE_KEY("name", &value_parameter_name, struct php_parameter, name, NULL),
};

static void fill_in_lists(struct decoder *decoder, void *settings)
{
    (void)decoder;
    static const char *index[] = {"index.php", "index.html"}, *scripts[] = {""},
                      *uploads[] = {"uploads", "upload"};
    struct php_config *php = settings;
    if (!GIVEN(php, index))
        php->index = (typeof(php->index)){.items = index, .count = COUNT_OF(index)};
    if (!GIVEN(php, scripts))
        php->scripts = (php_patterns){.items = scripts, .count = COUNT_OF(scripts)};
    if (!GIVEN(php, uploads))
        php->uploads = (php_patterns){.items = uploads, .count = COUNT_OF(uploads)};
}

static const struct key keys[] = {
    VALUE_KEY("upstream", &value_name, struct php_config, upstream,
              "An upstream with `protocol: fastcgi`", .required = true),
    VALUE_KEY("root", &value_path, struct php_config, root, "The folder that holds the application",
              .required = true),
    VALUE_KEY("remote_root", &value_remote_root, struct php_config, remote_root,
              "Where php-fpm sees that folder, if it runs in a container or on another machine"),
    VALUE_KEY("index", &value_index, struct php_config, index,
              "The files that stand for their folder; by default `index.php` and `index.html`",
              .shape = KEY_LIST),
    VALUE_KEY("front_controller", &value_front_controller, struct php_config, front_controller,
              "The script for the paths that name no file", .fallback = "/index.php"),
    VALUE_KEY("scripts", &value_pattern, struct php_config, scripts,
              "Only these scripts, or those in these folders, may run; by default all",
              .shape = KEY_LIST),
    VALUE_KEY("uploads", &value_pattern, struct php_config, uploads,
              "Folders in which no script runs; by default those named `uploads` or `upload`",
              .shape = KEY_LIST),
    VALUE_KEY("hide", &value_pattern, struct php_config, hide,
              "Files and folders that are neither sent nor run", .shape = KEY_LIST),
    SECTION_KEY("params", &parameter_schema, struct php_config, params,
                "More entries for `$_SERVER`, or other values for weft's own", .shape = KEY_NAMED),
    {0},
};

const struct schema php_schema = {sizeof(struct php_config), keys, .check = fill_in_lists};

void php_check_route(struct decoder *decoder, struct route_config *route)
{
    for (size_t i = 0; i < route->php.params.count && !route->match.section.faulty; i++) {
        const struct php_parameter *parameter = &route->php.params.items[i];
        text_template_check_groups(&parameter->value, route->match.regex,
                                   POSITION_OF(parameter, value), decoder->diagnostics);
    }
}
