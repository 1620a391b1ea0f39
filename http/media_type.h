/* The Content-Type of a file, by its name. */
#pragma once

#include "base/slice.h"

/* Static text. Types of text say that they are UTF-8; an unknown one is application/octet-stream.
 */
struct slice media_type_of_file(struct slice path);
