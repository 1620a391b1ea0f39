"""Latency, what stealing is worth, and how costs grow."""

import contextlib
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from statistics import median
from typing import Any

import servers
from measuring import cpu_per_request, heading, in_turns, ratio, row, weft_load
from servers import BOTH_CPUS, OTHER_CPU, Server

PERCENTILES = ("p50", "p99", "p99.9")


def percentiles(results: list[Any], less: list[Any] | None = None) -> str:
    def microseconds(of: list[Any], name: str) -> float:
        return 1000 * float(median(result["latency_ms"]["service"][name] for result in of))
    return " / ".join(
        f"{microseconds(results, name) - (microseconds(less, name) if less else 0):,.0f}"
        for name in PERCENTILES)


def latency(rounds: int) -> None:
    with servers.proxies() as (subjects, upstream):
        heading("Added µs, " + " / ".join(PERCENTILES), *subjects)
        capacity = min(weft_load(OTHER_CPU, server.url(), "-c64 -d300ms")["rate"]["ok"]
                       for server in subjects.values())
        for words, flags in (("one connection", "-c1"),
                             (f"{capacity / 2:,.0f} a second, half of what the slowest can",
                              f"-c64 -R{capacity / 2:.0f}")):
            results = in_turns(rounds, {**subjects, "direct": upstream}, lambda server:
                               weft_load(OTHER_CPU, server.url(), f"{flags} -d300ms"))
            row(words, *(percentiles(results[name], results["direct"]) for name in subjects))


@contextlib.contextmanager
def disturbance(command: str) -> Iterator[None]:
    with subprocess.Popen(servers.on(BOTH_CPUS, *command.split()), stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def stealing(rounds: int) -> None:
    def beside(flags: str, tls: bool, path: str) -> None:
        def measure(server: Server) -> Any:
            with disturbance(f"{servers.WEFT} load -t1 -d1m {flags} {server.url(tls)}{path}"):
                return weft_load(BOTH_CPUS, server.url(), "-c16 -R2000 -d400ms")
        results = in_turns(rounds, both, measure)
        row(f"µs of cheap requests beside {'handshakes' if tls else f'`{path}`'}, "
            + " / ".join(PERCENTILES), percentiles(results["on"]), percentiles(results["off"]))

    origin = [{"origin": True}]
    with servers.weft(origin, cpus=BOTH_CPUS) as on, \
            servers.weft(origin, cpus=BOTH_CPUS, stealing="off") as off:
        both = {"on": on, "off": off}
        heading("Two workers", "Stealing on", "Off")
        beside("-c1", False, "/?spin=5ms")
        beside("-c8 -k --no-keepalive", True, "/")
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


def scrape_ms(server: Server) -> float:
    began = time.monotonic()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{server.admin_port}/metrics") as page:
        page.read()
    return 1000 * (time.monotonic() - began)


def growth(rounds: int) -> None:
    heading("Connections", "Routes", "CPU a request", "Memory", "A scrape")
    with servers.bare(OTHER_CPU, "answer", 13) as upstream:
        for connections, routes in ((100, 10), (1000, 10), (9000, 10), (100, 1000), (100, 10000)):
            table = [{"match": {"prefix": f"/{n}"}, "proxy": "app"} for n in range(routes)]
            with servers.weft(table, upstream.port) as server:
                costs = in_turns(min(rounds, 3), {"weft": server}, lambda each: cpu_per_request(
                    each, f"h2load --h1 -c{connections}", max(15000, 5 * connections),
                    f"/{routes - 1}"))
                row(f"{connections:,}", f"{routes:,}", f"{median(costs['weft']):.1f} µs",
                    f"{server.resident_bytes() / 2**20:,.0f} MiB",
                    f"{median(scrape_ms(server) for _ in range(3)):.0f} ms")
