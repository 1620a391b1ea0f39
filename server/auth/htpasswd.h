/* A password file, and the memory of who has signed in lately. Any thread may use it. */
#pragma once

#include "server/request/route_file.h"

struct htpasswd;

extern const struct route_file_type htpasswd_file;

struct login {
    struct htpasswd *file;
    const char *user, *password;
};

/* Whether the password was right when it was last given, not long ago. Takes no time to speak of.
 */
bool htpasswd_remembers(const struct login *login);

/* As password_hash_verify, which it calls for an unknown user too. */
MUST_CHECK int htpasswd_verify(const struct login *login);
