/* Replaces the values that must not be sent as they were recorded. One that an earlier answer gave
 * becomes a capture, any other credential becomes a param, and cookies that an answer set are left
 * to the cookie jar. Each request is read twice and each answer once, against an index of the
 * values that were sent. */
#pragma once

#include "load/import/recording.h"

void correlate(struct recording *recording);
