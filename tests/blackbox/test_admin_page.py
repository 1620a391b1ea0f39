"""The admin port's live page, as Chromium shows it."""

import asyncio
import contextlib
import json
from urllib.request import ProxyHandler, build_opener

import websockets

from support.admin import TOKEN, serve_with_token
from support.browser import browsing
from support.http1 import request
from support.ports import free_port
from support.waiting import eventually


class Tab:
    """Chromium's one page, through its debugging port."""

    def __init__(self, profile):
        port_file = profile / "DevToolsActivePort"
        port = eventually(lambda: port_file.exists() and port_file.read_text()).split()[0]

        def pages():
            with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/json") as reply:
                return [target for target in json.load(reply) if target["type"] == "page"]
        self._url = eventually(pages)[0]["webSocketDebuggerUrl"]

    def call(self, method, **params):
        async def converse():
            async with websockets.connect(self._url) as socket:
                await socket.send(json.dumps({"id": 1, "method": method, "params": params}))
                return json.loads(await socket.recv()).get("result", {})
        return asyncio.run(converse())

    def run(self, script):
        return self.call("Runtime.evaluate", expression=script).get("result", {}).get("value")

    def text(self, name):
        return self.run(f"document.getElementById('{name}')?.innerText") or ""

    def await_text(self, name, words):
        eventually(lambda: words in self.text(name), f"{words!r} in #{name}")


@contextlib.contextmanager
def live_page(weft, tmp_path):
    with browsing(tmp_path / "profile", f"http://127.0.0.1:{weft.admin_port}/"):
        yield Tab(tmp_path / "profile")


def test_the_page_shows_traffic_as_text_and_cancels_a_request(launch, tmp_path):
    dead = f"127.0.0.1:{free_port()}"
    weft = launch.serve({"upstreams": {"app": dead},
                         "routes": [{"name": "broken", "match": {"prefix": "/app"}, "proxy": "app"},
                                    {"name": "rest", "origin": {}}]})
    policy = weft.ask_admin("GET /").get("Content-Security-Policy")
    assert "default-src 'none'" in policy and "unsafe" not in policy
    (client := weft.connect()).send(request("GET /<i>slow</i>?delay=1m"))

    with live_page(weft, tmp_path) as tab:
        tab.await_text("requests", "/<i>slow</i>")
        assert "request: sleep" in tab.text("requests")
        assert tab.run("getComputedStyle(document.body).margin") == "0px"
        assert weft.ask(request("GET /app")).status == 502
        tab.await_text("routes", "connection_refused")
        assert dead in tab.text("servers")
        assert "%" in tab.text("workers")
        tab.run("document.querySelector('#requests button').click()")
        assert client.read().proxy_error == "cancelled"


def test_the_page_asks_for_the_token(launch, tmp_path):
    weft = serve_with_token(launch, tmp_path)
    with live_page(weft, tmp_path) as tab:
        tab.await_text("state", "needs the token")
        for attempt, state in [("open", "wrong token"), (TOKEN, "live")]:
            assert tab.text("routes") == ""
            tab.run(f"document.getElementById('token').value = '{attempt}';"
                    "document.querySelector('#login button').click()")
            tab.await_text("state", state)
        assert "rest" in tab.text("routes")
