"""Holds weft, its clients and its upstreams together to half a core, in bursts."""

import asyncio
import time

from .subject import Weft

_CORES = 0.5
_TICK_S = 0.05


class Pace:
    def __init__(self, weft: Weft, seconds: float) -> None:
        self._weft = weft
        self._ends_at = time.monotonic() + seconds
        self._has_credit = asyncio.Event()

    def is_over(self) -> bool:
        return time.monotonic() >= self._ends_at

    def left_s(self) -> float:
        return max(0, self._ends_at - time.monotonic())

    async def goes_on(self) -> bool:
        """Waits until there is CPU time to spend."""
        await self._has_credit.wait()
        return not self.is_over()

    def _balance_s(self) -> float:
        return _CORES * time.monotonic() - time.process_time() - self._weft.cpu_s()

    async def run(self) -> None:
        floor_s = self._balance_s()
        while not self.is_over():
            self._weft.require_alive()
            balance_s = self._balance_s()
            floor_s = max(floor_s, balance_s - _TICK_S)  # time that went unused is not saved up
            if balance_s >= floor_s:
                self._has_credit.set()
            else:
                self._has_credit.clear()
            await asyncio.sleep(_TICK_S)
        self._has_credit.set()
