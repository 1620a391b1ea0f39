# mypy: disable-error-code="import"
"""Sets the stage, runs the traffic and the troubles, and reports."""

import argparse
import asyncio
import contextlib
import itertools
import logging
import os
import random
import socket
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from support.ports import free_port

from .certificates import start_authority, watch_certificates
from .channel import HOST
from .clients import Client
from .configuration import BUFFERED, CACHED, FASTCGI, FILES, LISTENERS, TCP, Site
from .faults import Fault, require, spawn, supervise
from .journeys import run_journeys
from .ledger import Ledger
from .pace import Pace
from .plan import FIXED, FIXED_COUNT, Plan
from .resources import Trend, await_rest, follow, holdings
from .subject import Metrics, Weft
from .upstreams import Server

# The protocol of each upstream, whether it has TLS, and its number of servers.
_UPSTREAMS = {"http1": ("http1", False, 1), "http1-pair": ("http1", False, 2),
              "http1-tls": ("http1", True, 1), "h2": ("h2", False, 1), "h2-tls": ("h2", True, 1),
              "websocket": ("websocket", False, 1), "websocket-tls": ("websocket", True, 1),
              BUFFERED: ("http1", False, 1), CACHED: ("http1", False, 1),
              FASTCGI: ("fastcgi", False, 1), TCP: ("http1", False, 1)}
_CLIENTS = {"HTTP/1": 8, "HTTP/2": 3, "WebSocket": 2}  # in cleartext, and as many over TLS
_TCP_CLIENTS = 2
_SHORTEST_TREND_S = 120


def reserve_port(cleanups: contextlib.ExitStack) -> int:
    """A socket that does not listen holds the port, also while its server is dead."""
    holder = cleanups.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((HOST, 0))
    return int(holder.getsockname()[1])


def set_stage(binary: str, cleanups: contextlib.ExitStack, flips: bool) -> tuple[Weft, Any]:
    """Returns weft, which has not started yet, and its ACME authority."""
    folder = Path(cleanups.enter_context(tempfile.TemporaryDirectory(prefix="weft-soak-")))
    identity = folder / "identity.pem"
    identity.write_bytes(subprocess.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout - "
        f"-subj /CN=soak -addext subjectAltName=IP:{HOST}".split(),
        check=True, capture_output=True).stdout)
    upstreams = {name: [Server(protocol, reserve_port(cleanups), identity if tls else None, flips)
                        for _ in range(count)]
                 for name, (protocol, tls, count) in _UPSTREAMS.items()}
    (folder / FILES).mkdir()
    for name in (f"{FIXED}{number}" for number in range(FIXED_COUNT)):
        (folder / FILES / name).write_bytes(Plan(name).download.whole())
    authority = start_authority(folder, cleanups)
    ports = {name: free_port() for name in (*LISTENERS, "admin")}
    has_http3 = b"with HTTP/3" in subprocess.check_output([binary, "--version"])
    site = Site(folder, identity, ports, upstreams, authority.config, has_http3)
    return Weft(binary, site), authority


def listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in sorted(counts.items()))


def itemise(counts: Counter[str]) -> str:
    return f"{counts.total():,} ({listed(counts)})"


class Soak:
    def __init__(self, weft: Weft, authority: Any, seconds: int, seed: int) -> None:
        self._weft, self._seconds, self._seed = weft, seconds, seed
        self._authority = authority
        self._servers = list(itertools.chain(*weft.site.upstreams.values()))
        self._lull_s = min(4, seconds / 8)
        self._ledger = Ledger()
        self._trends = [Trend("memory, MiB", "process_resident_memory_bytes", 1 << 20, slack=2),
                        Trend("descriptors", "process_open_fds", 1, slack=16)]

    async def run(self, cleanups: contextlib.ExitStack) -> None:
        for server in self._servers:
            await server.start()
        await self._weft.start(cleanups)
        at_start = await holdings(self._weft)
        await self._send_traffic()
        await await_rest(self._weft, at_start)
        metrics = await self._weft.metrics()
        self._report(metrics)
        require(bool(self._ledger.whole), "no exchange was whole")
        self._ledger.compare(metrics)
        if self._seconds >= _SHORTEST_TREND_S and not os.environ.get("WEFT_SANITIZE"):
            for trend in self._trends:
                trend.require_flat()
        else:
            print("The trends are not judged in a short run, or under a sanitizer.")
        await self._weft.stop()

    async def _send_traffic(self) -> None:
        pace = Pace(self._weft, self._seconds)
        kinds = [(protocol, has_tls, index == 0) for protocol, count in _CLIENTS.items()
                 for has_tls in (False, True) for index in range(count)]
        kinds += [("TCP", False, index == 0) for index in range(_TCP_CLIENTS)]
        clients = [Client(f"{self._seed}.{number}", *kind, self._weft, self._ledger, pace)
                   for number, kind in enumerate(kinds)]
        await asyncio.gather(*map(spawn, [
            pace.run(), follow(self._trends, self._weft, pace), self._kill_servers(pace),
            self._reload(pace), run_journeys(self._weft, self._ledger, pace),
            watch_certificates(self._weft, self._authority, pace),
            *(client.run() for client in clients)]))

    async def _kill_servers(self, pace: Pace) -> None:
        dice = random.Random(f"{self._seed} deaths")
        while not pace.is_over():
            await asyncio.sleep(dice.uniform(0.5, 1) * self._lull_s)
            await dice.choice(self._servers).die_for(dice.uniform(0, 0.25) * self._lull_s)
            self._ledger.deaths += 1

    async def _reload(self, pace: Pace) -> None:
        dice = random.Random(f"{self._seed} reloads")
        while not pace.is_over():
            await asyncio.sleep(dice.uniform(0, self._lull_s))
            is_valid = dice.random() < 0.9
            await self._weft.reload(is_valid)
            self._ledger.reloads["success" if is_valid else "failure"] += 1

    def _report(self, metrics: Metrics) -> None:
        def by_label(name: str, label: str, *values: str) -> str:
            return listed(Counter({each: metrics.total(name, **{label: each}) for each in values}))

        ledger = self._ledger
        rows = {"whole exchanges": itemise(ledger.whole),
                "their bodies": f"{ledger.body_bytes / 1e9:.2f} GB",
                "explained failures": itemise(ledger.failed),
                "connections": itemise(ledger.connections),
                "the longest, s": listed(ledger.longest_s),
                "upstream deaths": f"{ledger.deaths:,}",
                "reloads": itemise(ledger.reloads),
                "cache": by_label("weft_cache_requests_total", "outcome", "hit", "miss"),
                "files from": by_label("weft_file_responses_total", "source", "memory", "disk"),
                "buffered in": by_label("weft_buffered_bodies_total", "place", "memory", "file"),
                "certificates": f"{len(self._authority.issued):,}",
                "steals": f"{metrics.total('weft_sched_steals_total'):,}",
                **{trend.name: str(trend) for trend in self._trends}}
        for name, text in rows.items():
            print(f"{name:20}{text}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="soak")
    parser.add_argument("binary")
    parser.add_argument("--seconds", type=int, default=1200)
    parser.add_argument("--seed", type=int, default=random.randrange(1, 1 << 30))
    parser.add_argument("--flip-byte", action="store_true")
    options = parser.parse_args()

    logging.disable()  # the libraries log each connection that is dropped
    print(f"Soaking {options.binary} for {options.seconds} s, with seed {options.seed}", flush=True)
    with asyncio.Runner() as runner, contextlib.ExitStack() as cleanups:
        weft, authority = set_stage(options.binary, cleanups, options.flip_byte)
        try:
            soak = Soak(weft, authority, options.seconds, options.seed)
            runner.run(supervise(soak.run(cleanups)))
        except Fault as fault:
            print("The end of weft's log:", weft.last_words(), sep="\n")
            sys.exit(f"soak: failed with seed {options.seed}: {fault}")
    print("The soak passed.")


main()
