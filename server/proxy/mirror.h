/* Sends copies of a route's requests to another upstream, and compares the responses in metrics.
 *
 * A copy collects the body as the real request reads it. Once the copy is whole, it goes on as a
 * strand of the generation, so it outlives the client and a reload. No call here parks or fails: a
 * copy that is past a bound is dropped and counted. */
#pragma once

#include "server/request/handler.h"

struct mirror;
struct mirror_copy;

/* NULL if the route has none. */
const struct mirror *mirror_build(struct route_builder *builder);

/* Before the request's body is read. NULL if this request is not copied. */
struct mirror_copy *mirror_begin(const struct mirror *mirror, struct exchange *exchange);

/* After each read of the request's body, even one that gives nothing. */
void mirror_add_body(struct mirror_copy *copy, const struct exchange *exchange, struct slice piece);

/* When the real request has had its last attempt, which ended in `failure` or FAILURE_NONE. */
void mirror_end(struct mirror_copy *copy, const struct exchange *exchange, enum failure failure);
