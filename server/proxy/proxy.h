/* The handler of routes that proxy. It is written once, for every version of HTTP on either side.
 */
#pragma once

struct exchange;

int proxy_request(struct exchange *exchange);
