/* The functions that make this folder's filters. Each gives NULL for a route that has no use for
 * its filter. */
#pragma once

#include "server/request/filter.h"

const struct filter *forwarded_headers_filter(struct route_builder *builder);
const struct filter *max_body_filter(struct route_builder *builder);
const struct filter *path_rewrite_filter(struct route_builder *builder);
const struct filter *rate_limit_filter(struct route_builder *builder);
const struct filter *rate_limit_by_identity_filter(struct route_builder *builder);
const struct filter *request_header_rules_filter(struct route_builder *builder);
const struct filter *request_id_filter(struct route_builder *builder);
const struct filter *response_header_rules_filter(struct route_builder *builder);
const struct filter *server_timing_filter(struct route_builder *builder);
const struct filter *cors_filter(struct route_builder *builder);
const struct filter *sub_path_filter(struct route_builder *builder);
