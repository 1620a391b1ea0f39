"""Runs workloads that are written as YAML text."""

import json
from pathlib import Path
from typing import Any

from support.weft import run_weft


def write_workload(folder: Path, text: str) -> Path:
    (file := folder / "workload.yaml").write_text(text)
    return file


def run_workload(folder: Path, text: str, *flags: object, code: int = 0) -> Any:
    """Returns the result."""
    done = run_weft("load", "--json", "-", "-f", write_workload(folder, text), *flags)
    assert done.returncode == code, done.stderr
    return json.loads(done.stdout)
