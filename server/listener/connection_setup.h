/* The steps of a connection before its first request: a PROXY header, the TLS handshake, and
 * telling which HTTP the client speaks. */
#pragma once

#include "server/listener/connection.h"

enum opening {
    OPENING_DONE,
    OPENING_DOZES,   /* call again when the doze ends with input */
    OPENING_REFUSED, /* the client has been sent the reason, which a reset must not destroy */
    OPENING_FAILED,
};

/* Takes the steps that are left. May park. */
enum opening opening_advance(struct connection *connection);

/* For a connection that has dozed until its time ran out, in whatever phase. */
void opening_note_silence(const struct connection *connection);

/* Once it is done. May park, for the first bytes. */
bool opening_chooses_h2(struct connection *connection);
