"""Latency, what stealing is worth, how costs grow, and what a scrape does to traffic."""

import contextlib
import functools
import os
import socket
import ssl
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import Any

import servers
from measuring import cpu_per_request, heading, in_turns, ratio, ratio_to_best_peer, row, weft_load
from servers import BOTH_CPUS, OTHER_CPU, Server

PERCENTILES = ("p50", "p99", "p99.9")
STEADY = "-c16 -R2000 --warmup=100ms -d500ms"
BURST_PERIOD_S = 0.06


def percentiles(results: list[Any]) -> str:
    return " / ".join(
        f"{1000 * median(result['latency_ms']['service'][name] for result in results):,.0f}"
        for name in PERCENTILES)


def latency(rounds: int) -> None:
    with servers.proxies() as (proxies, upstream):
        subjects = {"No proxy": upstream, **proxies}
        heading("µs, " + " / ".join(PERCENTILES), *subjects)
        capacity = min(weft_load(OTHER_CPU, server.url(), "-c64 -d300ms")["rate"]["ok"]
                       for server in proxies.values())
        for words, flags in (("one connection", "-c1"),
                             (f"{capacity / 2:,.0f} a second, half of what the slowest can",
                              f"-c64 -R{capacity / 2:.0f}")):
            results = in_turns(2 * rounds, subjects, lambda server: weft_load(
                OTHER_CPU, server.url(), f"{flags} --warmup=50ms -d300ms"))
            row(words, *(percentiles(results[name]) for name in subjects))


@contextlib.contextmanager
def meanwhile(act: Callable[[], object]) -> Iterator[None]:
    """Repeats `act` on a thread."""
    over = threading.Event()

    def repeat() -> None:
        while not over.is_set():
            act()

    with ThreadPoolExecutor(1) as thread:
        repeating = thread.submit(repeat)
        try:
            yield
        finally:
            over.set()
        repeating.result()


def fetch(url: str) -> float:
    """Gives the milliseconds that it took."""
    began = time.monotonic()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
        page.read()
    return 1000 * (time.monotonic() - began)


@functools.cache
def client_hello(group: str) -> bytes:
    sent, context = ssl.MemoryBIO(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_ecdh_curve(group)
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname="localhost").do_handshake()
    return sent.read()


def begin_handshakes(server: Server, group: str = "prime256v1") -> float:
    """A burst that costs the server its signatures, and leaves the CPUs to it. Bursts keep to a
    beat, so that a server which is quicker with them does not get more. Gives its milliseconds."""
    time.sleep(BURST_PERIOD_S - time.monotonic() % BURST_PERIOD_S)
    began = time.monotonic()
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection(("127.0.0.1", server.tls_port)))
                   for _ in range(16)]
        for client in clients:
            client.sendall(client_hello(group))
        for client in clients:
            client.recv(1)
    return 1000 * (time.monotonic() - began)


def stealing(rounds: int) -> None:
    def beside(words: str, disturb: Callable[[Server], object]) -> None:
        def measure(server: Server) -> Any:
            with meanwhile(lambda: disturb(server)):
                return weft_load(BOTH_CPUS, server.url(), STEADY)
        results = in_turns(rounds, both, measure)
        row(f"µs of cheap requests beside {words}, " + " / ".join(PERCENTILES),
            percentiles(results["on"]), percentiles(results["off"]))

    origin = [{"origin": True}]
    with servers.weft(origin, cpus=BOTH_CPUS) as on, \
            servers.weft(origin, cpus=BOTH_CPUS, stealing="off") as off:
        both = {"on": on, "off": off}
        heading("Two workers", "Stealing on", "Off")
        beside("`/?spin=5ms`", lambda server: fetch(server.url() + "/?spin=5ms"))
        beside("P-384 handshakes", lambda server: begin_handshakes(server, "secp384r1"))
        beside("P-256 handshakes", begin_handshakes)
        bursts = in_turns(3 * rounds, both, begin_handshakes)
        row("ms to answer such a burst of 16", *(f"{median(bursts[name]):.0f}" for name in both))
        rates = in_turns(rounds, both, lambda server: weft_load(
            BOTH_CPUS, server.url() + "/?spin=200us", "--h2 -c2 --streams 8 -d400ms")["rate"]["ok"])
        row("requests a second of two busy HTTP/2 connections",
            *(f"{median(rates[name]):,.0f}" for name in both))
        costs = in_turns(rounds, both, lambda server:
                         cpu_per_request(server, "h2load --h1 -c64", 20000))
        row("CPU a request under even load", f"{ratio(costs['on'], costs['off']):.2f}", "1")
        began = [server.cpu_us() for server in both.values()]
        time.sleep(2)
        row("share of a CPU when idle",
            *(f"{(server.cpu_us() - was) / 2e6:.2%}" for server, was in zip(both.values(), began)))


def routes(count: int) -> list[object]:
    return [{"match": {"prefix": f"/{n}"}, "proxy": "app"} for n in range(count)]


def scrape(server: Server) -> float:
    return fetch(f"http://127.0.0.1:{server.admin_port}/metrics")


def peak_memory(server: Server) -> str:
    return f"{server.peak_bytes() / 2**20:,.0f} MiB"


def growth(rounds: int) -> None:
    heading("Connections", "weft", *servers.PEERS, "To the best peer", "weft's memory")
    for connections in (100, 1000, 9000):
        # One upstream for all would run out of descriptors for their idle connections.
        with contextlib.ExitStack() as stack:
            subjects = {name: stack.enter_context(servers.proxy(
                name, stack.enter_context(servers.bare(OTHER_CPU, "answer", 13)).port))
                for name in ("weft", *servers.PEERS)}
            costs = in_turns(min(rounds, 3), subjects, lambda server: cpu_per_request(
                server, f"h2load --h1 -c{connections}", max(15000, 5 * connections)))
            row(f"{connections:,}", *(f"{median(costs[name]):.1f} µs" for name in subjects),
                f"{ratio_to_best_peer(costs):.2f}", peak_memory(subjects["weft"]))

    heading("Routes", "CPU a request", "Memory", "A scrape")
    with servers.bare(OTHER_CPU, "answer", 13) as upstream, contextlib.ExitStack() as stack:
        routers = {f"{count:,}": (stack.enter_context(servers.weft(routes(count), upstream.port)),
                                  f"/{count - 1}") for count in (10, 1000, 10000)}
        costs = in_turns(min(rounds, 5), routers, lambda router: cpu_per_request(
            router[0], "h2load --h1 -c100", 15000, router[1]))
        for name, (server, _path) in routers.items():
            row(name, f"{median(costs[name]):.1f} µs", peak_memory(server),
                f"{median(scrape(server) for _ in range(3)):.0f} ms")


def scraping(rounds: int) -> None:
    def measure(act: Callable[[], object]) -> Any:
        with meanwhile(act):
            return weft_load(OTHER_CPU, server.url() + "/0", STEADY)

    def scrape_meekly() -> None:
        """Prometheus would run elsewhere, and not preempt the proxy or its client."""
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
        scrape(server)

    with servers.bare(OTHER_CPU, "answer", 13) as upstream, \
            servers.weft(routes(1000), upstream.port) as server:
        acts: dict[str, Callable[[], object]] = {
            "No scrape": lambda: time.sleep(0.01),
            "One scrape after another": scrape_meekly}
        heading("One worker, 1,000 routes", *acts)
        results = in_turns(rounds, acts, measure)
        row("µs of requests, " + " / ".join(PERCENTILES), *map(percentiles, results.values()))
