/* The types of single values. Flags and keys in files share them, so that a value is spelled,
 * checked and refused in the same way in both. */
#pragma once

#include "base/ip.h"
#include "base/strings/regex.h"
#include "config/value/url.h"

/* A repeatable flag or a list in a file is stored as an ARRAY_OF. This is any of them, for
 * table-driven code, which copies it in and out with memcpy. */
struct array {
    void *items;
    size_t count;
};

/* Where in a text each ${group.name} starts that stands for a value of the request. */
struct variable_offsets {
    size_t *items;
    size_t count;
};

struct value_source {
    const char *text;    /* outlives the value, which may point into it */
    const char *file;    /* the file that holds the text, or NULL */
    struct arena *arena; /* for whatever else the value points to */
    struct problem *problem;
    struct variable_offsets variables;
};

struct value_type {
    const char *name; /* for reference pages and messages: "duration" */
    size_t size;
    /* Stores the value, or returns -EINVAL with the reason in the source's problem. */
    int (*parse)(const struct value_type *type, const struct value_source *source, void *into);
    uint64_t least, most;       /* for VALUE_COUNT */
    const char *const *choices; /* for VALUE_CHOICE */
    bool takes_variables;
    bool is_tree; /* it has no parser: the member is the document's node, of any kind */
};

/* Declares a type's parse function, with the parameters `type`, `source` and `into`. */
#define VALUE_PARSER(name)                                          \
    int name(__attribute__((unused)) const struct value_type *type, \
             const struct value_source *source, void *into)

/* Refuses the text: `reason` continues a sentence that starts with it. */
int value_refuse(const struct value_source *source, const char *reason);

extern const struct value_type value_text;       /* const char * */
extern const struct value_type value_name;       /* const char *: not empty, and on one line */
extern const struct value_type value_path;       /* const char *, from the folder of the file */
extern const struct value_type value_bool;       /* bool: true, yes, on; false, no, off */
extern const struct value_type value_duration;   /* uint64_t nanoseconds */
extern const struct value_type value_seconds;    /* the same; a bare number is seconds, as in wrk */
extern const struct value_type value_timeout;    /* the same, but above 0; none or off is NEVER */
extern const struct value_type value_size;       /* uint64_t bytes */
extern const struct value_type value_percentage; /* double, from 0 to 1: 30% or 0.3 */
extern const struct value_type value_number;     /* double, not negative */
extern const struct value_type
    value_host; /* const char *, as in struct location, with no trailing dot */
extern const struct value_type value_regex;    /* const struct regex * */
extern const struct value_type value_listen;   /* struct location */
extern const struct value_type value_ip_range; /* struct ip_range */
extern const struct value_type value_url;      /* struct url */
extern const struct value_type value_server;   /* struct url, by url_parse_server */

/* const char *, fit for a request that weft makes: its path with any query, and its Host. */
extern const struct value_type value_target, value_authority;

VALUE_PARSER(value_parse_count);
VALUE_PARSER(value_parse_choice);

/* A uint64_t within bounds. */
#define VALUE_COUNT(from, to)                                                                   \
    (&(const struct value_type){"number", sizeof(uint64_t), value_parse_count, .least = (from), \
                                .most = (to)})

/* An enum, whose constants count from 0 in the order of these words. */
#define VALUE_CHOICE(...)                                                \
    (&(const struct value_type){"word", sizeof(int), value_parse_choice, \
                                .choices = (const char *const[]){__VA_ARGS__, NULL}})
