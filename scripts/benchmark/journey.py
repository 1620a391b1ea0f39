"""What one journey costs weft and k6: log in once, list, capture from JSON, post."""

import json
import os
import resource
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from measuring import heading, in_turns, ratio, row
from servers import FOLDER, MEASURED_CPU, OTHER_CPU, WEFT, on, weft

HERE = Path(__file__).parent
BUSY_USERS, STANZAS = 50, 15_000
CROWDS, CROWD_SECONDS, THINK_SECONDS = (1_000, 10_000), 15, (2, 6)
ITEMS = [{"id": number, "name": f"Item {number}", "price": 9.5} for number in range(20)]
ANSWERS = {"/login": {"token": "5f" * 16}, "/items": {"items": ITEMS}, "/cart": {"ok": True}}


@dataclass
class Load:
    url: str
    users: int
    stanzas: int = 0  # or else it lasts CROWD_SECONDS, with think time


@dataclass
class Cost:
    requests: int
    cpu_us: float
    peak_bytes: int


def children_cpu_us() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e6


def measure(load: Load, command: list[object], count: Callable[[str], tuple[int, int]]) -> Cost:
    """`count` takes the numbers of requests and of failures from the command's output."""
    least, most = (0, 0) if load.stanzas else THINK_SECONDS
    variables = {"TARGET": load.url, "USERS": load.users, "THINK_MIN": least, "THINK_MAX": most}
    peak, began = FOLDER / "peak", children_cpu_us()
    done = subprocess.run(on(MEASURED_CPU, "time", "-f", "%M", "-o", peak, *command),
                          env={**os.environ, **{key: str(each) for key, each in variables.items()}},
                          capture_output=True, text=True, timeout=600)
    requests, failed = count(done.stdout) if done.returncode == 0 else (0, 0)
    if failed or not requests:
        raise RuntimeError(f"{command[0]}: {failed} of {requests} requests failed:\n{done.stderr}")
    return Cost(requests, children_cpu_us() - began, int(peak.read_text()) << 10)


def run_weft(load: Load) -> Cost:
    def count(output: str) -> tuple[int, int]:
        ops = json.loads(output)["ops"]
        return ops["ok"], ops["failed"]
    length = ("-n", 2 * load.stanzas) if load.stanzas else ("-d", CROWD_SECONDS, "--grace=10s")
    return measure(load, [WEFT, "load", "-f", HERE / "journey.yaml", "--json=-", *length], count)


def run_k6(load: Load) -> Cost:
    def count(output: str) -> tuple[int, int]:
        summary = json.loads(output)
        return summary["requests"], summary["failed"]
    length = ("-i", load.stanzas) if load.stanzas else ("-d", f"{CROWD_SECONDS}s")
    return measure(load, ["k6", "run", "--quiet", "--no-usage-report", "--address=",
                          "--vus", load.users, *length, HERE / "journey.js"], count)


def cpu_per_request(run: Callable[[Load], Cost], url: str) -> float:
    """In microseconds. A short run is taken off a long one, so that starting up does not count."""
    short, long = (run(Load(url, BUSY_USERS, stanzas)) for stanzas in (BUSY_USERS, STANZAS))
    return (long.cpu_us - short.cpu_us) / (long.requests - short.requests)


def available_bytes() -> int:
    free = int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]) << 10
    limit = Path("/sys/fs/cgroup/memory.max")
    allowed = limit.read_text().strip() if limit.exists() else "max"
    return free if allowed == "max" else min(free, int(allowed))


def peaks(run: Callable[[Load], Cost], url: str) -> list[int | None]:
    """One for each crowd; None where the smallest shows that the machine could not hold it."""
    first = run(Load(url, CROWDS[0])).peak_bytes
    return [first, *(run(Load(url, users)).peak_bytes
                     if first * users / CROWDS[0] < 0.8 * available_bytes() else None
                     for users in CROWDS[1:])]


def report(rounds: int) -> None:
    tools = {"weft": run_weft, **({"k6": run_k6} if shutil.which("k6") else {})}
    routes = [{"match": {"path": path}, "respond": {"body": json.dumps(answer)}}
              for path, answer in ANSWERS.items()]
    with weft(routes, cpus=OTHER_CPU) as server:
        times = in_turns(rounds, tools, lambda run: cpu_per_request(run, server.url()))
        memory = {name: peaks(run, server.url()) for name, run in tools.items()}

    heading("Journey", "weft", "k6", "Ratio")
    absent = () if "k6" in tools else ("not installed", "")
    row("CPU time for a request", *(f"{median(each):.1f} µs" for each in times.values()),
        *(absent or [f"{ratio(times['weft'], times['k6']):.3f}"]))
    for users, sizes in zip(CROWDS, zip(*memory.values())):
        row(f"Peak memory, {users:,} users",
            *(f"{size / 2**20:.0f} MiB" if size else "too much to try" for size in sizes),
            *(absent or [f"{sizes[0] / sizes[1]:.3f}" if all(sizes) else ""]))
