/* From an error code, and the step that gave it, to the failure that users see. */
#pragma once

#include "metrics/failure.h"

/* Reading a client's request. */
enum failure failure_of_request(int error);

/* Opening a connection to an upstream server. */
enum failure failure_of_connecting(int error);

/* Reading the head of an upstream's response, and its body. */
enum failure failure_of_response_head(int error);
enum failure failure_of_response_body(int error);
