"""Headless Chromium, kept off the network."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

from support.tools import find_tool


def chromium_command(profile: Path, *arguments: str) -> list[str]:
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    return [find_tool("chromium"), "--headless", "--disable-gpu", "--disable-quic",
            "--no-first-run", "--disable-background-networking", "--disable-component-update",
            "--disable-sync", "--no-proxy-server", "--ignore-certificate-errors",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            f"--user-data-dir={profile}", *as_root, *arguments]


@contextlib.contextmanager
def browsing(profile: Path, url: str) -> Iterator[None]:
    """Keeps the page open for the length of the block."""
    process = subprocess.Popen(chromium_command(profile, "--remote-debugging-port=0", url),
                               stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                               start_new_session=True)
    try:
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
