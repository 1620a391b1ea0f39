/* Reads an HTTP Archive (HAR 1.2), as Chromium, Firefox and Safari save it. */
#pragma once

#include "load/import/recording.h"

/* `json` is UTF-8, and may be changed. Returns 0, or -EINVAL with the place and the reason in
 * `problem`. */
MUST_CHECK int har_read(struct recording *recording, struct text *json, struct problem *problem);
