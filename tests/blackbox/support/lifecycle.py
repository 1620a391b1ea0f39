"""Changing a running weft."""

import contextlib
import json
import os
import re
import select
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from support.http1 import Message
from support.waiting import PATIENCE, eventually
from support.weft import Config, Weft


def config_file(weft: Weft) -> Path:
    return Path(str(weft.process.args[2]))


@contextlib.contextmanager
def editing(weft: Weft) -> Iterator[Config]:
    """Gives the configuration, and replaces its file with the changed one in one step."""
    path = config_file(weft)
    config = json.loads(path.read_text())
    yield config
    path.with_suffix(".new").write_text(json.dumps(config, indent=2))
    path.with_suffix(".new").replace(path)


def reload(weft: Weft, status: int = 200, **changes: Any) -> Message:
    with editing(weft) as config:
        config.update(changes)
    answer = weft.ask_admin("POST /reload")
    assert answer.status == status, answer.body
    return answer


def components(weft: Weft) -> list[dict[str, Any]]:
    return json.loads(weft.ask_admin("GET /components").body)["components"]


@contextlib.contextmanager
def handing_over(weft: Weft) -> Iterator[int]:
    """Gives the id of the process that has taken over, and stops it at the end."""
    weft.process.send_signal(signal.SIGUSR2)
    pid = int(eventually(lambda: re.search(r"process (\d+) has taken over", weft.log))[1])
    handle = os.pidfd_open(pid)
    try:
        yield pid
    finally:
        with contextlib.suppress(ProcessLookupError):  # it has ended, and init has reaped it
            signal.pidfd_send_signal(handle, signal.SIGTERM)
        ended = select.select([handle], [], [], PATIENCE)[0]
        if not ended:
            signal.pidfd_send_signal(handle, signal.SIGKILL)
        os.close(handle)
    assert ended
