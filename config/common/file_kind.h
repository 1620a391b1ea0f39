/* Telling a configuration from a workload, by the keys at the top of the file. */
#pragma once

#include "config/yaml/document.h"

enum file_kind { FILE_KIND_UNKNOWN, FILE_KIND_CONFIGURATION, FILE_KIND_WORKLOAD };

/* A file with keys of both kinds, or of neither, is unknown. */
enum file_kind file_kind_of(const struct node *root);
