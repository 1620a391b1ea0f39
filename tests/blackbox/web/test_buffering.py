"""An upstream's `buffer`: bodies wait in weft, and not in the upstream's servers."""

import json
import os
import random
import resource
import signal
import zlib

import pytest

from support import http2
from support.http1 import CHUNKED, chunk, last_chunk, request, response
from support.lifecycle import editing, reload
from support.ports import is_listening
from support.upstream import echoes, replies, stalls
from support.waiting import eventually, settled
from support.weft import run_weft

MIB = 1 << 20
# More than the kernel's buffers hold between a server and a client that does not read.
LARGE = random.Random(1).randbytes(24 * MIB)

BOTH_BACKENDS = pytest.mark.parametrize("env", [{}, {"WEFT_IO": "epoll"}], ids=["default", "epoll"])


@pytest.fixture
def buffered(launch, upstream):
    def start(script=None, buffer=True, storage=None, route=None, more=None, **options):
        server = upstream(script)
        return launch.serve({
            **({"buffers": storage} if storage else {}),
            "upstreams": {"app": {"servers": server.address, "buffer": buffer, **(more or {})}},
            "routes": [{"proxy": "app", **(route or {})}],
        }, **options), server
    return start


def held(weft, **labels):
    return weft.metrics().total("weft_buffered_bytes", **labels)


def await_counted(weft, direction, place):
    weft.await_metric("weft_buffered_bodies_total", 1, upstream="app", direction=direction,
                      place=place)
    weft.await_metric("weft_buffered_bytes", 0)


def stalled_download(weft, asked=request()):
    """A client that has read only the head, though the attempt is over."""
    client = weft.connect()
    client.send(asked)
    answer = client.read_head()
    weft.await_metric("weft_upstream_attempts_total", 1)
    return client, answer


def stalled_upload(weft, body=LARGE[:MIB]):
    """A client that has sent all but the last byte."""
    client = weft.connect()
    client.send(request("PUT /", body=body)[:-1])
    eventually(lambda: held(weft) >= len(body) - 1, "the body to be buffered")
    return client


def open_files(weft, folder):
    links = [entry.path for entry in os.scandir(f"/proc/{weft.process.pid}/fd")]
    return [link for link in links if os.path.realpath(link).startswith(f"{folder}/#")]


def limit_files_to(size):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


@pytest.mark.threads
@BOTH_BACKENDS
@pytest.mark.parametrize("size, place", [(5000, "memory"), (65536, "memory"), (65537, "file"),
                                         (5 * MIB, "file")])
def test_a_request_goes_upstream_only_when_it_is_whole(buffered, env, size, place):
    weft, server = buffered(echoes, env=env)
    body = LARGE[:size]
    client = stalled_upload(weft, body)
    assert not server.connections
    client.send(body[-1:])
    assert client.read().body == body
    await_counted(weft, "request", place)


@pytest.mark.parametrize("body", [b"", b"abc", LARGE[:200_000]], ids=len)
def test_a_chunked_request_gets_a_length(buffered, body):
    weft, server = buffered(echoes)
    chunks = b"".join(chunk(body[at:at + 999]) for at in range(0, len(body), 999))
    assert weft.ask(request("POST /", CHUNKED) + chunks + last_chunk()).body == body
    assert server.requests[0].get("Content-Length") == str(len(body))


@pytest.mark.parametrize("body", [b"", b"abc"])
def test_trailers_are_kept_both_ways(buffered, body):
    chunks = chunk(body) if body else b""
    weft, server = buffered(replies(response(200, CHUNKED, body=None) + chunks
                                    + last_chunk("X-Sum: 2")))
    answer = weft.ask(request("POST /", CHUNKED) + chunks + last_chunk("X-Sum: 1"))
    assert (server.requests[0].body, server.requests[0].trailers) == (body, [("X-Sum", "1")])
    assert (answer.body, answer.trailers) == (body, [("X-Sum", "2")])


def test_weft_answers_expect_itself(buffered):
    weft, server = buffered(echoes)
    client = weft.connect()
    assert client.ask(request("POST /", "Expect: 100-continue", "Content-Length: 2")).status == 100
    assert not server.connections
    assert client.ask(b"hi").body == b"hi"
    assert server.requests[0].get("Expect") is None


@pytest.mark.parametrize("asked", [
    request("POST /", "Expect: 100-continue", "Content-Length: 1025"),
    request("POST /", CHUNKED) + chunk(bytes(1025))], ids=["announced", "chunked"])
def test_a_request_past_its_bound_is_refused(buffered, asked):
    weft, server = buffered(echoes, {"request": "1KiB"})
    answer = weft.ask(asked)
    assert answer.status == 413 and b"buffer.request is 1KiB" in answer.body
    assert not server.connections
    assert weft.ask(request("POST /", body=bytes(1024))).status == 200


def test_a_client_that_leaves_mid_upload_reaches_no_server(buffered, tmp_path):
    weft, server = buffered(echoes, env={"TMPDIR": str(tmp_path)})
    names = set(tmp_path.iterdir())
    client = stalled_upload(weft)
    assert len(open_files(weft, tmp_path)) == 1 and set(tmp_path.iterdir()) == names
    client.close()
    weft.await_metric("weft_buffered_bytes", 0)
    assert not server.connections and not open_files(weft, tmp_path)


def test_a_grpc_content_type_does_not_get_past_the_buffer_of_an_http1_server(buffered):
    weft, server = buffered(echoes)
    weft.connect().send(request("POST /", "Content-Type: application/grpc", body="abc")[:-1])
    eventually(lambda: held(weft))
    assert not server.connections


@pytest.mark.threads
def test_a_large_request_is_retried(buffered):
    def fails_once(connection, asked):
        body = connection.read_body(asked).body
        connection.send(response(503 if len(server.requests) == 1 else 200, body=body))
    weft, server = buffered(fails_once, route={"retries": {"attempts": 2, "when": [503]}})
    answer = weft.ask(request("PUT /", body=LARGE[:MIB]))
    assert answer.status == 200 and answer.body == LARGE[:MIB]


@pytest.mark.threads
def test_a_large_request_is_hedged(buffered):
    def stalls_once(connection, asked):
        (stalls if asked is server.requests[0] else echoes)(connection, asked)
    weft, server = buffered(stalls_once, route={"hedge": "20ms"})
    assert weft.ask(request("PUT /", body=LARGE[:MIB])).body == LARGE[:MIB]


def test_slow_clients_hold_no_permit_and_no_connection(buffered):
    def script(connection, asked):
        connection.send(response(body=LARGE if asked.target == "/large" else "ok"))
    weft, server = buffered(script, more={"concurrency": 1})
    stalled_upload(weft)
    stalled_download(weft, request("GET /large"))
    assert weft.ask().body == b"ok"
    assert len(server.connections) == 1


def test_a_deadline_that_an_upload_used_up_ejects_no_server(buffered):
    weft, server = buffered(stalls, route={"deadline": "1500ms"},
                            more={"ejection": {"failures": 1}})
    client = stalled_upload(weft, b"abc")
    settled(lambda: held(weft))
    client.send("c")
    assert client.read().status == 504
    weft.await_metric("weft_requests_total", 1)
    assert weft.metrics().total("weft_upstream_ejections_total") == 0


@pytest.mark.threads
@BOTH_BACKENDS
@pytest.mark.parametrize("sent", [response(body=LARGE),
                                  response(200, CHUNKED, body=None) + chunk(LARGE) + last_chunk()],
                         ids=["length", "chunked"])
def test_a_response_is_read_at_the_servers_pace(buffered, env, sent):
    weft, _ = buffered(replies(sent), env=env)
    client, answer = stalled_download(weft)
    assert held(weft, place="file") > 8 * MIB and held(weft, place="memory") <= 65536
    assert client.read_body(answer).body == LARGE
    await_counted(weft, "response", "file")


@pytest.mark.parametrize("compress", [False, True])
def test_each_piece_reaches_the_client_at_once(buffered, compress):
    weft, server = buffered(route={"compress": compress})
    client = weft.connect()
    client.send(request("GET /", "Accept-Encoding: gzip"))
    served = server.accept()
    served.read_head()
    served.send(response(200, CHUNKED, "Content-Type: text/plain", body=None))
    answer = client.read_head()
    assert answer.get("Content-Encoding") == ("gzip" if compress else None)
    pieces, decode = client.pieces(answer), zlib.decompressobj(31).decompress if compress else bytes
    for word in (b"one", b"two" * 1000, b"three"):
        served.send(chunk(word))
        got = b""
        while len(got) < len(word):
            got += decode(next(pieces))
        assert got == word


def test_a_response_from_a_file_is_compressed(buffered):
    weft, _ = buffered(replies(response(200, "Content-Type: text/plain", body=LARGE)),
                       route={"compress": True})
    client, answer = stalled_download(weft, request("GET /", "Accept-Encoding: gzip"))
    assert zlib.decompress(client.read_body(answer).body, 31) == LARGE


@pytest.mark.threads
@pytest.mark.parametrize("options, most", [
    ({"buffer": {"response": "1MiB"}}, 1.5 * MIB),
    ({"buffer": {"response": 1, "memory": 0}}, 0),
    ({"storage": {"disk": "1MiB", "memory": 0}}, MIB),
    ({"storage": {"disk": 0, "memory": 0}}, 0),
    (limit_files_to(MIB), 1.5 * MIB),
], ids=["response", "tiny", "disk", "nothing", "full"])
def test_past_a_bound_a_response_goes_at_the_clients_pace(buffered, options, most):
    weft, _ = buffered(replies(response(body=LARGE)), **options)
    client = weft.connect()
    client.send(request())
    answer = client.read_head()
    assert settled(lambda: held(weft)) <= most
    assert weft.metrics().total("weft_upstream_attempts_total") == 0
    assert client.read_body(answer).body == LARGE
    await_counted(weft, "response", "partly")


def test_what_the_client_has_read_leaves_the_disk(buffered, tmp_path):
    weft, _ = buffered(replies(response(body=LARGE * 2)), storage={"directory": tmp_path})
    client, _ = stalled_download(weft)
    file, = open_files(weft, tmp_path)
    client.read_exactly(len(LARGE))
    eventually(lambda: os.stat(file).st_blocks * 512 < len(LARGE) + MIB)
    assert client.read_exactly(len(LARGE)) == LARGE


@pytest.mark.parametrize("options, cause", [
    ({"storage": {"disk": "32KiB"}}, "buffers.disk"),
    (limit_files_to(32768), "too large"),
    ({"env": {"TMPDIR": "/nonexistent"}}, "No such file")], ids=["bound", "full", "missing"])
def test_a_request_that_finds_no_room_gets_a_clear_error(buffered, options, cause):
    weft, server = buffered(echoes, {"memory": "1KiB"}, **options)
    answer = weft.ask(request("POST /", CHUNKED) + chunk(bytes(40_000)) + last_chunk())
    assert (answer.status, answer.proxy_error) == (507, "buffer_full")
    assert cause in answer.body.decode() and not server.connections
    eventually(lambda: "upstream app: cannot buffer a body in " in weft.log)
    await_counted(weft, "request", "partly")
    assert weft.ask(request("POST /", body="small")).body == b"small"


def test_a_request_that_could_never_fit_is_refused_before_its_body(buffered):
    weft, _ = buffered(echoes, storage={"disk": "1MiB"})
    answer = weft.ask(request("POST /", "Expect: 100-continue", f"Content-Length: {2 * MIB}"))
    assert answer.status == 507 and b"larger than buffers.disk" in answer.body
    assert weft.ask(request("POST /", body=LARGE[:MIB])).body == LARGE[:MIB]


def test_slow_readers_leave_room_for_an_upload(buffered):
    weft, _ = buffered(replies(response(body=LARGE)), storage={"disk": "4MiB"})
    weft.connect().send(request())
    eventually(lambda: "limit of buffers.disk" in weft.log)
    assert settled(lambda: held(weft, place="file")) <= 3 * MIB
    assert weft.ask(request("POST /", body=LARGE[:MIB])).status == 200


def test_bodies_go_to_files_when_all_memory_is_taken(buffered):
    weft, _ = buffered(echoes, storage={"memory": "64KiB"})
    stalled_upload(weft, bytes(65537))
    assert weft.ask(request("POST /", body="small")).body == b"small"
    weft.await_metric("weft_buffered_bodies_total", 1, direction="request", place="file")


def test_a_directory_that_does_not_exist_is_refused(tmp_path):
    (path := tmp_path / "weft.yaml").write_text(json.dumps({
        "listeners": 8080, "buffers": {"directory": "missing"},
        "upstreams": {"app": {"servers": 3000, "buffer": True}}, "routes": [{"proxy": "app"}]}))
    done = run_weft("check", path)
    assert done.returncode != 0 and "cannot make files for buffered bodies" in done.stderr


@pytest.mark.parametrize("size", [10, len(LARGE)])
@pytest.mark.parametrize("framing", [CHUNKED, f"Content-Length: {len(LARGE) + 1}"])
def test_a_cut_response_stays_cut_after_all_that_came(buffered, size, framing):
    body = chunk(LARGE[:size]) if framing == CHUNKED else LARGE[:size]
    weft, _ = buffered(replies(response(200, framing, body=None) + body, close=True))
    client, answer = stalled_download(weft)
    got = bytearray()
    with pytest.raises(EOFError):
        for piece in client.pieces(answer):
            got += piece
    assert got == LARGE[:size]
    weft.await_metric("weft_request_errors_total", 1, error="http_response_incomplete")


@pytest.mark.parametrize("field", ["Content-Type: text/event-stream; charset=utf-8",
                                   "Content-Type: application/grpc-web", "X-Accel-Buffering: No"])
def test_a_stream_passes_straight_through(buffered, field):
    weft, _ = buffered(replies(response(200, field, body=LARGE)))
    client = weft.connect()
    client.send(request())
    answer = client.read_head()
    assert settled(lambda: held(weft)) == 0
    assert client.read_body(answer).body == LARGE and answer.get("X-Accel-Buffering") is None
    assert weft.metrics().total("weft_buffered_bodies_total") == 0


def test_each_direction_can_be_off(buffered):
    weft, server = buffered(buffer={"request": "off", "response": "off"})
    client = weft.connect()
    client.send(request("POST /", body="ab")[:-1])
    served = server.accept()
    served.read_head()
    served.send(response(200, "X-Accel-Buffering: no"))
    assert client.read().get("X-Accel-Buffering") == "no"


def test_only_the_buffering_upstream_of_a_split_buffers(launch, upstream):
    server = upstream(echoes)
    weft = launch.serve({
        "upstreams": {"plain": server.address, "app": {"servers": server.address, "buffer": True}},
        "routes": [{"proxy": {"plain": 1, "app": 1}}]})
    for _ in range(40):
        assert weft.ask(request("POST /", body="hi")).body == b"hi"
    weft.await_metric("weft_upstream_attempts_total", 40)
    metrics = weft.metrics()
    assert 0 < metrics.total("weft_buffered_bodies_total", direction="request") \
        == metrics.total("weft_upstream_attempts_total", upstream="app") < 40


def test_head_and_a_websocket_pass(buffered):
    weft, server = buffered()
    client = weft.connect()
    client.send(request("HEAD /"))
    served = server.accept()
    served.read_head()
    served.send(response(200, "Content-Length: 5", body=None))
    assert client.read_head().get("Content-Length") == "5"
    upgrade = ("Connection: Upgrade", "Upgrade: websocket")
    client.send(request("GET /", *upgrade))
    served.read_head()
    served.send(response(101, *upgrade, body=None) + b"ping")
    assert client.read_head().status == 101 and client.read_exactly(4) == b"ping"
    client.send("pong")
    assert served.read_exactly(4) == b"pong"


@pytest.mark.threads
def test_an_http2_client_with_a_closed_window_holds_no_server(buffered):
    weft, server = buffered(replies(response(body=LARGE[:MIB])))
    peer = http2.client(weft.connect())
    peer.send(http2.headers(1, http2.request_fields("/", "POST"), end=False)
              + http2.data(1, b"ab", end=False))
    peer.round_trip()
    peer.send(http2.data(1, b"c"))
    weft.await_metric("weft_upstream_attempts_total", 1, result="success")
    assert server.requests[0].get("Content-Length") == "3"
    for stream in (0, 1):
        peer.send(http2.frame(http2.Kind.WINDOW_UPDATE, stream, http2.number(MIB)))
    assert peer.finish(1).body == LARGE[:MIB]


def test_an_http2_client_gets_all_that_came_before_the_reset(buffered):
    weft, _ = buffered(replies(response(200, CHUNKED, body=None) + chunk(LARGE[:MIB]), close=True))
    peer = http2.client(weft.connect())
    peer.send(http2.headers(1))
    weft.await_metric("weft_upstream_attempts_total", 1)
    for stream in (0, 1):
        peer.send(http2.frame(http2.Kind.WINDOW_UPDATE, stream, http2.number(MIB)))
    assert peer.finish(1).body == LARGE[:MIB] and not peer[1].ended


def test_an_http2_server_is_buffered_with_its_trailers(buffered):
    weft, server = buffered(more={"protocol": "h2"})
    client = weft.connect()
    client.send(request("POST /", CHUNKED) + chunk("abc") + last_chunk("X-Sum: 1"))
    served = http2.server(server.accept())
    head, trailers = served.finish(1).heads
    assert (head["content-length"], served[1].body, trailers) == ("3", b"abc", {"x-sum": "1"})
    served.send(http2.headers(1, [(":status", "200")], end=False)
                + http2.data(1, b"ok", end=False) + http2.headers(1, [("x-sum", "2")]))
    answer = client.read()
    assert (answer.body, answer.trailers) == (b"ok", [("x-sum", "2")])


def test_grpc_streams_both_ways(buffered):
    weft, server = buffered(more={"protocol": "h2"})
    grpc = ("content-type", "application/grpc")
    peer = http2.client(weft.connect())
    peer.send(http2.headers(1, http2.request_fields("/", "POST", grpc), end=False)
              + http2.data(1, b"ping", end=False))
    served = http2.server(server.accept())
    served.until(lambda: served[1].body == b"ping")
    served.send(http2.headers(1, [(":status", "200"), grpc], end=False)
                + http2.data(1, b"pong", end=False))
    peer.until(lambda: peer[1].body == b"pong")
    assert held(weft) == 0


def test_a_signed_in_connection_stays_with_its_client(buffered):
    weft, server = buffered(replies(response(body=LARGE)))
    client, answer = stalled_download(weft, request("GET /", "Authorization: NTLM hello"))
    assert weft.ask().status == 200 and len(server.connections) == 2
    client.read_body(answer)
    server.connections[1].socket.shutdown(2)
    assert client.ask().body == LARGE and len(server.connections) == 2


@pytest.mark.threads
@pytest.mark.parametrize("stall", [stalled_upload, stalled_download])
def test_a_cancel_gives_everything_back(buffered, stall):
    weft, _ = buffered(replies(response(body=LARGE)))
    stall(weft)
    entry, = json.loads(weft.ask_admin("GET /requests").body)["requests"]
    assert weft.ask_admin(f"DELETE /requests/{entry['id']}").status < 300
    weft.await_metric("weft_request_errors_total", 1, error="cancelled")
    assert held(weft) == 0


@pytest.mark.parametrize("route", [{"deadline": "500ms"}, {"timeouts": {"idle": "500ms"}}], ids=str)
@pytest.mark.parametrize("asked", [request(), request("PUT /", body=bytes(MIB))[:-1]],
                         ids=["download", "upload"])
def test_a_client_that_stalls_runs_out_of_time(buffered, route, asked):
    weft, _ = buffered(replies(response(body=LARGE)), route=route)
    weft.connect().send(asked)
    weft.await_metric("weft_request_errors_total", 1)
    assert held(weft) == 0


@pytest.mark.threads
def test_a_reload_and_a_drain_lose_nothing(buffered):
    weft, _ = buffered(replies(response(body=LARGE)))
    reader, answer = stalled_download(weft)
    writer = weft.connect()
    writer.send(request("PUT /", body=bytes(MIB))[:-1])
    weft.await_metric("weft_requests_in_flight", 2)
    for buffer in ({"memory": 0}, False):
        with editing(weft) as config:
            config["upstreams"]["app"]["buffer"] = buffer
        reload(weft)
        assert weft.ask().body == LARGE
    weft.process.send_signal(signal.SIGTERM)
    eventually(lambda: not is_listening(weft.port))
    writer.send(b"\0")
    assert writer.read().body == LARGE and reader.read_body(answer).body == LARGE
    reader.close()
    writer.close()
    assert weft.process.wait() == 0
