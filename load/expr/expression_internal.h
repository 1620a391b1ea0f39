/* What the compiler of expressions hands to the evaluator. */
#pragma once

#include "load/expr/expression.h"

enum operation {
    OPERATION_LITERAL,
    OPERATION_NAME,
    OPERATION_NOT,
    OPERATION_OR,
    OPERATION_AND,
    OPERATION_EQUAL,
    OPERATION_UNEQUAL,
    OPERATION_LESS,
    OPERATION_AT_MOST,
    OPERATION_MORE,
    OPERATION_AT_LEAST,
    OPERATION_CONTAINS,
    OPERATION_ADD,
    OPERATION_SUBTRACT,
    OPERATION_MULTIPLY,
    OPERATION_DIVIDE,
};

struct expression {
    enum operation operation;
    enum dimension dimension;
    unsigned height; /* bounded, since evaluation recurses on a fiber's stack */
    unsigned slot;
    struct term literal;
    struct slice source;
    const struct expression *left, *right; /* a negation has only the right */
};
