"""What a WebSocket echo costs weft and k6, and what a quiet socket costs weft."""

import json
import shutil
from collections.abc import Callable
from statistics import median

from journey import HERE, Cost, Load, measure
from measuring import heading, in_turns, ratio, row
from servers import FOLDER, OTHER_CPU, WEFT, weft

BUSY_USERS, ECHOES = 50, 4_000  # for each user
QUIET_USERS = 10_000
OPS = {"open": {"websocket": {"connect": "/ws"}},
       "echo": {"websocket": {"send": "ping {{cycle}}", "expect": {"equals": "ping {{cycle}}"}}}}


def run_phase(url: str, **phase: object) -> Cost:
    def count(output: str) -> tuple[int, int]:
        result = json.loads(output)
        return result["phases"][0]["by_op"]["echo"]["ops"]["ok"], result["ops"]["failed"]
    (file := FOLDER / "websocket.yaml").write_text(
        json.dumps({"target": url, "ops": OPS, "phases": [{"once": ["open"], **phase}]}))
    return measure(Load(url, 0), [WEFT, "load", "-f", file, "--json=-"], count)


def run_weft(url: str, echoes: int) -> Cost:
    return run_phase(url, users=BUSY_USERS, cycles=BUSY_USERS * echoes)


def run_k6(url: str, echoes: int) -> Cost:
    def count(output: str) -> tuple[int, int]:
        received = json.loads(output)["echoes"]
        return received, BUSY_USERS * echoes - received
    return measure(Load(url, 0),
                   ["k6", "run", "--quiet", "--no-usage-report", "--address=", "--vus", BUSY_USERS,
                    "-i", BUSY_USERS, "-e", f"ECHOES={echoes}", HERE / "websocket.js"], count)


def cpu_per_echo(run: Callable[[str, int], Cost], url: str) -> float:
    """In microseconds. A short run is taken off a long one, so that starting up does not count."""
    short, long = run(url, 1), run(url, ECHOES)
    return (long.cpu_us - short.cpu_us) / (long.requests - short.requests)


def report(rounds: int) -> None:
    tools = {"weft": run_weft, **({"k6": run_k6} if shutil.which("k6") else {})}
    with weft([{"origin": True}], cpus=OTHER_CPU) as server:
        url = server.url().rstrip("/")
        times = in_turns(rounds, tools, lambda run: cpu_per_echo(run, url))
        crowd = run_phase(url, users=QUIET_USERS, rate=QUIET_USERS // 5, cycles=QUIET_USERS)

    heading("WebSocket", "weft", "k6", "Ratio")
    row("CPU time for an echo", *(f"{median(each):.1f} µs" for each in times.values()),
        *([f"{ratio(times['weft'], times['k6']):.3f}"] if "k6" in tools else ["not installed", ""]))
    row(f"Peak memory, {QUIET_USERS:,} quiet sockets", f"{crowd.peak_bytes / 2**20:.0f} MiB",
        "", "")
