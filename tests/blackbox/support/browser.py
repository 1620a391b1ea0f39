"""Headless Chromium, kept off the network."""

import asyncio
import contextlib
import itertools
import json
import os
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

from websockets.client import connect

from support.tools import find_tool
from support.waiting import PATIENCE, eventually

DESKTOP, PHONE = 1280, 390  # widths in pixels


def chromium_command(profile: Path, *arguments: str) -> list[str]:
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    forces_quic = any(each.startswith("--origin-to-force-quic-on") for each in arguments)
    return [find_tool("chromium"), "--headless", "--disable-gpu",
            "--enable-quic" if forces_quic else "--disable-quic",
            "--no-first-run", "--disable-background-networking", "--disable-component-update",
            "--disable-sync", "--no-proxy-server", "--ignore-certificate-errors",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            f"--user-data-dir={profile}", *as_root, *arguments]


@contextlib.contextmanager
def browsing(profile: Path, url: str, *flags: str) -> Iterator[None]:
    """Keeps the page open for the length of the block."""
    process = subprocess.Popen(chromium_command(profile, "--remote-debugging-port=0", *flags, url),
                               stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                               start_new_session=True)
    try:
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Tab:
    """Chromium's one page, driven over the DevTools protocol. Selectors are CSS."""

    def __init__(self, profile: Path, url_part: str = "") -> None:
        port_file = profile / "DevToolsActivePort"
        port = eventually(lambda: port_file.read_text() if port_file.exists() else "").split()[0]

        def pages() -> list[Any]:
            with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/json") as reply:
                return [target for target in json.load(reply)
                        if target["type"] == "page" and url_part in target["url"]]

        async def dial(url: str) -> Any:
            return await connect(url, max_size=None, ping_interval=None, close_timeout=0)

        self._loop, self._ids = asyncio.new_event_loop(), itertools.count(1)
        self._socket = self._loop.run_until_complete(
            dial(eventually(pages)[0]["webSocketDebuggerUrl"]))
        self.problems: list[object] = []  # exceptions of scripts, and what a page's policy refused
        self.call("Runtime.enable")
        self.call("Log.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self) -> None:
        self._loop.run_until_complete(self._socket.close())
        self._loop.close()

    def call(self, method: str, **params: object) -> Any:
        async def converse(number: int) -> Any:
            await self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
            while (message := json.loads(await self._socket.recv())).get("id") != number:
                event = message.get("params", {})
                if "exceptionDetails" in event or \
                        event.get("entry", {}).get("source") == "security":
                    self.problems.append(event)
            assert "error" not in message, message
            return message["result"]
        return self._loop.run_until_complete(
            asyncio.wait_for(converse(next(self._ids)), 2 * PATIENCE))

    def run(self, script: str) -> Any:
        result = self.call("Runtime.evaluate", expression=script, returnByValue=True,
                           awaitPromise=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def each(self, selector: str, expression: str) -> Any:
        """The expression's value for each `node` that the selector finds."""
        return self.run(f"[...document.querySelectorAll({json.dumps(selector)})]"
                        f".map(node => {expression})")

    def resize(self, width: int) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=1600,
                  deviceScaleFactor=1, mobile=width == PHONE)

    def open(self, url: str, width: int = DESKTOP) -> None:
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=0, y=0)
        self.resize(width)
        self.call("Page.navigate", url=url)
        eventually(lambda: self.run("[location.href, document.readyState]") == [url, "complete"])

    def text(self, selector: str) -> str:
        """As it is shown, with one space for each run of white space."""
        return " ".join(" ".join(self.each(selector, "node.innerText")).split())

    def await_text(self, selector: str, words: str) -> None:
        eventually(lambda: words in self.text(selector), f"{words!r} in {selector}")

    def rows(self, selector: str) -> list[dict[str, str]]:
        """Each row of those tables, as its cells' texts under their headings."""
        return list(self.each(f"{selector} tbody tr", "Object.fromEntries([...node.cells].map("
                              "cell => [cell.dataset.heading, cell.textContent]))"))

    def centre(self, selector: str) -> dict[str, float]:
        [box] = self.each(selector, "node.getBoundingClientRect().toJSON()")
        return {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}

    def mouse(self, place: dict[str, float], *actions: str) -> None:
        """Each of `actions` is Moved, Pressed or Released."""
        for action in actions:
            self.call("Input.dispatchMouseEvent", type=f"mouse{action}", clickCount=1,
                      button="none" if action == "Moved" else "left", **place)

    def press_enter(self) -> None:
        self.call("Input.dispatchKeyEvent", type="keyDown", key="Enter", text="\r")
        self.call("Input.dispatchKeyEvent", type="keyUp", key="Enter")

    def scrolls_sideways(self) -> bool:
        return bool(self.run("document.documentElement.scrollWidth"
                             " > document.documentElement.clientWidth"))

    def most_lines(self, selector: str) -> int:
        """The most lines that the text of one of those elements takes."""
        return int(max(self.each(selector, """{
            const range = new Range();
            range.selectNodeContents(node);
            return new Set([...range.getClientRects()].map(box => box.top)).size;
        }""")))


@contextlib.contextmanager
def driving(profile: Path) -> Iterator[Tab]:
    with browsing(profile, "about:blank"), contextlib.closing(Tab(profile)) as tab:
        yield tab


@contextlib.contextmanager
def borrowing(tab: Tab) -> Iterator[Tab]:
    """For one of the tests that share a browser. It fails if a page's script did."""
    tab.problems.clear()
    yield tab
    tab.open("about:blank")
    assert not tab.problems
