/* The reference page for metrics, made from the tables that drive the exposition. */
#pragma once

#include "base/text.h"

/* Adds the whole page to `text`, in Markdown. */
void metrics_write_reference(struct text *text);
