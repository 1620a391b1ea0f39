/* The benchmark target: a handler whose cost and behaviour each request chooses for itself. */
#pragma once

struct exchange;

int origin_answer(struct exchange *exchange);
