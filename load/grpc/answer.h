/* Reads and judges the answer to a gRPC call. Messages are decoded only for an op that looks into
 * them, or a run that is traced, and a stream's are not kept. */
#pragma once

#include "http/channel.h"
#include "load/model/driver.h"

/* As http_overlay's read_body. */
MUST_CHECK int grpc_read_answer(const struct load_attempt *attempt, struct http_channel *channel,
                                const struct http_head *head, uint64_t began_ns,
                                struct sample *sample);
