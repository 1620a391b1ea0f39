"""Other people's clients and servers."""

import os
import shutil
import subprocess
from typing import Any

import pytest

from support.waiting import PATIENCE

_MPIRUN_CANNOT_START = 213


def find_tool(name: str) -> str:
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    assert path, f"{name} is missing: scripts/test provides it"
    return path


def run_tool(name: str, *arguments: object, stdin: str = "") -> str:
    """Its standard output. Fails unless it exits with 0."""
    result = subprocess.run([find_tool(name), *map(str, arguments)], input=stdin, text=True,
                            capture_output=True, timeout=2 * PATIENCE)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def curl(*arguments: object) -> str:
    return run_tool("curl", "--disable", "--silent", "--show-error", "--noproxy", "*", *arguments)


def mpirun(count: int, *arguments: object, **options: Any) -> None:
    """On this machine alone. `options` are those of subprocess.run."""
    done = subprocess.run([find_tool("mpirun"), "--allow-run-as-root", "--oversubscribe",
                           "--bind-to", "none", "--mca", "oob_tcp_if_include", "lo",
                           "--host", f"localhost:{count}", "-n", str(count), *map(str, arguments)],
                          timeout=4 * PATIENCE, stdin=subprocess.DEVNULL,
                          env={**os.environ, "HWLOC_COMPONENTS": "-gl"}, **options)
    if done.returncode == _MPIRUN_CANNOT_START:
        pytest.skip("Open MPI 5 does not keep to loopback where there is another interface")
    done.check_returncode()
