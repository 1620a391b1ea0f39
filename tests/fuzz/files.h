/* Keeps a target in memory. The linker sends weft's calls that name a file or reach the network
 * here. While they are sealed, the only files are those that were offered, and the environment is a
 * fixed one. Opening a socket, resolving a name or opening a file for writing is a failure. */
#pragma once

#include "base/slice.h"

void files_seal(void);

/* Also withdraws the files. */
void files_unseal(void);

/* `path` is a static string. */
void files_offer(const char *path, struct slice content);
