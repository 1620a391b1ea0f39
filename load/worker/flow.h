/* Runs the steps of a work item: one op of a mix, or the whole flow of a stanza. Each call parks,
 * and cancelling the scope cuts it off. */
#pragma once

#include "load/worker/worker.h"

/* Runs `user->item`, as `lasting` if that is not NULL. Returns why the last op failed, or
 * ERROR_KIND_NONE. */
enum error_kind flow_run_item(struct virtual_user *user, struct lasting_user *lasting);

/* Runs the phase's `once`, unless the user has. Returns 0, -ECANCELED if it was cut short, or
 * -EPROTO if it failed. */
MUST_CHECK int flow_run_once(struct virtual_user *user, struct lasting_user *lasting);

/* Counts `user->item` as a stanza that failed before its first step. */
void flow_refuse_item(struct virtual_user *user, const char *reason);
