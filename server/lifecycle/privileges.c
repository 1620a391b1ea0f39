#include "server/lifecycle/privileges.h"

#include "base/log.h"
#include "server/acme/storage.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

static int become(const struct passwd *user)
{
    if (getuid() == user->pw_uid && geteuid() == user->pw_uid)
        return 0;
    bool failed = initgroups(user->pw_name, user->pw_gid) < 0 ||
                  setresgid(user->pw_gid, user->pw_gid, user->pw_gid) < 0 ||
                  setresuid(user->pw_uid, user->pw_uid, user->pw_uid) < 0;
    return failed ? last_error() : 0;
}

bool privileges_drop(const struct server_config *config, struct diagnostics *diagnostics)
{
    if (!config->user)
        return true;
    const struct passwd *user = getpwnam(config->user);
    struct problem problem;
    if (user && config->acme.is_used && geteuid() == 0 &&
        acme_storage_create_for(&config->acme, user->pw_uid, user->pw_gid, &problem) < 0)
        log_warning("%s", problem.text);
    int result = user ? become(user) : -ENOENT;
    if (result < 0)
        diagnostics_error(diagnostics, POSITION_OF(config, user), "cannot become the user %s: %s",
                          config->user,
                          !user              ? "this machine has no such user"
                          : result == -EPERM ? "only root can change its user"
                                             : error_text(result));
    return result == 0;
}
