/* Variables in the spelling of nginx, another proxy or the shell, which weft takes as plain text.
 */
#pragma once

#include "config/yaml/document.h"

/* Warns of each in the values of a server's configuration, with weft's spelling. */
void foreign_variables_warn(const struct node *root, struct diagnostics *diagnostics);
