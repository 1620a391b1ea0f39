/* Reads curl commands, as the "Copy as cURL" of browsers writes them for bash or for cmd. */
#pragma once

#include "load/import/recording.h"

/* `script` is UTF-8. Returns 0, or -EINVAL with the line and the reason in `problem`. */
MUST_CHECK int curl_read(struct recording *recording, struct slice script, struct problem *problem);
