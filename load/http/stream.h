/* Reads the body of a response as events, for an op that has `stream`. */
#pragma once

#include "http/channel.h"
#include "load/model/driver.h"
#include "load/script/script.h"

/* Times and traces each event as it arrives, and shows it to `response->events`. Parks. Returns 0
 * once the stream has ended or the op has had enough of it, or else the channel's error. If the
 * stream itself is at fault, that is 0 and a cause in the sample. */
MUST_CHECK int stream_read_events(const struct load_attempt *attempt, struct http_channel *channel,
                                  const struct http_response *response, uint64_t began_ns,
                                  struct sample *sample);
