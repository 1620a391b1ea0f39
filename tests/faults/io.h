#pragma once

#include "tests/faults/faults.h"

/* `size`, or where there is noise, less but at least 1. A few bytes are as likely as thousands. */
size_t shorten(size_t size, enum counter counter);

void maybe_reset(int fd);
