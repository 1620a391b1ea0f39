/* Telling a client why weft could not give it the answer that it came for. */
#pragma once

#include "server/request/exchange.h"

/* For an exchange that has failed, once its scope has ended. If the response has not begun, this
 * writes one that names the failure; a gRPC response can also end with it. May park. */
void error_response_write(struct exchange *exchange);
