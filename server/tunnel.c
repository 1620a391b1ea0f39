#include "server/tunnel.h"

void tunnel_run(struct exchange *exchange)
{
    (void)exchange;
}
