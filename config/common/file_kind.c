#include "config/common/file_kind.h"

enum file_kind file_kind_of(const struct node *root)
{
    if (root->kind != NODE_MAP)
        return FILE_KIND_UNKNOWN;
    bool serves = document_find(root, "listeners") || document_find(root, "routes");
    bool sends = document_find(root, "ops") || document_find(root, "target") ||
                 document_find(root, "phases");
    if (serves == sends)
        return FILE_KIND_UNKNOWN;
    return serves ? FILE_KIND_CONFIGURATION : FILE_KIND_WORKLOAD;
}
