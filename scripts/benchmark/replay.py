"""What a replayed request costs, beside a request of a plain run at the same rate."""

import gzip
import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from journey import children_cpu_us
from measuring import heading, in_turns, ratio, row
from servers import FOLDER, MEASURED_CPU, OTHER_CPU, WEFT, on, weft

RATE, SECONDS, START = 20_000, 10, 1896091200
AGENT = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"


def target(number: int) -> str:
    return (f"/items/{number}", f"/assets/{number:x}.css", f"/search?q={number}")[number % 3]


def combined(number: int) -> str:
    moment = time.strftime("%d/%b/%Y:%T", time.gmtime(START + number // RATE))
    return f'192.0.2.1 - - [{moment} +0000] "GET {target(number)} HTTP/1.1" 200 13 "-" "{AGENT}"\n'


def own_json(number: int) -> str:
    moment = time.strftime("%FT%T", time.gmtime(START + number // RATE))
    return json.dumps({
        "time": f"{moment}.{number % RATE * 1000 // RATE:03}Z", "client": "192.0.2.1", "user": None,
        "method": "GET", "host": "shop.test", "target": target(number), "protocol": "HTTP/1.1",
        "status": 200, "error": None, "cause": None, "bytes_received": 0, "bytes_sent": 13,
        "listener": "web", "route": "shop", "upstream": "app", "server": "127.0.0.1:3000",
        "attempts": 1, "failed_attempts": [],
        "duration_ms": 2 - number % (RATE // 1000) * 1000 / RATE,
        "queue_ms": 0.0, "connect_ms": 0.0, "tls_ms": 0.0, "upstream_ms": 0.9,
        "request_id": f"{number:032x}", "referer": None, "user_agent": AGENT}) + "\n"


def write_log(name: str, line: Callable[[int], str]) -> Path:
    text = "".join(map(line, range(RATE * SECONDS))).encode()
    (FOLDER / name).write_bytes(gzip.compress(text, 6) if name.endswith(".gz") else text)
    return FOLDER / name


def cpu_per_request(url: str, flags: list[object]) -> float:
    """In microseconds, of all threads."""
    began = children_cpu_us()
    done = subprocess.run(on(MEASURED_CPU, WEFT, "load", url, "-c", 64, "--json=-", *flags),
                          capture_output=True, text=True, timeout=600, check=True)
    if json.loads(done.stdout)["ops"]["ok"] != RATE * SECONDS:
        raise RuntimeError(f"some requests failed:\n{done.stderr}")
    return (children_cpu_us() - began) / (RATE * SECONDS)


def report(rounds: int) -> None:
    runs: dict[str, list[object]] = {
        "A plain run": ["-R", RATE, "-n", RATE * SECONDS],
        "The combined format": ["--replay", write_log("combined.log", combined)],
        "JSON": ["--replay", write_log("json.log", own_json)],
        "JSON, gzipped": ["--replay", write_log("json.log.gz", own_json)]}
    with weft([{"origin": True}], cpus=OTHER_CPU) as server:
        times = in_turns(rounds, runs, lambda flags: cpu_per_request(server.url(), flags))
    heading(f"Replay at {RATE:,} requests a second", "CPU time for a request", "Ratio")
    for name, each in times.items():
        row(name, f"{median(each):.1f} µs", f"{ratio(each, times['A plain run']):.2f}")
