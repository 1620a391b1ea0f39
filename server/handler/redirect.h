/* The handler of a route that redirects. */
#pragma once

struct exchange;

int redirect_answer(struct exchange *exchange);
