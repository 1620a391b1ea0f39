"""Users of `weft load`, over HTTP/3 if the build has it. Each checks that its own token comes back
from the origin behind the proxy. No trouble is aimed at them, so none of their ops may fail."""

import asyncio
import json
import subprocess

from .channel import HOST
from .faults import require
from .ledger import Ledger
from .pace import Pace
from .subject import PATIENCE_S, Weft

_WORKLOAD = {
    "ops": {
        "login": {"path": "/echo", "json": {"token": "{{uuid()}}"},
                  "capture": {"token": {"json": "/token", "required": True}}},
        "read": {"path": "/headers?{{token}}", "delay": {"mean": "30ms", "max": "100ms"},
                 "verify": {"body": "{{token}}"}},
        "assets": {"parallel": ["small", "large"]},
        "small": "/?size=2KiB",
        "large": "/?size=400KiB&chunks=3",
        "upload": {"path": "/echo", "json": {"note": "{{text(300KiB)}}", "token": "{{token}}"},
                   "verify": {"json": {"/token": "{{token}}"}}}},
    "phases": [{"users": 3, "once": ["login"],
                "journeys": {"browse": {"weight": 4, "ops": ["read", "assets"]},
                             "buy": ["read", "upload"]}}]}
_LONGEST_RUN_S = 5.0


async def run_journeys(weft: Weft, ledger: Ledger, pace: Pace) -> None:
    workload = weft.site.folder / "journeys.yaml"
    workload.write_text(json.dumps(_WORKLOAD))
    flag, kind = ("--h3", "HTTP/3") if weft.site.has_http3 else ("--h2", "HTTP/2+TLS")
    url = f"https://{HOST}:{weft.site.ports['journeys']}"
    while not pace.is_over():
        duration_ms = 100 + round(1000 * min(pace.left_s(), _LONGEST_RUN_S))
        with subprocess.Popen(
                [weft.binary, "load", url, flag, "-f", workload, "--cacert", weft.site.identity,
                 "-d", f"{duration_ms}ms", "--grace", f"{PATIENCE_S}s", "-t", "1", "--json", "-"],
                stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as load:
            try:
                output, summary = await asyncio.to_thread(load.communicate)
            finally:
                load.kill()
        require(load.returncode == 0, f"weft load exited with {load.returncode}:\n{summary}")
        result = json.loads(output)
        count = result["attempts"]["total"]
        require(result["ops"]["ok"] == count, f"a journey failed:\n{summary}")
        ledger.sent["journeys"] += count
        ledger.answered["journeys", "200"] += count
        ledger.whole[f"journeys on {kind}"] += count
