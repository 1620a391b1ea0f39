/* The steps of a connection before its first request: a PROXY header, the TLS handshake, and
 * telling which HTTP the client speaks. */
#pragma once

#include "server/listener/connection.h"

enum setup_result {
    SETUP_DONE,
    SETUP_HIBERNATES, /* call again when input resumes the strand */
    SETUP_REFUSED,    /* the client has been sent the reason, which a reset must not destroy */
    SETUP_FAILED,
};

/* Takes the steps that are left. May park. */
enum setup_result connection_setup_advance(struct connection *connection);

/* For a connection that has dozed until its time ran out, in whatever phase. */
void connection_setup_note_timeout(const struct connection *connection);

/* Once it is done. May park, for the first bytes. */
bool connection_setup_chooses_h2(struct connection *connection);
