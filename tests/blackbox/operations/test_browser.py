"""A real browser before the proxy."""

import json
import signal

from support.browser import browsing, driving
from support.http1 import response
from support.waiting import PATIENCE

PAGE = """<script>
const socket = new WebSocket(`wss://${location.host}/ws`);
socket.onopen = () => socket.send("over the tunnel");
socket.onmessage = async message => {
  const parts = await Promise.all([...Array(30).keys()].map(
    n => fetch(`/part?size=100000&n=${n}`).then(reply => reply.text())));
  fetch("/report", {method: "POST", body: JSON.stringify({
    protocol: performance.getEntriesByType("navigation")[0].nextHopProtocol,
    echo: message.data,
    size: parts.join("").length})});
};
</script>"""


def test_chromium_loads_a_page_over_http2_and_talks_over_a_websocket(launch, upstream, authority,
                                                                     tmp_path):
    application = upstream()
    weft = launch.serve({
        "listeners": [{"tls": {"certificates": [authority.localhost.config]}}],
        "upstreams": {"app": application.address, "origin": launch.command("origin").url},
        "routes": [{"match": {"prefix": "/page"}, "proxy": "app"},
                   {"match": {"prefix": "/report"}, "proxy": "app"},
                   {"proxy": "origin"}],
    })
    with browsing(tmp_path / "profile", f"https://127.0.0.1:{weft.port}/page"):
        far = application.accept()
        far.read_head()
        far.send(response(200, "Content-Type: text/html", body=PAGE))
        report = json.loads(far.read().body)
    assert report == {"protocol": "h2", "echo": "over the tunnel", "size": 3_000_000}


def test_chromium_opens_websockets_on_its_http2_connection(launch, authority, tmp_path):
    weft = launch.serve({
        "listeners": [{"tls": {"certificates": [authority.localhost.config]}}],
        "shutdown": {"drain": "100ms"},
        "upstreams": {"origin": launch.command("origin").url},
        "routes": [{"proxy": "origin"}],
    })
    with driving(tmp_path / "profile") as tab:
        tab.open(f"https://127.0.0.1:{weft.port}/?size=10")
        tab.run("""
            var next = (socket, event) => new Promise(done => socket.addEventListener(event, done));
            var dial = path => new WebSocket(`wss://${location.host}${path}`);
            var ending = socket => next(socket, "close").then(end => [end.code, end.wasClean]);
            var first = dial("/ws"), second = dial("/ws"), secondEnding = ending(second);
            Promise.all([next(first, "open"), next(second, "open")]).then(() => true)""")
        assert tab.run("""first.send("é".repeat(1e6));
                          next(first, "message").then(echo => echo.data == "é".repeat(1e6))""")
        listed = weft.ask_admin("GET /requests").body.decode()
        assert listed.count('"protocol": "HTTP/2"') == listed.count('"tunnel": true') == 2, listed

        assert tab.run("first.close(4000); ending(first)") == [4000, True]
        weft.await_metric("weft_tunnels_open", 1)
        assert tab.run("ending(dial('/not-a-websocket'))") == [1006, False]
        weft.process.send_signal(signal.SIGTERM)
        assert tab.run("secondEnding") == [1001, True]
    assert weft.process.wait(PATIENCE) == 0
