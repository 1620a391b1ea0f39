"""Requests over HTTP/3 from aioquic and Chromium: what every handler and filter relies on."""

import base64
import contextlib
import gzip
import hashlib
import json
import random

import pytest

from support.browser import Tab, browsing
from support.certificates import openssl, secured
from support.datagram_relay import DatagramRelay
from support.http1 import chunk, head, last_chunk, response
from support.http3 import Client, Code, needs_http3, request_fields
from support.upstream import echoes, replies
from support.waiting import eventually, settled
from support.weft import SANITIZED

pytestmark = needs_http3

ORIGIN = {"name": "all", "origin": True}


@pytest.fixture
def listener(authority):
    return {**secured(authority.localhost), "http3": True}


@pytest.fixture
def dial(launch):
    """Its clients close before weft stops."""
    with contextlib.ExitStack() as clients:
        yield lambda server, **options: clients.enter_context(Client(server.port, **options))


@pytest.fixture
def origin(launch, listener):
    return launch.serve({"listeners": [listener], "routes": [ORIGIN]})


def noise(size):
    return random.Random(size).randbytes(size)


def test_a_request_reaches_an_http1_upstream_and_is_counted(proxied, listener, dial):
    weft, server = proxied(replies(response(201, "X-Kind: Tea", body="made")), listener=listener)
    answer = dial(weft).ask("/a?b=c", "GET", ("cookie", "a=1"), ("cookie", "b=2"), ("via", "2 cdn"))
    assert (answer.status, answer.headers["x-kind"], answer.body) == (201, "Tea", b"made")
    [seen] = server.requests
    assert (seen.target, seen.get("Host"), seen.get("Cookie")) == (
        "/a?b=c", "localhost", "a=1; b=2")
    assert (seen.get("X-Forwarded-For"), seen.get("X-Forwarded-Proto")) == ("127.0.0.1", "https")
    assert seen.get("Via") == "2 cdn, 3 weft"
    weft.await_metric("weft_requests_total", 1, route="all")


def test_the_log_names_the_protocol(launch, listener, dial, tmp_path):
    log = tmp_path / "access.log"
    weft = launch.serve({"listeners": [listener], "routes": [ORIGIN],
                         "access_log": {"to": log, "format": "combined"}})
    assert json.loads(dial(weft).ask("/headers").body)["version"] == "HTTP/3"
    assert '"GET /headers HTTP/3" 200' in eventually(log.read_text)


def test_a_get_that_ends_after_its_head_has_no_body_upstream(proxied, listener, dial):
    weft, server = proxied(replies(), listener=listener)
    client = dial(weft)
    answer = client.start(end=False)
    client.flush()
    client.quic.send_stream_data(answer.stream, b"", end_stream=True)
    assert client.finish(answer).status == 200
    assert server.requests[0].get("Transfer-Encoding") is None


def test_head_and_204_have_no_body(origin, dial):
    client = dial(origin)
    answer = client.ask("/?size=1MiB", "HEAD")
    assert (answer.headers["content-length"], answer.body) == ("1048576", b"")
    assert "content-length" not in client.ask("/?status=204").headers


@pytest.mark.threads
def test_bodies_larger_than_every_window_pass_both_ways(proxied, listener, dial):
    weft, _ = proxied(echoes, listener=listener)
    body = noise(3 << 20)
    assert dial(weft).ask("/", "POST", body=body).body == body


def test_files_are_served_in_ranges_and_compressed(launch, listener, dial, tmp_path):
    text = b"".join(b"line %d\n" % number for number in range(40000))
    (tmp_path / "site").mkdir()
    (tmp_path / "site/a.txt").write_bytes(text)
    client = dial(launch.serve({"listeners": [listener],
                                "routes": [{"files": tmp_path / "site", "compress": True}]}))
    assert client.ask("/a.txt").body == text
    assert client.ask("/a.txt", "GET", ("range", "bytes=5-99999")).body == text[5:100000]
    assert gzip.decompress(client.ask("/a.txt", "GET", ("accept-encoding", "gzip")).body) == text


def test_trailers_pass_both_ways(origin, dial):
    client = dial(origin)
    answer = client.start(request_fields("/echo", "POST", ("te", "trailers")), end=False)
    client.send(answer, b"body", end=False)
    client.send_trailers(answer, [("x-sum", "4")])
    assert (client.finish(answer).body, answer.trailers) == (b"body", {"x-sum": "4"})


def test_interim_responses_come_before_the_final_one(proxied, listener, dial):
    weft, _ = proxied(replies(
        head("HTTP/1.1 103 Early Hints", "Link: </a.css>")
        + head("HTTP/1.1 200 OK", "Transfer-Encoding: chunked")
        + chunk("page") + last_chunk("X-Took: 1")), listener=listener)
    answer = dial(weft).ask("/", "GET", ("te", "trailers"))
    assert [each["link"] for each in answer.interim] == ["</a.css>"]
    assert (answer.status, answer.body, answer.trailers) == (200, b"page", {"x-took": "1"})


def test_a_client_that_expects_100_is_invited(origin, dial):
    client = dial(origin)
    answer = client.start(request_fields("/echo", "PUT", ("expect", "100-continue")), end=False)
    client.wait(lambda: answer.interim)
    client.send(answer, b"now")
    assert client.finish(answer).body == b"now"


def test_an_early_answer_stops_the_upload(launch, listener, dial):
    client = dial(launch.serve({"listeners": [listener], "routes": [{**ORIGIN, "max_body": 10}]}))
    answer = client.start(request_fields("/echo", "PUT", ("content-length", "99")), end=False)
    assert client.finish(answer).status == 413
    client.wait(lambda: answer.stopped)
    assert (answer.stopped, answer.reset) == (Code.NO_ERROR, None)


@pytest.mark.parametrize("has_body", [False, True])
def test_a_cancel_closes_the_upstream_connection(proxied, listener, dial, has_body):
    weft, server = proxied(listener=listener)
    client = dial(weft)
    answer = client.start(request_fields("/", "POST"), end=not has_body)
    if has_body:
        client.send(answer, b"part", end=False)
    client.flush()
    held = server.accept()
    held.read_head()
    client.cancel(answer)
    client.wait(lambda: weft.metrics().total("weft_requests_total", route="all") == 1)
    held.read_until_closed()


def test_a_deadline_gives_504_and_a_cut_body_a_reset(launch, listener, dial):
    client = dial(launch.serve({"listeners": [listener], "routes": [ORIGIN]}))
    assert client.ask("/?fault=hang", "GET", ("x-timeout-ms", "20")).status == 504
    assert client.ask("/?fault=truncate&size=64KiB").reset == Code.INTERNAL
    assert client.ask().status == 200


def test_heads_past_the_limits_are_refused_and_the_connection_lasts(origin, dial):
    client = dial(origin)

    def ask_with_literals(fields):
        return client.finish(client.start_literal(fields))

    crowd = [(f"x-{number}", "v" * 1000) for number in range(70)]
    assert ask_with_literals(request_fields("/", "GET", *crowd[:50])).status == 200
    assert ask_with_literals(request_fields("/", "GET", *crowd)).status == 431
    assert ask_with_literals(request_fields("/" + "a" * 40000, "GET", *crowd[:30])).status == 414
    assert client.ask("/a#b").status == 400
    assert client.ask("/", "GET", ("host", "other")).reset == Code.MESSAGE
    client.start_literal(request_fields("/", "GET", *crowd * 5))
    client.wait(lambda: client.closed)
    assert client.closed.error_code == Code.EXCESSIVE_LOAD


@pytest.mark.parametrize("field", [
    ("connection", "close"), ("transfer-encoding", "chunked"), ("X-Upper", "1"),
    ("content-length", "5"), (":path", "/again")])
def test_a_malformed_request_reaches_no_upstream(proxied, listener, dial, field):
    weft, server = proxied(replies(), listener=listener)
    client = dial(weft)
    answer = client.start_literal(request_fields("/", "GET", field))
    client.wait(lambda: client.closed or answer.ended)
    assert client.closed.error_code == Code.MESSAGE
    assert not server.requests


def test_a_field_with_a_line_break_is_dropped(proxied, listener, dial):
    weft, server = proxied(replies(), listener=listener)
    client = dial(weft)
    client.finish(client.start_literal(request_fields("/", "GET", ("x-a", "1\r\nx-b: 2"))))
    assert (server.requests[0].get("x-a"), server.requests[0].get("x-b")) == (None, None)


def test_a_head_that_stalls_is_reset(launch, listener, dial):
    weft = launch.serve({"listeners": [{**listener, "timeouts": {"head": "50ms"}}],
                         "routes": [ORIGIN]})
    client = dial(weft)
    answer = client.start_raw(b"\x01\x20\x00\x00", end=False)  # 2 of the frame's 32 bytes
    assert client.finish(answer).reset == Code.INCOMPLETE
    assert client.ask().status == 200


def test_no_more_than_128_requests_are_served_at_once(origin, dial):
    client = dial(origin)
    hung = [client.start(request_fields("/?fault=hang")) for _ in range(128)]
    late = client.start()
    client.wait(lambda: origin.metrics().total("weft_requests_in_flight") == 128)
    assert not late.headers
    client.cancel(hung[0])
    assert client.finish(late).status == 200


def test_a_connection_takes_any_number_of_requests(origin, dial):
    client = dial(origin)
    for _ in range(4):
        batch = [client.start() for _ in range(120)]
        assert {client.finish(answer).status for answer in batch} == {200}


def test_a_client_that_only_cancels_is_sent_away(origin, dial):
    client = dial(origin)
    while not client.closed:
        assert len(client.responses) < 5000
        batch = [client.start(request_fields("/?fault=hang"), end=False) for _ in range(60)]
        client.flush()
        for answer in batch:
            client.quic.reset_stream(answer.stream, Code.CANCELLED)
        client.wait(lambda: client.closed or all(answer.reset for answer in batch))
    assert len(client.responses) > 1000
    assert client.closed.error_code == Code.EXCESSIVE_LOAD


def test_a_long_response_holds_up_no_later_one(origin, dial):
    client = dial(origin, max_data=1 << 30, max_stream_data=1 << 30)
    long = client.start(request_fields("/?size=512MiB"))
    client.wait(lambda: long.body)
    assert client.ask().status == 200
    assert len(long.body) < 32 << 20


def test_streams_that_are_not_read_hold_little_and_block_no_other(origin, dial):
    client = dial(origin, max_stream_data=4096)
    client.ask()
    client.stop_granting()
    before = origin.peak_memory()
    stalled = [client.start(request_fields("/?size=1GiB")) for _ in range(100)]
    client.wait(lambda: all(len(answer.body) > 3000 for answer in stalled))
    assert client.ask().status == 200
    assert SANITIZED or origin.peak_memory() - before < 16 << 20


def test_a_client_that_acknowledges_nothing_holds_little(origin):
    with DatagramRelay(origin.port) as relay, \
            Client(relay.port, max_data=1 << 40, max_stream_data=1 << 40) as client:
        client.ask()
        before = origin.peak_memory()
        for _ in range(100):
            client.start(request_fields("/?size=1GiB"))
        client.wait(lambda: origin.metrics().total("weft_requests_in_flight") == 100)
        relay.drops_upstream = True
        assert settled(origin.peak_memory) - before < 20 << 20 or SANITIZED
        relay.drops_upstream = False
        client.close()
        origin.await_metric("weft_requests_in_flight", 0)


def test_a_stream_that_takes_nothing_times_out(launch, listener, dial):
    weft = launch.serve({"listeners": [listener],
                         "routes": [{**ORIGIN, "timeouts": {"idle": "100ms"}}]})
    client = dial(weft, max_stream_data=4096)
    client.stop_granting()
    assert client.ask("/?size=1GiB").reset == Code.INTERNAL


def test_an_upload_that_nobody_reads_stops_at_its_window(origin, dial):
    client = dial(origin, max_stream_data=4096)
    client.stop_granting()
    answer = client.start(request_fields("/echo", "POST"), end=False)
    client.send(answer, bytes(1 << 20))
    stream = client.quic._streams[answer.stream]
    client.wait(lambda: stream.sender.highest_offset >= 256 << 10)
    assert client.ask().status == 200
    assert stream.max_stream_data_remote < 300 << 10
    client.resume_granting()
    assert len(client.finish(answer).body) == 1 << 20


@pytest.mark.parametrize("seed", [1, 2])
def test_bodies_arrive_whole_over_a_bad_network(proxied, listener, seed):
    weft, _ = proxied(echoes, listener=listener)
    bodies = [noise(size) for size in (0, 1, 1200, 17000, 40000, 150000)]
    with DatagramRelay(weft.port, loss=0.05, delay=0.001, jitter=0.003, seed=seed) as relay, \
            Client(relay.port) as client:
        answers = [client.start(request_fields("/", "POST"), end=False) for _ in bodies]
        for answer, body in zip(answers, bodies):
            client.send(answer, body)
        assert [client.finish(answer).body for answer in answers] == bodies
        assert relay.dropped > 0 and relay.reordered > 0


def test_alt_svc_names_the_port_of_a_listener_with_http3(launch, listener, upstream, authority):
    server = upstream(replies(response(200, 'Alt-Svc: h3=":1"')))
    weft = launch.serve({"listeners": [listener, secured(authority.localhost)],
                         "upstreams": {"app": {"servers": [server.address]}},
                         "routes": [{"match": {"path": "/own"}, "origin": True},
                                    {"proxy": "app"}]})
    offered, plain = (weft.connect(index, authority.client_context()) for index in (0, 1))
    assert offered.ask().values("Alt-Svc") == [f'h3=":{weft.port}"; ma=86400']
    assert plain.ask(head("GET /own HTTP/1.1", "Host: a")).values("Alt-Svc") == []


def test_chromium_loads_a_page_uploads_and_cancels(origin, authority, tmp_path):
    public_key = openssl("pkey", "-in", authority.localhost.key, "-pubout", "-outform", "der")
    pin = base64.b64encode(hashlib.sha256(public_key).digest()).decode()
    profile = tmp_path / "profile"
    with browsing(profile, "about:blank", f"--origin-to-force-quic-on=127.0.0.1:{origin.port}",
                  f"--ignore-certificate-errors-spki-list={pin}"), \
            contextlib.closing(Tab(profile)) as tab:
        tab.open(f"https://127.0.0.1:{origin.port}/plaintext")
        assert tab.text("body") == "Hello, World!"
        assert tab.run("performance.getEntriesByType('navigation')[0].nextHopProtocol") == "h3"
        assert tab.run("""(async () => {
            const text = (...request) => fetch(...request).then(reply => reply.text());
            const body = 'weft'.repeat(500000);
            const endless = await fetch('/?size=1GiB');
            await endless.body.cancel();
            const many = await Promise.all([...Array(200).keys()].map(n => text('/?n=' + n)));
            return [await text('/echo', {method: 'POST', body}) == body, [...new Set(many)],
                    JSON.parse(await text('/headers')).version];
        })()""") == [True, ["Hello, World!"], "HTTP/3"]
        origin.await_metric("weft_requests_in_flight", 0)
