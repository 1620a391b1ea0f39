# mypy: disable-error-code="import"
"""A name whose certificate the tests' ACME authority renews every few seconds."""

import asyncio
import contextlib
import datetime
import time
from pathlib import Path
from typing import Any

from support.acme import Scripted, presented

from .configuration import ACME_NAME
from .faults import require
from .pace import Pace
from .subject import PATIENCE_S, Weft

_LIFE_S = 9


def start_authority(folder: Path, cleanups: contextlib.ExitStack) -> Any:
    authority = cleanups.enter_context(contextlib.closing(Scripted(folder)))
    authority.life = _LIFE_S
    return authority


async def watch_certificates(weft: Weft, authority: Any, pace: Pace) -> None:
    """Once weft has a certificate, it always presents one, and never goes back to an older one."""
    newest, valid_at = -1, time.monotonic()
    while newest < 0 or not pace.is_over():
        await asyncio.sleep(0.2)
        if certificate := await asyncio.to_thread(presented, weft.site.ports["acme"], ACME_NAME):
            require(certificate in authority.issued[max(newest, 0):],
                    f"weft presents {certificate.serial_number:x}, which is old or unknown")
            newest = authority.issued.index(certificate)
            if certificate.not_valid_after > datetime.datetime.utcnow():
                valid_at = time.monotonic()
        require(bool(certificate) or newest < 0, "weft has lost its certificate")
        require(time.monotonic() < valid_at + PATIENCE_S,
                f"weft has had no valid certificate for {PATIENCE_S} s")
