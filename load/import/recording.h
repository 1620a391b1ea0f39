/* The requests that a browser sent, with as much of their answers as is known. The readers fill a
 * recording in, and each later step of an import adds what it has worked out. Everything lives in
 * the recording's arena. For set-up only: these calls exit when memory is out. */
#pragma once

#include "base/text.h"
#include "config/value/url.h"

/* As PUSH, for an array in an arena. The new item is zeroed. */
#define APPEND(arena, array)                                                                      \
    ((array).items = array_with_room(arena, (array).items, (array).count, sizeof *(array).items), \
     &(array).items[(array).count++])

void *array_with_room(struct arena *arena, void *items, size_t count, size_t item_size);

/* A part of a text that the workload takes from a capture or a param. */
struct substitution {
    size_t offset, size;
    const char *expression; /* what stands between the braces */
};

struct sent_text {
    struct slice text;
    ARRAY_OF(struct substitution) substitutions; /* in order */
};

struct recorded_header {
    const char *name;
    struct sent_text value;
};

struct recorded_part {
    const char *name, *file, *filename, *type;
    struct sent_text value;
};

struct planned_capture {
    const char *name, *json, *header, *regex;
};

struct recorded_response {
    unsigned status; /* 0 if it is not known */
    ARRAY_OF(struct recorded_header) headers;
    struct slice body;
};

enum resource_kind { RESOURCE_OTHER, RESOURCE_PAGE, RESOURCE_ASSET };

struct recorded_request {
    size_t number; /* its place in the file, from 1 */
    const char *method;
    struct url url;
    struct sent_text path; /* with the query */
    ARRAY_OF(struct recorded_header) headers;
    struct sent_text body; /* its data is NULL if there is none */
    uint64_t stated_size;  /* by Content-Length */
    const char *body_file;
    ARRAY_OF(struct recorded_part) parts;
    bool is_multiplexed, is_insecure, is_compressed, follows_redirects, has_failed;
    enum resource_kind kind;
    double start_ms, end_ms;
    struct recorded_response response;

    const char *name;
    const struct recorded_target *target;
    ARRAY_OF(struct planned_capture) captures;
};

struct recorded_target {
    const char *name, *url;
    bool is_multiplexed, is_insecure;
};

/* One request, or several that run side by side under a name of their own. */
struct recorded_step {
    ARRAY_OF(struct recorded_request) requests;
    const char *name;
    uint64_t delay_ms;
};

struct credential {
    const char *param, *variable;
    const char *place; /* where it was first sent, in words */
};

struct recording {
    ARRAY_OF(struct recorded_request) requests;
    ARRAY_OF(const char *) omissions; /* for each request that is left out, why */
    ARRAY_OF(const char *) remarks;   /* on what the file has lost */
    ARRAY_OF(struct recorded_target) targets;
    ARRAY_OF(struct recorded_step) steps;
    ARRAY_OF(struct credential) credentials;
    struct arena arena;
};

void recording_release(struct recording *recording);

/* Both end in a NUL. */
struct slice recording_keep(struct recording *recording, struct slice text);
PRINTF_LIKE(2) const char *recording_format(struct recording *recording, const char *format, ...);

/* A user and a password in the URL become an Authorization header. Returns 0 or -EINVAL. */
MUST_CHECK int request_set_url(struct recording *recording, struct recorded_request *request,
                               struct slice url, struct problem *problem);
void request_set_user(struct recording *recording, struct recorded_request *request,
                      struct slice user_and_password);

/* Ignores the headers that weft writes itself. Returns 0 or -EINVAL. */
MUST_CHECK int request_add_header(struct recording *recording, struct recorded_request *request,
                                  struct slice name, struct slice value, struct problem *problem);

/* The first of that name, or nothing. */
struct slice request_header(const struct recorded_request *request, const char *name);

/* Takes a finished request, or notes why a workload cannot send it. Returns 0 or -EINVAL. */
MUST_CHECK int recording_add(struct recording *recording, struct recorded_request *request,
                             struct problem *problem);

/* `reason` completes "left out 2 requests ...", and must last. */
void recording_omit(struct recording *recording, const char *reason);

/* Whether it is UTF-8 without a NUL, as text in a workload must be. */
bool is_workload_text(struct slice bytes);

bool contains_ignoring_case(struct slice text, const char *word);

/* Whether the word is in a list that has a space after each word. Case does not count. */
bool is_among(struct slice word, const char *list);
