"""--hlog, as HdrHistogram's own log processor reads it."""

import json
import re

import pytest

from support.tools import run_tool
from support.weft import run_weft

WORKLOAD = """
target: {url}
ops:
  quick: {{path: /, ratio: 3}}
  slow: {{path: "/?delay=5ms:80,40ms:20"}}
phases:
  - {{name: first, cycles: 400, concurrency: 8}}
  - {{name: second, cycles: 200, concurrency: 8}}
"""


def process(log, *flags):
    """The count, and each value in milliseconds with the count up to it."""
    table = run_tool("java", "-cp", "/usr/share/java/hdrhistogram.jar",
                     "org.HdrHistogram.HistogramLogProcessor", "-i", log, *flags)
    rows = [(float(value), int(count))
            for value, count in re.findall(r"^ *([\d.]+) [\d.]+ +(\d+)", table, re.MULTILINE)]
    return int(re.search(r"Total count *= *(\d+)", table)[1]), rows


def test_the_log_holds_the_whole_run_and_each_op(launch, tmp_path):
    workload, log = tmp_path / "workload.yaml", tmp_path / "run.hlog"
    workload.write_text(WORKLOAD.format(url=launch.command("origin").url))
    done = run_weft("load", "-f", str(workload), "--hlog", str(log), "--json", "-")
    assert done.returncode == 0, done.stderr
    response = json.loads(done.stdout)["latency_ms"]["response"]

    count, rows = process(log)
    assert count == response["count"] == 600
    for name, rank in ("p50", 300), ("p75", 450), ("p90", 540), ("max", 600):
        value = next(value for value, below in rows if below >= rank)
        assert value == pytest.approx(response[name], rel=0.01, abs=0.006)
    count, rows = process(log, "-tag", "slow")
    assert count == 150 and rows[0][0] >= 5
