"""A real browser before the proxy."""

import json

from support.browser import browsing
from support.http1 import response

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
