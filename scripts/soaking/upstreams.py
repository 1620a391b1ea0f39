"""The servers behind weft. They check each upload, and can die and return."""

import asyncio
import contextlib
import math
import ssl
import time
from pathlib import Path
from typing import Any

from websockets.server import WebSocketServerProtocol, serve

from .channel import HOST, Channel, Cut, Head, Part, Wire, drop
from .fastcgi import FastCgi
from .faults import require, spawn
from .http1 import Http1
from .http2 import Http2, Stream
from .plan import Plan, Quit, Trouble, receive_head
from .tunnel import OPTIONS, Tunnel

_NOTICE_S = 0.5  # for weft to find that its idle connections to a server are dead


class Flipping:
    """A channel that spoils the last byte of each piece that it sends."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.receive, self.abort = channel.receive, channel.abort

    async def send(self, part: Part) -> None:
        await self._channel.send(
            part[:-1] + bytes([part[-1] ^ 1]) if isinstance(part, bytes) else part)


class MortalSocket(WebSocketServerProtocol):
    async def process_request(self, *_: object) -> None:
        """A handshake that its server's death overtakes must not get the library's polite 503."""
        if not self.ws_server.is_serving():
            drop(self.transport)


class Server:
    """`protocol` is http1, h2, fastcgi or websocket. It speaks TLS if it has an `identity`."""

    def __init__(self, protocol: str, port: int, identity: Path | None, flips: bool) -> None:
        self.protocol, self._port, self._flips = protocol, port, flips
        self.url = f"{'https' if identity else 'http'}://{HOST}:{port}"
        self.tls = None
        if identity:
            self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.tls.load_cert_chain(identity)
            self.tls.set_alpn_protocols(["h2" if protocol == "h2" else "http/1.1"])
        self._transports: set[asyncio.WriteTransport] = set()
        self._returned_at = -math.inf

    async def start(self) -> None:
        self._listener: asyncio.AbstractServer
        if self.protocol == "websocket":
            options: dict[str, Any] = {**OPTIONS, "ssl": self.tls, "create_protocol": MortalSocket}
            self._listener = (await serve(self._serve_tunnel, HOST, self._port, **options)).server
        else:
            self._listener = await asyncio.start_server(
                lambda *ends: spawn(self._serve_http(*ends)), HOST, self._port, ssl=self.tls)

    async def die_for(self, seconds: float) -> None:
        self._returned_at = math.inf
        self._listener.close()
        for transport in self._transports:
            drop(transport)
        await asyncio.sleep(seconds)
        await self.start()
        self._returned_at = time.monotonic()

    def was_down_since(self, moment: float) -> bool:
        return moment < self._returned_at + _NOTICE_S

    async def _serve_tunnel(self, socket: WebSocketServerProtocol) -> None:
        async def converse(tunnel: Tunnel) -> None:
            while await self._answer(tunnel):
                pass

        self._transports.add(socket.transport)
        await asyncio.wait([spawn(converse(Tunnel(socket)))])
        self._transports.remove(socket.transport)

    async def _serve_http(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._transports.add(writer.transport)
        wire = Wire(reader, writer)
        if self.protocol == "h2":
            await Http2(wire, lambda stream: spawn(self._serve_stream(stream))).run()
        elif self.protocol == "fastcgi":
            await self._answer(FastCgi(wire))
        else:
            channel = Http1(wire, is_client=False)
            while await self._answer(channel) and channel.reuse():
                pass
        wire.close()
        self._transports.remove(writer.transport)

    async def _serve_stream(self, stream: Stream) -> None:
        await self._answer(stream)
        stream.abort()

    async def _answer(self, channel: Channel) -> bool:
        """Whether the exchange was whole. If not, the channel is aborted."""
        with contextlib.suppress(Cut, Quit):
            request = await receive_head(channel)
            plan = Plan(request[":path"].rpartition("/")[2])
            require(request[":method"] == plan.method and request.get("x-plan") == plan.name,
                    f"{plan.name} reached its upstream as {request}")
            await self._follow(plan, Flipping(channel) if self._flips else channel)
            return True
        channel.abort()
        return False

    async def _follow(self, plan: Plan, channel: Channel) -> None:
        """An answer never ends before the upload has been checked."""
        async def begin() -> None:
            closing = {"connection": "close"} if plan.ends_connection else {}
            lifetime = {"cache-control": "max-age=10"} if plan.is_fixed else {}
            await asyncio.sleep(plan.delay_s)
            await channel.send(Head({":status": plan.status, "x-plan": plan.name,
                                     **plan.download.framing(), **closing, **lifetime}))
            await plan.download.send_start(channel)

        if plan.answers_early:
            await begin()
        await plan.upload.check(channel, quits=plan.trouble is Trouble.UPSTREAM_QUITS_UPLOAD)
        if not plan.answers_early:
            await begin()
        if plan.trouble is Trouble.UPSTREAM_QUITS_DOWNLOAD:
            await asyncio.sleep(plan.delay_s)
            raise Quit
        await plan.download.send_rest(channel)
