/* Compiles gRPC ops. For set-up only. */
#pragma once

#include "load/compile/compile_internal.h"
#include "load/grpc/script.h"

void op_compile_grpc(struct op_compiler *compiler, struct op *op);

/* For a script that has its method. A message that is the same every time is encoded now. */
void grpc_compile_message(struct op_compiler *compiler, struct grpc_script *script);
