"""What an exchange carries, and what goes wrong in it. Both ends work that out from its name."""

import asyncio
import enum
import random
import zlib

from .channel import Channel, End, Head
from .faults import Fault, require

_LARGEST = 6 << 20
_SIZE_LIMITS = {2: 8, 2 << 10: 60, 64 << 10: 24, 512 << 10: 7, _LARGEST: 1}  # and their weights
_NOISE = random.Random(0).randbytes(2 * _LARGEST)

# Names that start so have no trailers. A fixed plan is a GET with one answer: a file, or cached.
SCRIPT, FIXED = "script-", "fixed-"
FIXED_COUNT = 200


class Trouble(enum.Enum):
    NONE = enum.auto()
    CLIENT_QUITS_UPLOAD = enum.auto()
    CLIENT_QUITS_DOWNLOAD = enum.auto()
    UPSTREAM_QUITS_UPLOAD = enum.auto()
    UPSTREAM_QUITS_DOWNLOAD = enum.auto()


class Quit(Exception):
    """This end has come to where it is to walk away."""


class Body:
    """A stretch of noise that starts at a place of its own, so every byte of it can be checked."""

    def __init__(self, name: str, dice: random.Random, may_have_trailers: bool,
                 is_empty: bool = False) -> None:
        limit, = dice.choices(list(_SIZE_LIMITS), list(_SIZE_LIMITS.values()))
        self.name = name
        self.size = 0 if is_empty else dice.randrange(limit)
        self.has_length = is_empty or dice.random() < 0.6
        self._has_trailers = may_have_trailers and not self.has_length and self.size % 2 == 0
        self.midway = dice.randrange(self.size or 1)
        self._start = dice.randrange(_LARGEST)
        self._piece_size = min(1 + self.size // dice.randint(1, 5), dice.randint(8 << 10, 1 << 18))
        self._pause_s = dice.uniform(0, 0.3) if dice.random() < 0.02 + self.size / _LARGEST else 0

    def __str__(self) -> str:
        return f"{self.name} ({self.size} bytes, {'with' if self.has_length else 'no'} length)"

    def framing(self) -> dict[str, str]:
        return {"content-length": str(self.size)} if self.has_length else {}

    def _bytes(self, start: int, stop: int) -> bytes:
        return _NOISE[self._start + start:self._start + min(stop, self.size)]

    def whole(self) -> bytes:
        return self._bytes(0, self.size)

    def _end(self) -> End:
        if not self._has_trailers:
            return End({})
        return End({"x-checksum": str(zlib.crc32(self.whole()))})

    async def _send(self, channel: Channel, start: int, stop: int) -> None:
        for at in range(start, stop, self._piece_size):
            await channel.send(self._bytes(at, min(at + self._piece_size, stop)))

    async def send_start(self, channel: Channel) -> None:
        await self._send(channel, 0, self.midway)

    async def send_rest(self, channel: Channel) -> None:
        await self._send(channel, self.midway, self.size)
        await channel.send(self._end())

    async def check(self, channel: Channel, quits: bool) -> None:
        """Reads the body, and may pause or quit midway."""
        at = 0
        while isinstance(part := await channel.receive(), bytes):
            require(part == self._bytes(at, at + len(part)),
                    f"{self} has a wrong byte between {at} and {at + len(part)}")
            if at <= self.midway < at + len(part):
                if quits:
                    raise Quit
                await asyncio.sleep(self._pause_s)
            at += len(part)
        require(at == self.size, f"{self} was cut at {at}, and looked complete")
        require(part == self._end(), f"{self} ended with {part}")


class Plan:
    def __init__(self, name: str) -> None:
        dice = random.Random(name)
        self.name = name
        self.is_fixed = name.startswith(FIXED)
        may_have_trailers = not name.startswith((SCRIPT, FIXED))
        self.method = "GET" if self.is_fixed else dice.choice(["GET", "GET", "POST", "PUT"])
        self.status = "200" if self.is_fixed else dice.choice(["200", "200", "200", "201", "404"])
        self.upload = Body(f"the upload of {name}", dice, may_have_trailers, self.method == "GET")
        self.download = Body(f"the download of {name}", dice, may_have_trailers)
        self.delay_s = dice.uniform(0, 0.05) if dice.random() < 0.1 else 0
        self.ends_connection = dice.random() < 0.01
        self.answers_early = dice.random() < 0.2 and self.status == "200" and self.download.size > 0
        trouble = Trouble.CLIENT_QUITS_DOWNLOAD if self.is_fixed else dice.choice(list(Trouble))
        body = self.upload if trouble.name.endswith("UPLOAD") else self.download
        is_troubled = body.size and dice.random() < (0.3 if body.size > 64 << 10 else 0.04)
        self.trouble = trouble if is_troubled else Trouble.NONE


async def receive_head(channel: Channel) -> dict[str, str]:
    part = await channel.receive()
    if not isinstance(part, Head):
        raise Fault(f"a message began with {part!r:.80}")
    return part.fields
