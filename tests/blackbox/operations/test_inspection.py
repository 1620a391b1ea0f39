"""Seeing inside through the admin port: requests in flight, fibers, and who may look."""

import json
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import http2
from support.admin import TOKEN, serve_with_token
from support.http1 import connect, request, response
from support.http2 import headers, request_fields
from support.waiting import eventually

GUARDED = ["GET /", "GET /requests", "DELETE /requests/1", "GET /fibers", "GET /stats",
           "GET /components", "POST /reload"]


def listing(weft, total):
    def probe():
        page = json.loads(weft.ask_admin("GET /requests").body)
        return page["total"] == total and page
    return eventually(probe, f"{total} requests in flight")


def cancel(weft, entry):
    return weft.ask_admin(f"DELETE /requests/{entry['id']}").status


def scopes(scope):
    return [scope, *(inner for child in scope["children"] for inner in scopes(child))]


def ask_admin(port, start, *fields, host="localhost"):
    with connect(port) as client:
        return client.ask(request(start, *fields, host=host))


@pytest.mark.threads
def test_a_request_is_shown_with_what_it_waits_for_and_no_secret(proxied):
    weft, server = proxied(route={"deadline": "100s"})
    weft.connect().send(request('GET /a"b?key=hunter2', "Authorization: Bearer hunter2",
                                "Cookie: id=hunter2", host="shop.example"))
    server.accept().read_head()
    [entry] = listing(weft, 1)["requests"]
    assert entry | {"route": "all", "method": "GET", "host": "shop.example", "path": '/a"b',
                    "client": "127.0.0.1", "upstream": "app", "server": server.address,
                    "state": "waiting", "tunnel": False} == entry
    assert entry["age_s"] + entry["deadline_left_s"] == pytest.approx(100, abs=0.01)
    [waiting] = [scope for scope in scopes(entry["scope"]) if scope["waits_for"]]
    assert waiting["waited_s"] <= entry["age_s"]
    assert "attempt" in [scope["name"] for scope in scopes(entry["scope"])]
    for route in ("GET /requests", "GET /fibers"):
        assert b"hunter2" not in weft.ask_admin(route).body


@pytest.mark.threads
def test_a_cancelled_request_gets_the_error_and_its_upstream_is_left(proxied):
    weft, server = proxied()
    (client := weft.connect()).send(request())
    (far := server.accept()).read_head()
    [entry] = listing(weft, 1)["requests"]
    assert cancel(weft, entry) == 200
    answer = client.read()
    assert (answer.status, answer.proxy_error) == (503, "cancelled")
    assert far.read_until_closed() == b""
    assert cancel(weft, entry) == 404


@pytest.mark.threads
def test_cancelling_one_stream_leaves_the_others(proxied):
    weft, server = proxied()
    peer = http2.client(weft.connect())
    peer.send(headers(1, request_fields("/doomed")))
    server.accept().read_head()
    peer.send(headers(3, request_fields("/spared")))
    (spared := server.accept()).read_head()
    entries = {entry["path"]: entry for entry in listing(weft, 2)["requests"]}
    assert cancel(weft, entries["/doomed"]) == 200
    assert peer.finish(1).status == 503
    spared.send(response())
    assert peer.finish(3).status == 200


@pytest.mark.threads
def test_a_tunnel_is_shown_and_can_be_cut(proxied):
    weft, server = proxied()
    upgrade = ("Connection: Upgrade", "Upgrade: websocket")
    (client := weft.connect()).send(request("GET /chat", *upgrade))
    (far := server.accept()).read_head()
    far.send(response(101, *upgrade, body=None))
    assert client.read_head().status == 101
    client.send("x" * 200)
    far.read_exactly(200)
    [entry] = listing(weft, 1)["requests"]
    assert entry | {"tunnel": True, "state": "tunnel", "path": "/chat", "route": "all",
                    "upstream": "app", "server": server.address} == entry
    assert cancel(weft, entry) == 200
    assert client.read_until_closed() == far.read_until_closed() == b""


@pytest.mark.parametrize("name", ["0", "7", "-1", "x", "9" * 30])
def test_an_unknown_id_is_not_found(launch, name):
    assert launch.command("origin").ask_admin(f"DELETE /requests/{name}").status == 404


def test_only_the_oldest_thousand_are_listed(launch):
    weft = launch.command("origin")
    for batch in range(25):
        peer = http2.client(weft.connect())
        peer.send(b"".join(headers(2 * n + 1, request_fields(f"/{batch}?fault=hang"))
                           for n in range(100)))
        weft.await_metric("weft_requests_in_flight", 100 * (batch + 1))
    paths = [entry["path"] for entry in listing(weft, 2500)["requests"]]
    assert paths == [f"/{batch}" for batch in range(10) for _ in range(100)]


def test_each_state_has_a_limit_of_its_own(proxied):
    weft, server = proxied()
    upgrade = ("Connection: Upgrade", "Upgrade: websocket")
    for name, fields, head in [("tunnel", upgrade, response(101, *upgrade, body=None)),
                               ("stream", (), response(200, "Content-Length: 9", body=None)),
                               ("hung", (), None)]:
        for n in range(7):
            (client := weft.connect()).send(request(f"GET /{name}{n}", *fields))
            (far := server.accept()).read_head()
            if head:
                far.send(head)
                client.read_head()
    page = json.loads(weft.ask_admin("GET /requests?limit=2").body)
    assert (page["total"], page["states"]) == (21, {"waiting": 7, "responding": 7, "tunnel": 7})
    assert [entry["path"] for entry in page["requests"]] == [
        "/tunnel0", "/tunnel1", "/stream0", "/stream1", "/hung0", "/hung1"]
    server.close()


@pytest.mark.parametrize("limit", ["0", "1001", "x", ""])
def test_a_bad_limit_is_refused(launch, limit):
    answer = launch.command("origin").ask_admin(f"GET /requests?limit={limit}")
    assert answer.status == 400 and b"from 1 to 1000" in answer.body


def test_an_id_from_an_earlier_process_cancels_nothing(launch):
    entries = []
    for _ in range(2):
        weft = launch.command("origin")
        weft.connect().send(request("GET /?fault=hang"))
        entries += listing(weft, 1)["requests"]
    assert entries[1]["id"] < 2 ** 53
    assert [cancel(weft, entry) for entry in entries] == [404, 200]


def test_stats_has_the_fine_buckets_and_no_counter_that_is_zero(launch):
    weft = launch.command("origin")
    weft.ask(request("GET /?delay=110ms"))
    weft.await_metric("weft_requests_total", 1)
    stats = json.loads(weft.ask_admin("GET /stats").body)
    values = {name: value for name, _, value in stats["series"]}
    [(bound, count)] = values["weft_request_duration_seconds"].items()
    top = 2 ** (int(bound) / 2 ** stats["schema"])
    assert count == 1
    assert top / 1.091 < weft.metrics().total("weft_request_duration_seconds_sum") <= top
    assert "weft_requests_failed_total" not in values


@pytest.mark.threads
def test_surveys_meet_every_strand_while_connections_come_and_go(launch):
    weft = launch.command("origin")
    (held := weft.connect()).send(request("GET /held?fault=hang"))
    listing(weft, 1)

    def look():
        page = json.loads(weft.ask_admin("GET /requests").body)
        return [entry["path"] for entry in page["requests"]].count("/held") == 1

    def fetch():
        return weft.ask(request("GET /?delay=1ms")).status == 200

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda work: work(), [look, fetch, fetch] * 100))
    held.reset()


@pytest.mark.threads
def test_fibers_are_dumped_on_the_admin_port_and_on_sigquit(launch):
    weft = launch.command("origin")
    for _ in range(5):
        weft.connect().ask()
    weft.connect().send(request("GET /?delay=1m"))
    eventually(lambda: b", 5 hibernating" in weft.ask_admin("GET /fibers").body)
    listing(weft, 1)
    weft.process.send_signal(signal.SIGQUIT)
    eventually(lambda: re.search(r"scope request: waits for sleep", weft.log))
    for dump in (weft.ask_admin("GET /fibers").body.decode(), weft.log):
        assert re.search(r"worker 1: \d+ strands, \d+ ready", dump)
        assert dump.count("strand process, on worker 0") == 1
    assert weft.ask().status == 200


@pytest.mark.parametrize("fields, host", [([], "evil.example"),
                                          (["Origin: http://evil.example"], "localhost"),
                                          (["X-Forwarded-For: 192.0.2.1"], "localhost")])
def test_without_a_token_only_a_local_client_may_look(launch, fields, host):
    port = launch.command("origin").admin_port
    for start in GUARDED:
        assert ask_admin(port, start, *fields, host=host).status == 403
    assert ask_admin(port, "GET /metrics", *fields, host=host).status == 200


def test_with_a_token_every_guarded_route_needs_it(launch, tmp_path):
    admin = serve_with_token(launch, tmp_path).admin_port
    for start in GUARDED:
        assert ask_admin(admin, start).status == 401
        assert ask_admin(admin, start, "Authorization: Bearer open").status == 401
        answer = ask_admin(admin, start, f"Authorization: Bearer {TOKEN}", host="ops.example")
        assert answer.status == (404 if start.startswith("DELETE") else 200)
        assert TOKEN.encode() not in answer.body
    assert ask_admin(admin, "GET /healthz").status == 200
