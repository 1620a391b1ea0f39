"""The clients. They accept no failure that was not injected."""

import asyncio
import contextlib
import itertools
import random
import ssl
import time
from collections import Counter
from collections.abc import Iterator

from websockets.client import connect
from websockets.exceptions import InvalidStatusCode

from .asking import Refused, Renewing, ask
from .channel import HOST, Channel, Cut, Wire
from .configuration import CACHED, FASTCGI, FILES, TCP
from .faults import Fault, require, spawn
from .http1 import Http1
from .http2 import Http2
from .ledger import Ledger
from .pace import Pace
from .plan import FIXED, FIXED_COUNT, SCRIPT, Plan, Quit, Trouble
from .subject import PATIENCE_S, Weft
from .tunnel import OPTIONS, Tunnel

_UPSTREAM_QUITS = (Trouble.UPSTREAM_QUITS_UPLOAD, Trouble.UPSTREAM_QUITS_DOWNLOAD)
_CLIENT_QUITS = (Trouble.CLIENT_QUITS_UPLOAD, Trouble.CLIENT_QUITS_DOWNLOAD)


@contextlib.contextmanager
def _naming(request: str) -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        raise Fault(f"{request}: {fault}") from fault


class Client:
    """Makes one connection after another. A steady client keeps its own for as long as it can."""

    def __init__(self, name: str, protocol: str, has_tls: bool, is_steady: bool,
                 weft: Weft, ledger: Ledger, pace: Pace) -> None:
        self._protocol, self._is_steady = protocol, is_steady
        self._weft, self._ledger, self._pace = weft, ledger, pace
        self._kind = protocol + "+TLS" * has_tls
        self._dice = random.Random(name)
        self._names = (f"{name}.{number}" for number in itertools.count())
        self._upstreams = [name for name, servers in weft.site.upstreams.items() if name != TCP
                           and (servers[0].protocol == "websocket") == (protocol == "WebSocket")]
        self._listener = TCP if protocol == "TCP" else "tls" if has_tls else "plain"
        self._port = weft.site.ports[self._listener]
        self._tls = ssl.create_default_context(cafile=weft.site.identity) if has_tls else None
        if self._tls:
            self._tls.set_alpn_protocols(["h2" if protocol == "HTTP/2" else "http/1.1"])

    async def run(self) -> None:
        converse = {"HTTP/1": self._http1, "HTTP/2": self._http2, "WebSocket": self._websocket,
                    "TCP": self._tcp}
        while await self._pace.goes_on():
            began = time.monotonic()
            self._ledger.connections[self._listener] += 1
            try:
                await converse[self._protocol]()
            except OSError as error:
                raise Fault(f"{self._kind} could not connect: {error!r}") from error
            self._ledger.longest_s |= Counter({self._protocol: round(time.monotonic() - began)})

    def _draw(self, source: str) -> Plan:
        while True:
            name = SCRIPT * (source == FASTCGI) + next(self._names)
            if source in (FILES, CACHED):  # the first ones are popular
                name = f"{FIXED}{int(FIXED_COUNT * self._dice.random() ** 3)}"
            plan = Plan(name)
            if not self._is_steady or plan.trouble is Trouble.NONE:
                return plan

    async def _stays(self) -> bool:
        return (self._is_steady or self._dice.random() > 0.05) and await self._pace.goes_on()

    async def _connect(self) -> Wire:
        return Wire(*await asyncio.open_connection(HOST, self._port, ssl=self._tls))

    async def _http1(self) -> None:
        with contextlib.closing(await self._connect()) as wire:
            channel = Http1(wire, is_client=True)
            while await self._request(channel, self._patience_s()) and channel.reuse():
                if not await self._stays():
                    break

    async def _tcp(self) -> None:
        """HTTP/1, which weft relays unread. A death ends also a connection that is idle."""
        began = time.monotonic()
        try:
            wire = await self._connect()
        except ConnectionResetError as error:
            return self._blame_death(TCP, began, error)
        with contextlib.closing(wire):
            channel = Http1(wire, is_client=True)
            while await self._exchange(channel, self._draw(TCP), TCP, began) and channel.reuse():
                if not await self._stays():
                    return
        await asyncio.sleep(0.02)

    async def _http2(self) -> None:
        async def request(patience_s: float | None) -> None:
            stream = connection.open()
            await self._request(stream, patience_s)
            stream.abort()

        with contextlib.closing(await self._connect()) as wire:
            connection = Http2(wire)
            spawn(connection.run())
            while True:
                patience_s = self._patience_s()
                batch = asyncio.gather(*map(request, [patience_s] * self._dice.randint(1, 6)))
                if patience_s is not None:
                    await asyncio.sleep(patience_s / 2)
                    wire.drop()
                await batch
                if patience_s is not None or not await self._stays():
                    break

    async def _websocket(self) -> None:
        upstream = self._dice.choice(self._upstreams)
        began = time.monotonic()
        self._ledger.sent[upstream] += 1
        try:
            socket = await connect(f"ws{'s' * bool(self._tls)}://{HOST}:{self._port}/{upstream}/",
                                   ssl=self._tls, open_timeout=PATIENCE_S, **OPTIONS)
        except InvalidStatusCode as error:
            self._ledger.answered[upstream, "502"] += 1
            with _naming(f"{self._kind} GET /{upstream}/"):
                self._blame_death(upstream, began, Refused(str(error.status_code),
                                                           error.headers.get("proxy-status")))
            await asyncio.sleep(0.1)
            return
        self._ledger.answered[upstream, "101"] += 1
        tunnel = Tunnel(socket)
        while await self._exchange(tunnel, self._draw(upstream), upstream, began):
            if not await self._stays():
                await socket.close()
                return

    def _patience_s(self) -> float | None:
        """Now and then a client leaves after a moment, wherever its requests have got to."""
        is_hasty = not self._is_steady and self._dice.random() < 0.02
        return self._dice.expovariate(100) if is_hasty else None

    async def _request(self, channel: Channel, patience_s: float | None) -> bool:
        """One that weft routes and counts. Returns whether it was answered in full."""
        source = self._dice.choice([*self._upstreams, FILES])
        plan = self._draw(source)
        route = source + "-left" * (patience_s is not None or plan.trouble in _CLIENT_QUITS)
        self._ledger.sent[route] += 1
        status = await self._exchange(channel, plan, route, time.monotonic(),
                                      self._weft.generation, patience_s)
        if status:
            self._ledger.answered[route, status] += 1
        return bool(status)

    async def _exchange(self, channel: Channel, plan: Plan, route: str, began: float,
                        generation: int = 0, patience_s: float | None = None) -> str | None:
        """Returns the status of a whole answer. Without one, the channel is aborted."""
        with _naming(f"{self._kind} {plan.method} /{route}/{plan.name}"):
            try:
                async with asyncio.timeout(patience_s or PATIENCE_S) as timeout:
                    await ask(channel if patience_s else Renewing(channel, timeout),
                              plan, route, generation)
            except (Cut, Quit, TimeoutError) as error:
                self._explain(error, plan, route, began, is_hasty=patience_s is not None)
                if isinstance(error, Refused):
                    return "502"
                channel.abort()
                return None
        self._ledger.whole[self._kind] += 1
        self._ledger.body_bytes += plan.upload.size + plan.download.size
        return plan.status

    def _explain(self, error: Exception, plan: Plan, route: str, began: float,
                 is_hasty: bool) -> None:
        if is_hasty or isinstance(error, Quit):
            self._ledger.failed["the client left"] += 1
        elif isinstance(error, TimeoutError):
            raise Fault(f"nothing moved for {PATIENCE_S} s")
        elif plan.trouble in _UPSTREAM_QUITS:
            self._ledger.failed["the upstream broke off"] += 1
        else:
            self._blame_death(route.removesuffix("-left"), began, error)

    def _blame_death(self, upstream: str, began: float, error: Exception) -> None:
        servers = self._weft.site.upstreams.get(upstream, ())
        require(any(server.was_down_since(began) for server in servers),
                f"a failure while {upstream} was well: {error}")
        self._ledger.failed["the upstream was dead"] += 1
