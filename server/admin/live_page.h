/* The admin port's live page. It holds no data: its script fetches that, with the token if one is
 * needed. A browser cannot send a token for a page, so the page is also the body of its own 401. */
#pragma once

#include "server/request/exchange.h"

/* `status` is 200 or 401. May park. */
MUST_CHECK int admin_send_page(struct exchange *exchange, unsigned status);
