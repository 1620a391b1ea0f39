"""Whether weft's memory and descriptors stay flat, and all is given back in the end."""

import asyncio
import time
from statistics import median

from .faults import require
from .pace import Pace
from .subject import PATIENCE_S, Weft

_GAUGES = ("weft_requests_in_flight", "weft_connections_open", "weft_tunnels_open",
           "weft_sched_fibers")


class Trend:
    """The first third of a run is for warming up. The last is compared with the middle one."""

    def __init__(self, name: str, metric: str, unit: int, slack: int) -> None:
        self.name, self.metric, self._unit, self._slack = name, metric, unit, slack
        self.samples: list[int] = []

    def _thirds(self) -> list[float]:
        count = len(self.samples)
        return [median(self.samples[count * third // 3:count * (third + 1) // 3 + 1]) / self._unit
                for third in range(3)]

    def __str__(self) -> str:
        thirds = ", ".join(f"{value:.1f}" for value in self._thirds())
        return f"{thirds} by thirds of the run; at most {max(self.samples) / self._unit:.1f}"

    def require_flat(self) -> None:
        _, middle, last = self._thirds()
        require(last <= 1.05 * middle + self._slack, f"{self.name} grew: {self}")


async def follow(trends: list[Trend], weft: Weft, pace: Pace) -> None:
    while True:
        metrics = await weft.metrics()
        for trend in trends:
            trend.samples.append(metrics.total(trend.metric))
        if pace.is_over():
            return
        await asyncio.sleep(1)


async def holdings(weft: Weft) -> dict[str, int]:
    metrics = await weft.metrics()
    return {**{name: metrics.total(name) for name in _GAUGES},
            **{f"descriptors ({kind})": count for kind, count in weft.descriptors().items()}}


async def await_rest(weft: Weft, at_start: dict[str, int]) -> None:
    """With its clients gone and its pools expired, weft holds no more than it began with."""
    give_up = time.monotonic() + PATIENCE_S
    while excess := [f"{name} is {count}, and was {at_start.get(name, 0)}"
                     for name, count in (await holdings(weft)).items()
                     if count > at_start.get(name, 0)]:
        require(time.monotonic() < give_up, f"with no client left, {'; '.join(excess)}")
        await asyncio.sleep(0.1)
