"""`sub_path`: an application that believes it is at /, under a prefix."""

import asyncio
import random
import subprocess
from pathlib import Path
from urllib.parse import urljoin

import pytest
import websockets

from support.access import basic, password_line
from support.browser import driving
from support.http1 import request, response
from support.ports import free_port
from support.tools import curl, find_tool
from support.upstream import replies
from support.waiting import PATIENCE, eventually

WIKI = {"match": {"prefix": "/wiki"}, "sub_path": True}


def reflects(connection, seen):
    """Answers with the header that the request's X-Answer spells out."""
    connection.send(response(200, seen.get("X-Answer")))


def mended(weft, name, value, start="GET /wiki/a/b", *fields):
    return weft.ask(request(start, f"X-Answer: {name}: {value}", *fields)).get(name)


def test_the_prefix_that_matched_is_stripped_and_announced(proxied):
    weft, server = proxied(replies(), route={"match": {"prefix": ["/wiki", "/é;/b/"]},
                                             "sub_path": True})
    weft.ask(request("GET //%77iki/a%2Fb?c", "X-Forwarded-Prefix: /forged"))
    weft.ask(request("GET /%C3%A9%3B/b/"))
    assert [(seen.target, seen.get("X-Forwarded-Prefix")) for seen in server.requests] == [
        ("/a%2Fb?c", "/wiki"), ("/", "/%C3%A9%3B/b")]


def test_the_bare_prefix_gets_a_slash(proxied):
    weft, server = proxied(reflects, route=WIKI)
    reply = weft.ask(request("GET //wiki?a"))
    assert (reply.status, reply.get("Location")) == (308, "/wiki/?a")
    assert "\nlocation: /wiki/\n" in curl("--http2-prior-knowledge", "--head", f"{weft.url}/wiki")
    assert mended(weft, "Location", "done", "DELETE /wiki") == "/wiki/done"
    assert [seen.target for seen in server.requests] == ["/"]


@pytest.mark.threads
@pytest.mark.parametrize("name, form", [
    ("Location", "{}"), ("Content-Location", "{}"), ("Refresh", "5; URL={}"),
    ("Refresh", "0;url='{}'"), ("Refresh", "0, {}")])
def test_urls_are_mended(proxied, name, form):
    weft, server = proxied(reflects, route=WIKI)
    changed = {
        "/": "/wiki/", "/login?a=b#c": "/wiki/login?a=b#c", "/wikipedia": "/wiki/wikipedia",
        "http://weft.test/a": "http://weft.test/wiki/a", "//weft.test?a": "//weft.test/wiki/?a",
        "HTTPS://Weft.test:443": "HTTPS://Weft.test:443/wiki/",
        f"http://{server.address}/a": "/wiki/a", f"http://{server.address}/wiki/a": "/wiki/a",
        "../../c": "/wiki/c", "../..": "/wiki/"}
    kept = ["/wiki", "/wiki/a", "/wiki?a", "http://weft.test/wiki/a", "c", "../c", "?a", "#a",
            "http://else.test/a", "//else.test/a", "http://weft.test:81/a", "mailto:a@weft.test",
            "http://weft.test@else.test/"]
    for url in [*changed, *kept]:
        assert mended(weft, name, form.format(url)) == form.format(changed.get(url, url))


def test_cookie_paths_are_mended(proxied):
    weft, _ = proxied(reflects, route=WIKI)
    changed = {"a=b; Path=/": "a=b; Path=/wiki", "Path=/; Path=/c": "Path=/; Path=/wiki/c",
               "a=b;path = /c; Secure": "a=b;path = /wiki/c; Secure"}
    kept = ["a=b", "Path=/", "a=b; Path=/wiki/c", "a=b; Path=", "__Host-a=b; Path=/; Secure"]
    for cookie in [*changed, *kept]:
        assert mended(weft, "Set-Cookie", cookie) == changed.get(cookie, cookie)


@pytest.mark.parametrize("name", ["Location", "Refresh", "Set-Cookie"])
def test_a_malformed_header_is_passed_on_or_gets_the_prefix(proxied, name):
    client, chance = proxied(reflects, route=WIKI)[0].connect(), random.Random(1)
    pieces = ["/", "//", "..", ";", "=", "url", "Path=", "'", " ", "?", ":", "http://", "weft.test"]
    for _ in range(500):
        value = "".join(chance.choices(pieces, k=chance.randrange(7))).strip()
        got = client.ask(request("GET /wiki/", f"X-Answer: {name}: {value}")).get(name)
        assert got == value or got.count("/wiki") == 1, value


def test_a_host_that_the_route_sets_does_not_reach_the_client(proxied):
    weft, _ = proxied(reflects, route={**WIKI, "headers": {"request": {"set": {"Host": "in:81"}}}})
    assert mended(weft, "Location", "http://in:81/a") == "/wiki/a"


def test_the_prefix_of_a_trusted_proxy_goes_first(launch, upstream):
    server = upstream(reflects)
    weft = launch.serve({"trusted_proxies": "127.0.0.1", "upstreams": {"app": server.address},
                         "routes": [{**WIKI, "proxy": "app"}]})
    assert mended(weft, "Location", "/out/wiki/a", "GET /wiki/",
                  "X-Forwarded-Prefix: /out") == "/out/wiki/a"
    assert server.requests[0].get("X-Forwarded-Prefix") == "/out/wiki"


def test_the_redirect_of_forward_auth_is_not_the_applications(launch, upstream):
    sso = upstream(replies(response(302, "Location: /login")))
    weft = launch.proxy(sso.address, route={
        **WIKI, "auth": {"forward": {"upstream": "app", "path": "/verify"}}})
    assert weft.ask(request("GET /wiki/a")).get("Location") == "/login"


def test_files_under_the_prefix(launch, tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/index.html").write_text("docs")
    weft = launch.serve({"routes": [{**WIKI, "files": tmp_path}]})
    location = weft.ask(request("GET /wiki/docs")).get("Location")
    assert urljoin("/wiki/docs", location) == "/wiki/docs/"
    assert weft.ask(request("GET /wiki/docs/")).body == b"docs"


def test_a_websocket_works_under_the_prefix(launch):
    weft = launch.proxy(launch.command("origin").url, route=WIKI)

    async def talk():
        async with websockets.connect(f"ws://127.0.0.1:{weft.port}/wiki/ws") as peer:
            await peer.send("hello")
            return await peer.recv()

    assert asyncio.run(asyncio.wait_for(talk(), PATIENCE)) == "hello"


@pytest.fixture
def prometheus(launch, tmp_path):
    """weft, with Prometheus under /prometheus behind a password."""
    (tmp_path / "users").write_text(password_line("ada", "secret"))
    (tmp_path / "prometheus.yml").write_text("{}")
    # Debian's build reads its pages from files, which lie beside the unpacked program.
    pages = Path(find_tool("prometheus")).resolve().parents[1] / "share/prometheus/web"
    flags = [f"--web.local-assets={pages}"] if pages.exists() else []
    address = f"127.0.0.1:{free_port()}"
    weft = launch.proxy(address, route={"match": {"prefix": "/prometheus"}, "sub_path": True,
                                        "auth": {"basic": tmp_path / "users"}})
    with subprocess.Popen([
            find_tool("prometheus"), f"--config.file={tmp_path}/prometheus.yml", "--log.level=warn",
            f"--storage.tsdb.path={tmp_path}/data", f"--web.listen-address={address}",
            f"--web.external-url={weft.url}/prometheus", "--web.route-prefix=/",
            *flags]) as process:
        try:
            ready = request("GET /prometheus/-/ready", basic("ada", "secret"))
            eventually(lambda: weft.ask(ready).status == 200, "Prometheus to be ready")
            yield weft
        finally:
            process.kill()


def test_prometheus_behind_a_password(prometheus):
    query = "GET /prometheus/api/v1/query?query=6*7"
    assert prometheus.ask(request(query)).status == 401
    assert prometheus.ask(request(query, basic("ada", "wrong"))).status == 401
    assert b'"42"' in prometheus.ask(request(query, basic("ada", "secret"))).body
    location = prometheus.ask(request("GET /prometheus/", basic("ada", "secret"))).get("Location")
    assert location.startswith("/prometheus/") and location.count("/prometheus") == 1


def test_prometheus_in_a_browser(prometheus, tmp_path):
    with driving(tmp_path / "profile") as tab:
        tab.call("Network.enable")
        tab.call("Network.setExtraHTTPHeaders", headers=dict([basic("ada", "secret").split(": ")]))
        tab.call("Page.navigate", url=f"{prometheus.url}/prometheus")
        eventually(lambda: "Prometheus" in tab.run("document.title"), "the page")
        eventually(lambda: tab.run("document.readyState") == "complete")
        assert tab.run("location.pathname").startswith("/prometheus/")
        loaded = dict(tab.run("performance.getEntriesByType('resource')"
                              ".map(entry => [entry.name, entry.responseStatus])"))
        assert all(url.startswith(f"{prometheus.url}/prometheus/") for url in loaded)
        assert any(".css" in url and status == 200 for url, status in loaded.items())
        assert tab.run("fetch('/prometheus/api/v1/query?query=6*7').then(reply => reply.json())"
                       )["data"]["result"][1] == "42"
