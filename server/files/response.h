/* Answers a GET or a HEAD with a file: its coding, its conditions and its ranges. */
#pragma once

#include "server/files/entry.h"

/* May park. The entry is a regular file that can be sent. `response` may have fields already. */
MUST_CHECK int file_respond(struct exchange *exchange, struct file_entry *entry,
                            struct http_head *response);
