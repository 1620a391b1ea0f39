"""Waiting for what another process does."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Seconds after which a test gives up on an event. Only a failing test waits this long.
PATIENCE = 15.0


def eventually(probe: Callable[[], T], what: str = "the condition") -> T:
    """Polls until `probe` returns something true, and returns that."""
    give_up = time.monotonic() + PATIENCE
    while not (result := probe()):
        assert time.monotonic() < give_up, f"gave up waiting for {what}"
        time.sleep(0.005)
    return result


def settled(probe: Callable[[], T], quiet: float = 0.3) -> T:
    """Returns the value of `probe` once it has stayed the same for `quiet` seconds."""
    give_up = time.monotonic() + PATIENCE
    value = probe()
    while True:
        time.sleep(quiet)
        previous, value = value, probe()
        if value == previous:
            return value
        assert time.monotonic() < give_up, f"still changing, now at {value}"
