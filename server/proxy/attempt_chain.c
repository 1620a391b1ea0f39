#include "server/proxy/attempt_chain.h"

#include "server/proxy/failed_attempts.h"
#include "server/proxy/relay.h"
#include "server/proxy/retry.h"

enum { TRY_AGAIN = 1 };

static int run_attempt(struct attempt_chain *chain, struct retry *retry)
{
    ATTEMPT(attempt, chain->request, chain->timing);
    chain->attempt = &attempt;
    int result = chain->admit ? chain->admit(chain, &attempt) : attempt_await_turn(&attempt);
    if (result == 0)
        result = attempt_await_head(&attempt, &retry->options);
    chain->attempt = NULL;
    if (retry_wanted(retry, &attempt)) {
        failed_attempts_add(&attempt, TRY_AGAIN);
        return TRY_AGAIN;
    }

    if (result == 0 && chain->claim)
        result = chain->claim(chain, &attempt);
    if (result == 0)
        result = relay_response(&attempt);
    if (result < 0) {
        chain->failure = attempt.failure;
        chain->cause = attempt.cause;
        failed_attempts_add(&attempt, result);
    }
    return result;
}

int attempt_chain_run(struct attempt_chain *chain)
{
    struct retry retry;
    TRY(retry_begin(&retry, chain->request));
    int result;
    while ((result = run_attempt(chain, &retry)) == TRY_AGAIN)
        TRY(retry_back_off(&retry, chain->timing));
    return result;
}
