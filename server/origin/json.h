/* The origin's JSON bodies. Each is put in the arena; its data is NULL when memory is out. */
#pragma once

#include "http/message.h"

/* TechEmpower's rules have it built and serialised for every request. */
struct slice origin_json_message(struct arena *arena);

struct slice origin_json_request(const struct http_head *request, struct arena *arena);
