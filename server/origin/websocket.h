/* The origin's /ws, which echoes WebSocket messages. */
#pragma once

struct exchange;

int origin_websocket(struct exchange *exchange);
