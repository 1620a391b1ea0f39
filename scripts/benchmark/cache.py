"""The cache: CPU a hit beside the peers, and memory and hit rate under Zipf traffic."""

import contextlib
import itertools
import json
import math
import random
import re
import subprocess
from collections import OrderedDict
from collections.abc import Sequence
from urllib.request import ProxyHandler, build_opener

import servers
from measuring import cpu_per_request, heading, in_turns, row
from servers import BOTH_CPUS, FOLDER, OTHER_CPU, PAGE, Server, free_port, on

MIB = 1 << 20
WORKERS, CLIENTS = 4, 8
EXPONENT = 0.9
REQUESTS_PER_OBJECT = 3
UNCACHED_REQUESTS = 20000  # by which a proxy with no cache has stopped growing
# The cache's size, and the smallest and the largest object.
MIXES = ((256 * MIB, 512, MIB), (64 * MIB, 256, 32 << 10))


def hitting(rounds: int) -> dict[str, list[float]]:
    root = servers.site(4 << 10)
    with contextlib.ExitStack() as stack:
        page = f"location /static/ {{ root {root}; expires 1h; }}"
        upstream = stack.enter_context(servers.peer("nginx", free_port(), OTHER_CPU, page)).port
        subjects = {
            "weft": servers.weft([{"proxy": "app", "cache": True}], upstream),
            "nginx": servers.peer("nginx", upstream, edits={
                "upstream app": "proxy_cache_path @FOLDER@/cache keys_zone=all:1m; upstream app",
                "proxy_buffering off":
                    "proxy_cache all; sendfile on; tcp_nopush on; open_file_cache max=100"}),
            "haproxy": servers.peer("haproxy", upstream, edits={
                "listen proxy": "cache all\n    total-max-size 64\n    max-age 3600\nlisten proxy",
                "    server app": "    http-request cache-use all\n"
                                  "    http-response cache-store all\n    server app"})}
        samples = in_turns(
            rounds, {name: stack.enter_context(server) for name, server in subjects.items()},
            lambda server: cpu_per_request(server, "h2load --h1 -c64", 15000, PAGE))
    return samples


def proxy_with(size: int, cache: object,
               upstream: int) -> contextlib.AbstractContextManager[Server]:
    port, admin_port = free_port(), free_port()
    (path := FOLDER / f"{port}.yaml").write_text(json.dumps({
        "workers": WORKERS, "admin": f"127.0.0.1:{admin_port}", "listeners": [f"127.0.0.1:{port}"],
        "cache": {"size": f"{size // MIB}MiB"}, "upstreams": {"app": f"127.0.0.1:{upstream}"},
        "routes": [{"proxy": "app", "cache": cache}]}))
    return servers.running(on(BOTH_CPUS, servers.WEFT, "serve", path), port, 0, admin_port)


def object_sizes(total: int, smallest: int, largest: int, dice: random.Random) -> list[int]:
    """Each doubling of size is as likely as another."""
    sizes = []
    while total > 0:
        sizes.append(int(math.exp(dice.uniform(math.log(smallest), math.log(largest)))))
        total -= sizes[-1]
    return sizes


def lru_hits(requests: Sequence[int], sizes: Sequence[int], capacity: int) -> int:
    """This LRU spends all of its memory on bodies."""
    held: OrderedDict[int, int] = OrderedDict()
    hits = 0
    for key in requests:
        if key in held:
            hits += 1
            held.move_to_end(key)
            continue
        held[key] = sizes[key]
        capacity -= sizes[key]
        while capacity < 0:
            capacity += held.popitem(last=False)[1]
    return hits


def send(server: Server, requests: Sequence[int], sizes: Sequence[int]) -> None:
    """h2load's connections would each send the whole list, so each client is a process."""
    with contextlib.ExitStack() as stack:
        clients = []
        for number in range(CLIENTS):
            share = requests[number::CLIENTS]
            (path := FOLDER / f"urls-{number}").write_text(
                "".join(f"{server.url()}/{key}?size={sizes[key]}\n" for key in share))
            clients.append((len(share), stack.enter_context(subprocess.Popen(
                on(BOTH_CPUS, "h2load", "--h1", "-n", len(share), "-i", path),
                stdout=subprocess.PIPE, text=True))))
        for count, client in clients:
            if f"{count} succeeded" not in (said := client.communicate()[0]):
                raise RuntimeError(f"not every request succeeded:\n{said}")


def hits_of(server: Server) -> int:
    with build_opener(ProxyHandler({})).open(
            f"http://127.0.0.1:{server.admin_port}/metrics") as reply:
        counts = re.findall(r'^weft_cache_requests_total{.*"(?:hit|collapsed)".*} (\d+)',
                            reply.read().decode(), re.MULTILINE)
    return sum(map(int, counts))


def zipf(_rounds: int) -> None:
    """The objects add up to ten times the cache. The requests are the same at every run."""
    heading("`size`", "Objects", "Requests", "Peak resident", "To `size`", "With no cache",
            "The difference to `size`", "Hit rate", "An LRU's")
    for size, smallest, largest in MIXES:
        dice = random.Random(1)
        sizes = object_sizes(10 * size, smallest, largest, dice)
        weights = itertools.accumulate(rank ** -EXPONENT for rank in range(1, len(sizes) + 1))
        requests = dice.choices(range(len(sizes)), cum_weights=list(weights),
                                k=REQUESTS_PER_OBJECT * len(sizes))
        with servers.weft([{"origin": True}], cpus=OTHER_CPU) as origin:
            with proxy_with(size, {"ttl": "1h"}, origin.port) as proxy:
                send(proxy, requests, sizes)
                peak, hits = proxy.peak_bytes(), hits_of(proxy)
            with proxy_with(size, False, origin.port) as proxy:
                send(proxy, requests[:UNCACHED_REQUESTS], sizes)
                uncached = proxy.peak_bytes()
        row(f"{size // MIB} MiB", f"{len(sizes):,} of {smallest} B to {largest >> 10:,} KiB",
            f"{len(requests):,}", f"{peak / MIB:.0f} MiB", f"{peak / size:.2f}",
            f"{uncached / MIB:.0f} MiB", f"{(peak - uncached) / size:.2f}",
            f"{hits / len(requests):.1%}",
            f"{lru_hits(requests, sizes, size) / len(requests):.1%}")
