"""Exchanges inside a WebSocket: a body's pieces are binary messages, and the rest is JSON."""

import json
from typing import Any

from websockets.exceptions import ConnectionClosed
from websockets.legacy.protocol import WebSocketCommonProtocol

from .channel import End, Head, Part, as_cut, drop

OPTIONS: dict[str, Any] = {"compression": None, "ping_interval": None}


class Tunnel:
    def __init__(self, socket: WebSocketCommonProtocol) -> None:
        self._socket = socket

    async def send(self, part: Part) -> None:
        with as_cut(ConnectionClosed):
            await self._socket.send(part if isinstance(part, bytes) else json.dumps(vars(part)))

    async def receive(self) -> Part:
        with as_cut(ConnectionClosed):
            message = await self._socket.recv()
        if isinstance(message, bytes):
            return message
        members = json.loads(message)
        return Head(**members) if "fields" in members else End(**members)

    def abort(self) -> None:
        drop(self._socket.transport)
