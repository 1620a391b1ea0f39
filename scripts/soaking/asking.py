"""The client's side of one exchange."""

import asyncio
import contextlib

from .channel import HOST, Channel, Cut, End, Head, Part
from .faults import require, spawn
from .plan import Plan, Quit, Trouble, receive_head
from .subject import PATIENCE_S


class Refused(Cut):
    """A whole answer from weft, which says that the upstream failed."""

    def __init__(self, status: str, cause: str | None) -> None:
        super().__init__(f"{status}, {cause}")
        require(status == "502", f"weft answered {self}")


class Renewing:
    """A channel that puts off a timeout whenever it moves: on a busy machine, slow is not stuck."""

    def __init__(self, channel: Channel, timeout: asyncio.Timeout) -> None:
        self._channel, self._timeout = channel, timeout
        self.abort = channel.abort

    def _renew(self) -> None:
        if not self._timeout.expired():
            self._timeout.reschedule(asyncio.get_running_loop().time() + PATIENCE_S)

    async def send(self, part: Part) -> None:
        await self._channel.send(part)
        self._renew()

    async def receive(self) -> Part:
        part = await self._channel.receive()
        self._renew()
        return part


async def _upload(channel: Channel, plan: Plan) -> None:
    """A failure is left for the reader to find, since an answer may be waiting."""
    with contextlib.suppress(Cut):
        await plan.upload.send_start(channel)
        if plan.trouble is not Trouble.CLIENT_QUITS_UPLOAD:
            await plan.upload.send_rest(channel)


async def _download(channel: Channel, plan: Plan, generation: int) -> None:
    response = await receive_head(channel)
    if "proxy-status" in response:
        while not isinstance(await channel.receive(), End):
            pass
        raise Refused(response[":status"], response["proxy-status"])
    require(response[":status"] == plan.status and response.get("x-plan") == plan.name,
            f"the answer was {response}")
    require(int(response.get("x-generation", 0)) >= generation,
            f"the configuration was older than generation {generation}: {response}")
    await plan.download.check(channel, quits=plan.trouble is Trouble.CLIENT_QUITS_DOWNLOAD)


async def ask(channel: Channel, plan: Plan, route: str, generation: int) -> None:
    await channel.send(Head({":method": plan.method, ":scheme": "http", ":authority": HOST,
                             ":path": f"/{route}/{plan.name}", "x-plan": plan.name,
                             **plan.upload.framing()}))
    upload = spawn(_upload(channel, plan))
    try:
        if plan.trouble is Trouble.CLIENT_QUITS_UPLOAD:
            await asyncio.wait([upload], timeout=0.2)
            await asyncio.sleep(plan.delay_s)
            raise Quit
        await _download(channel, plan, generation)
        await upload
    finally:
        upload.cancel()
