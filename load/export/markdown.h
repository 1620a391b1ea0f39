/* A summary in GitHub's Markdown, for a job's page or a comment on a pull request. No name and no
 * text from a server is taken for markup. */
#pragma once

#include "load/export/verdict.h"

void markdown_write(struct text *into, const struct sweep *sweep, enum strictness strictness);
