"""CPU a request and memory a connection, beside the peers."""

import contextlib
import functools
import re
import resource
import socket
import ssl
import time
from collections.abc import Callable, Sequence
from statistics import median
from urllib.request import ProxyHandler, Request, build_opener

import cache
import http3
import servers
import tcp
import website
from measuring import (TLS, cpu_per_request, heading, in_turns, output_of, ratio,
                       ratio_to_best_peer, row, weft_load)
from servers import MEASURED_CPU, OTHER_CPU, PAGE, PEERS, Server

Samples = dict[str, list[float]]


def proxying(client: str, count: int, rounds: int, body_size: int = 13,
             with_floor: bool = False) -> Samples:
    with servers.proxies(body_size) as (subjects, upstream), contextlib.ExitStack() as stack:
        if with_floor:
            subjects["floor"] = stack.enter_context(servers.bare(MEASURED_CPU, "to", upstream.port))
        samples = in_turns(rounds, subjects, lambda server: cpu_per_request(server, client, count))
    return samples


def tracing(rounds: int) -> Samples:
    """Against weft with no tracing. Each turn spans several exports, so that their cost counts."""
    routes = [{"proxy": "app"}]
    with servers.bare(OTHER_CPU, "answer", 13) as upstream, \
            servers.weft([{"origin": True}], cpus=OTHER_CPU) as collector, \
            servers.weft(routes, upstream.port) as untraced, \
            servers.weft(routes, upstream.port,
                         tracing={"to": collector.url(), "sample": "1%"}) as traced:
        samples = in_turns(rounds, {"weft": traced, "untraced": untraced}, lambda server:
                           cpu_per_request(server, "h2load --h1 -c64", 200000))
        with build_opener(ProxyHandler({})).open(
                f"http://127.0.0.1:{traced.admin_port}/metrics") as page:
            counts = re.findall(r"^weft_trace_spans_(\w+)_total\S* [1-9]", page.read().decode(),
                                re.M)
        if counts != ["exported"]:
            raise RuntimeError("weft did not export all its spans")
    return samples


def serving_files(client: str, count: int, size: int, rounds: int) -> Samples:
    root = servers.site(size)
    with contextlib.ExitStack() as stack:
        subjects = {name: stack.enter_context(servers.file_server(name, root))
                    for name in ("weft", "nginx", "h2o")}
        samples = in_turns(rounds, subjects,
                           lambda server: cpu_per_request(server, client, count, PAGE))
    return samples


def gzipped_size(server: Server) -> int:
    asked = Request(server.url() + PAGE, headers={"Accept-Encoding": "gzip"})
    with build_opener(ProxyHandler({})).open(asked) as reply:
        if reply.headers["Content-Encoding"] != "gzip":
            raise RuntimeError("a proxy did not compress the page")
        return len(reply.read())


def compressing(rounds: int) -> Samples:
    """Time can be bought with size, so the sizes have to be close."""
    with contextlib.ExitStack() as stack:
        upstream = stack.enter_context(
            servers.file_server("nginx", servers.site(64 << 10), OTHER_CPU))
        subjects = {name: stack.enter_context(servers.compressing_proxy(name, upstream.port))
                    for name in ("weft", "nginx")}
        sizes = {name: gzipped_size(server) for name, server in subjects.items()}
        if sizes["weft"] > 1.05 * sizes["nginx"]:
            raise RuntimeError(f"weft's page is over 5% larger than nginx's: {sizes}")
        samples = in_turns(rounds, subjects, lambda server: cpu_per_request(
            server, "h2load --h1 -c8 -HAccept-Encoding:gzip", 300, PAGE))
    return samples


def answering(rounds: int) -> Samples:
    with servers.proxies() as (subjects, _), servers.weft([{"origin": True}]) as origin, \
            servers.bare(MEASURED_CPU, "answer", 13) as floor:
        del subjects["h2o"]
        return in_turns(rounds, {**subjects, "weft": origin, "floor": floor}, lambda server:
                        cpu_per_request(server, "h2load --h1 -c64", 20000, "/plaintext"))


def generating(rounds: int) -> Samples:
    def cpu_per_op(run: Callable[[], int]) -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        count = run()
        return (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) * 1e6 / count

    with servers.bare(OTHER_CPU, "answer", 13) as target:
        wrk = servers.on(MEASURED_CPU, "wrk", "-t1", "-c64", "-d1s", target.url())
        floor = servers.on(MEASURED_CPU, servers.BUILD / "bench_relay", target.port, "ask", 64)
        return in_turns(rounds, {
            "weft": lambda: weft_load(MEASURED_CPU, target.url(), "-c64 -d1s")["ops"]["ok"],
            "floor": lambda: int(output_of(floor)),
            "wrk": lambda: int(re.findall(r"(\d+) requests in", output_of(wrk))[0])}, cpu_per_op)


def visit(server: Server, tls: ssl.SSLContext | None) -> socket.socket:
    client = socket.create_connection(("127.0.0.1", server.tls_port if tls else server.port), 10)
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    client = tls.wrap_socket(client, server_hostname="localhost") if tls else client
    client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
    if not client.recv(4096).startswith(b"HTTP/1.1 200"):
        raise RuntimeError("a request failed")
    return client


def idling(count: int, is_secure: bool, _rounds: int) -> Samples:
    """Memory does not vary from round to round, so it is measured once."""
    tls = ssl.create_default_context(cafile=servers.identity()) if is_secure else None
    if tls:
        tls.set_ecdh_curve("prime256v1")

    def growth(server: Server) -> float:
        visit(server, tls).close()
        before = server.resident_bytes()
        with contextlib.ExitStack() as clients:
            for _ in range(count):
                clients.enter_context(visit(server, tls))
            time.sleep(1)
            after = server.resident_bytes()
        return (after - before) / count

    with servers.proxies() as (subjects, _):
        return {name: [growth(server)] for name, server in subjects.items()}


partial = functools.partial
SCENARIOS: dict[str, tuple[str, str, Callable[[int], Samples]]] = {
    "h1": ("small GETs on 64 connections", "µs",
           partial(proxying, "h2load --h1 -c64", 12000, with_floor=True)),
    "h1-1": ("on one", "µs", partial(proxying, "h2load --h1 -c1", 3000)),
    "h1-1k": ("on 1,000", "µs", partial(proxying, "h2load --h1 -c1000", 15000)),
    "tls": ("on 64, with TLS", "µs", partial(proxying, f"h2load --h1 -c64 {TLS}", 10000)),
    "h2": ("on 8 × 16 streams, with TLS", "µs", partial(proxying, f"h2load -c8 -m16 {TLS}", 10000)),
    "32kb": ("32 KiB bodies", "µs",
             partial(proxying, "h2load --h1 -c64", 5000, body_size=32 << 10)),
    "1mb": ("1 MiB bodies", "µs", partial(proxying, "h2load --h1 -c8", 200, body_size=1 << 20)),
    "1mb-tls": ("the same with TLS", "µs",
                partial(proxying, f"h2load --h1 -c8 {TLS}", 100, body_size=1 << 20)),
    "h3": ("small GETs on 8 × 16 streams of HTTP/3", "µs",
           partial(http3.proxying, "-c8 --streams 16", 10000)),
    "h3-1mb": ("1 MiB bodies on HTTP/3", "µs",
               partial(http3.proxying, "-c8", 100, body_size=1 << 20)),
    "file": ("a file of 4 KiB", "µs", partial(serving_files, "h2load --h1 -c64", 15000, 4 << 10)),
    "file-h2": ("of 30 KiB, on HTTP/2 with TLS", "µs",
                partial(serving_files, f"h2load -c8 -m16 {TLS}", 6000, 30 << 10)),
    "file-1mb": ("of 1 MiB", "µs", partial(serving_files, "h2load --h1 -c8", 500, 1 << 20)),
    "gzip": ("compressing a proxied page of 64 KiB", "µs", compressing),
    "cache-hit": ("a page of 4 KiB from the cache", "µs", cache.hitting),
    "site": ("a whole [site](#a-realistic-site)", "µs", website.serving),
    "traced": ("`h1` with 1% of traces kept, against no tracing", "µs", tracing),
    "connect": ("a connection a request", "µs", partial(proxying, "ab -c32", 2000)),
    "handshake": ("the same with TLS", "µs", partial(proxying, f"h2load --h1 -c200 {TLS}", 200)),
    "tcp": ("small messages through a TCP listener", "µs",
            partial(tcp.relaying, "h2load --h1 -c64", 20000)),
    "tcp-1mb": ("answers of 1 MiB through it", "µs",
                partial(tcp.relaying, "h2load --h1 -c8", 300, body_size=1 << 20)),
    "idle": ("each of 9,000 idle connections", "B", partial(idling, 9000, False)),
    "idle-tls": ("each of 2,000 with TLS", "B", partial(idling, 2000, True)),
    "origin": ("answering by itself", "µs", answering),
    "load": ("generating load", "µs", generating),
}


def report(rounds: int, names: Sequence[str]) -> dict[str, float]:
    """Returns weft's ratio to the best peer in each scenario."""
    heading("Scenario", "Unit", "weft", *PEERS, "Other", "To the best peer", "To the floor")
    ratios = {}
    for name in names:
        words, unit, measure = SCENARIOS[name]
        samples = measure(rounds)
        shown = {who: f"{median(values):,.{1 if median(values) < 100 else 0}f}"
                 for who, values in samples.items()}
        ratios[name] = ratio_to_best_peer(samples)
        row(f"`{name}`: {words}", unit, *(shown.get(who, "") for who in ("weft", *PEERS)),
            ", ".join(f"{who} {shown[who]}" for who in ("floor", "wrk", "caddy", "untraced")
                      if who in shown),
            f"{ratios[name]:.2f}",
            f"{ratio(samples['weft'], samples['floor']):.2f}" if "floor" in samples else "")
    ratios.pop("traced", None)  # it has no peer
    return ratios
