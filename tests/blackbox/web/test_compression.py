"""A route's `compress`."""

import ctypes
import json
import random
import signal
import socket
import zlib

import pytest

from support import http2
from support.codings import CODINGS, decode, decoded, is_complete
from support.http1 import CHUNKED, chunk, head, last_chunk, request, response
from support.upstream import echoes, replies
from support.weft import SANITIZED, run_weft

HTML = "Content-Type: text/html; charset=utf-8"
TEXT = b"".join(b"<li>row %d of a long list</li>\n" % number for number in range(40_000))
PAGE = TEXT[:20_000]
BLOCK = 128 << 10
ON = {"compress": True}


def get(coding="gzip", *fields, start="GET /"):
    return request(start, f"Accept-Encoding: {coding}", *fields)


def begin_stream(weft, server, coding, *fields):
    client = weft.connect()
    client.send(get(coding))
    far = server.accept()
    far.read_head()
    far.send(response(200, *(fields or (HTML, CHUNKED)), body=None))
    return client, far


def decode_so_far(coding, data):
    """With the libraries, since the programs hold back the output of an open stream."""
    if coding == "gzip":
        return zlib.decompressobj(31).decompress(data)
    output, size = ctypes.create_string_buffer(1 << 20), ctypes.c_size_t
    if coding == "br":
        made = size(0)
        brotli = ctypes.CDLL("libbrotlidec.so.1")
        brotli.BrotliDecoderCreateInstance.restype = ctypes.c_void_p
        brotli.BrotliDecoderDecompressStream(
            ctypes.c_void_p(brotli.BrotliDecoderCreateInstance(None, None, None)),
            *map(ctypes.byref, (size(len(data)), ctypes.c_char_p(data), size(len(output)),
                                ctypes.c_void_p(ctypes.addressof(output)), made)))
        return output.raw[:made.value]
    source = ctypes.create_string_buffer(data)
    into = (size * 3)(ctypes.addressof(output), len(output), 0)
    zstd = ctypes.CDLL("libzstd.so.1")
    zstd.ZSTD_createDStream.restype = ctypes.c_void_p
    zstd.ZSTD_decompressStream(ctypes.c_void_p(zstd.ZSTD_createDStream()), into,
                               (size * 3)(ctypes.addressof(source), len(data), 0))
    return output.raw[:into[2]]


@pytest.mark.threads
@pytest.mark.parametrize("coding", CODINGS)
def test_bodies_of_every_size_decode_to_what_was_sent(proxied, coding):
    def script(far, asked):
        far.send(response(200, HTML, body=far.read_body(asked).body))
    weft, _ = proxied(script, route=ON)
    client, noise = weft.connect(), random.Random(1).randbytes(3 * BLOCK)
    sizes = (1024, BLOCK - 1, BLOCK, BLOCK + 1, 2 * BLOCK, len(TEXT))
    bodies, sent = [*(TEXT[:size] for size in sizes), noise[:BLOCK], noise], 0
    for body in bodies:
        answer = client.ask(request("POST /", f"Accept-Encoding: {coding}", body=body))
        assert answer.get("Content-Encoding") == coding and decoded(answer) == body
        assert len(answer.body) < len(body) * (0.25 if TEXT.startswith(body) else 1.01)
        sent += len(answer.body)
    labels = {"route": "all", "coding": coding}
    weft.await_metric("weft_compressed_responses_total", len(bodies), **labels)
    weft.await_metric("weft_compression_input_bytes_total", sum(map(len, bodies)), **labels)
    weft.await_metric("weft_compression_output_bytes_total", sent, **labels)


def test_the_clients_weights_choose_and_the_route_breaks_ties(proxied):
    weft, _ = proxied(replies(response(200, HTML, body=PAGE)), route=ON)
    for accepted, coding in {
            "gzip, deflate, br, zstd": "zstd", "gzip, br": "br", "GZIP": "gzip", "*": "zstd",
            "zstd;q=0.5, gzip;q=0.9": "gzip", "*, zstd;q=0, br;q=0.0": "gzip",
            "identity, gzip": "gzip", "identity;q=0, gzip;q=0.001": "gzip",
            "gzip;q=0.5, identity": None, "gzip;q=0": None, "*;q=0": None, "deflate": None,
            "identity": None, "": None, "notgzip": None}.items():
        answer = weft.ask(get(accepted))
        assert answer.get("Content-Encoding") == coding, accepted
        assert answer.get("Vary") == "Accept-Encoding" and decoded(answer) == PAGE


def test_the_keys_set_codings_size_and_types(proxied):
    def script(far, asked):
        far.send(response(200, f"Content-Type: {asked.get('Type')}", body="x" * 10))
    weft, _ = proxied(script, route={"compress": {
        "with": ["gzip", "br"], "min_size": 10, "types": ["image/*", "application/*+json"]}})
    for kind, coding in {"image/png": "gzip", "Application/LD+JSON ; a=b": "gzip",
                         "text/html": None, "application/json": None}.items():
        assert weft.ask(get("zstd, br, gzip", f"Type: {kind}")).get("Content-Encoding") == coding


def test_the_head_describes_the_compressed_body(proxied):
    fields = (HTML, 'ETag: "v1"', "Accept-Ranges: bytes", "Vary: Cookie", "Vary: Origin",
              "Content-Digest: sha-256=:AA==:", "Content-MD5: AA==", f"Content-Length: {len(PAGE)}")

    def script(far, asked):
        far.send(response(200, *fields, body=None) + (b"" if asked.method == "HEAD" else PAGE))
    weft, _ = proxied(script, route=ON)
    client = weft.connect()
    for start in ("HEAD /", "GET /"):
        answer = client.ask(get(start=start))
        assert answer.get("Content-Encoding") == "gzip" and answer.get("ETag") == 'W/"v1"'
        assert answer.get("Vary") == "Cookie, Origin, Accept-Encoding"
        assert not any(map(answer.get, ("Accept-Ranges", "Content-Digest", "Content-MD5",
                                        "Content-Length")))
    plain = client.ask()
    assert (plain.get("ETag"), plain.get("Accept-Ranges")) == ('"v1"', "bytes")


@pytest.mark.parametrize("status, fields, body, vary", [
    (200, (HTML,), PAGE[:1023], None),
    (200, (), PAGE, None),
    (200, ("Content-Type: image/jpeg",), PAGE, None),
    (200, ("Content-Type: text/event-stream",), PAGE, None),
    (200, ("Content-Type: application/grpc+json",), PAGE, None),
    (200, (HTML, "Content-Encoding: br"), PAGE, None),
    (200, (HTML, "Cache-Control: public", "Cache-Control: max-age=1, No-Transform"), PAGE, None),
    (204, (HTML,), None, None),
    (206, (HTML, "Content-Range: bytes 0-19999/30000"), PAGE, "Accept-Encoding"),
], ids=["small", "untyped", "image", "events", "grpc", "encoded", "no-transform", "empty", "part"])
def test_what_must_not_be_compressed_passes_as_it_is(proxied, status, fields, body, vary):
    weft, _ = proxied(replies(response(status, *fields, 'ETag: "v1"', body=body)), route=ON)
    answer = weft.ask(get())
    assert (answer.body, answer.get("ETag"), answer.get("Vary")) == (body or b"", '"v1"', vary)


def test_a_304_has_vary_and_the_tag_that_the_client_holds(proxied):
    weft, _ = proxied(replies(response(304, 'ETag: "v1"', body=None)), route=ON)
    for tag in ('W/"v1"', '"v1"'):
        answer = weft.ask(get("gzip", f'If-None-Match: "old", {tag}'))
        assert (answer.status, answer.get("ETag")) == (304, tag)
        assert answer.get("Vary") == "Accept-Encoding" and not answer.get("Content-Encoding")


def test_a_compressed_copy_cannot_be_resumed_with_plain_bytes(proxied):
    weft, server = proxied(echoes, route=ON)
    for tag in ('W/"v1"', '"v1"'):
        weft.ask(get("gzip", "Range: bytes=5-", f"If-Range: {tag}"))
    assert [asked.get("Range") for asked in server.requests] == [None, "bytes=5-"]


@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize("has_length", [False, True])
def test_a_body_that_pauses_is_not_held_back(proxied, coding, has_length):
    parts = [PAGE[:5], PAGE[5:4000], PAGE[4000:]]
    weft, server = proxied(route=ON)
    client, far = begin_stream(weft, server, coding, HTML,
                               f"Content-Length: {len(PAGE) + 1}" if has_length else CHUNKED)
    pieces, sent, received = client.pieces(client.read_head()), b"", b""
    for part in parts:
        far.send(part if has_length else chunk(part))
        sent += part
        while decode_so_far(coding, received) != sent:
            received += next(pieces)
    far.send(b"!" if has_length else chunk("!") + last_chunk())
    assert decode(coding, received + b"".join(pieces)) == PAGE + b"!"


@pytest.mark.parametrize("coding", CODINGS)
def test_a_stream_may_be_empty_or_end_after_a_pause_with_trailers(proxied, coding):
    weft, server = proxied(route=ON)
    client, far = begin_stream(weft, server, coding)
    answer = client.read_head()
    pieces = client.pieces(answer)
    far.send(chunk(PAGE))
    first = next(pieces)
    far.send(last_chunk("Content-Digest: sha-256=:AA==:", "X-Rows: 7"))
    assert decode(coding, first + b"".join(pieces)) == PAGE
    assert answer.trailers == [("X-Rows", "7")]

    client.send(get(coding))
    far.read_head()
    far.send(response(200, HTML, CHUNKED, body=None) + last_chunk())
    assert decoded(client.read()) == b""


@pytest.mark.parametrize("coding", CODINGS)
def test_a_cut_body_stays_cut(proxied, coding):
    weft, server = proxied(route=ON)
    client, far = begin_stream(weft, server, coding)
    far.send(chunk(PAGE))
    pieces = client.pieces(client.read_head())
    received = next(pieces)
    far.close()
    with pytest.raises((EOFError, ConnectionResetError)):
        for piece in pieces:
            received += piece
    assert not is_complete(coding, received)


def test_http_1_0_gets_a_close_for_a_whole_body_and_a_reset_for_a_cut_one(proxied):
    def script(far, asked):
        far.send(response(200, HTML, body=PAGE)[:-1 if asked.target == "/cut" else None])
        far.close()
    weft, _ = proxied(script, route=ON)
    assert decoded(weft.ask(head("GET / HTTP/1.0", "Accept-Encoding: gzip"))) == PAGE
    with pytest.raises(ConnectionResetError):
        weft.ask(head("GET /cut HTTP/1.0", "Accept-Encoding: gzip"))


@pytest.mark.threads
def test_streams_of_one_http2_connection_do_not_mix(proxied):
    def script(far, asked):
        far.send(response(200, HTML, body=TEXT[:int(asked.target[1:])]))
    weft, _ = proxied(script, route=ON)
    peer = http2.client(weft.connect(), {http2.Setting.WINDOW: 1 << 24})
    peer.send(http2.frame(http2.Kind.WINDOW_UPDATE, 0, http2.number(1 << 24)))
    asked = {2 * n + 1: (CODINGS[n % 3], 2000 + 30_000 * n) for n in range(15)}
    for stream, (coding, size) in asked.items():
        peer.send(http2.headers(stream, http2.request_fields(f"/{size}", "GET",
                                                             ("accept-encoding", coding))))
    for stream, (coding, size) in asked.items():
        assert decode(coding, bytes(peer.finish(stream).body)) == TEXT[:size]


def test_a_deadline_ends_a_compressed_stream(proxied):
    weft, server = proxied(route={**ON, "deadline": "1s"})
    client, far = begin_stream(weft, server, "zstd")
    far.send(chunk(PAGE))
    with pytest.raises((EOFError, ConnectionResetError)):
        client.read()
    weft.await_metric("weft_request_errors_total", 1, error="deadline")


def test_a_stream_outlives_a_reload_that_turns_compression_off(proxied, tmp_path):
    weft, server = proxied(route=ON)
    client, far = begin_stream(weft, server, "br")
    answer = client.read_head()
    [path] = tmp_path.glob("*.yaml")
    path.write_text(path.read_text().replace('"compress": true', '"compress": false'))
    weft.process.send_signal(signal.SIGHUP)
    weft.await_metric("weft_config_reloads_total", 1, result="success")
    far.send(chunk(PAGE) + last_chunk())
    assert decoded(client.read_body(answer)) == PAGE


def test_past_the_limit_of_large_states_streams_get_gzip_until_clients_leave(proxied):
    def script(far, _):
        far.send(response(200, HTML, CHUNKED, body=None) + chunk(PAGE))
        far.read_until_closed()
    weft, _ = proxied(script, route=ON)

    def open_stream(accepted):
        clients.append(weft.connect())
        clients[-1].send(get(accepted))
        return clients[-1].read_head().get("Content-Encoding")

    clients = []
    assert [open_stream("zstd, br, gzip") for _ in range(130)] == ["zstd"] * 128 + ["gzip"] * 2
    assert open_stream("br") is None
    for client in clients:
        client.close()
    weft.await_metric("weft_requests_in_flight", 0)
    assert open_stream("br") == "br"


@pytest.mark.skipif(SANITIZED, reason="a sanitizer adds memory of its own")
def test_a_slow_client_holds_little_memory(launch):
    body, count = random.Random(1).randbytes(3 << 20).hex(), 20
    weft = launch.serve({"routes": [{"respond": {"body": body[:900_000]}, **ON}]})
    weft.ask(get())
    before = weft.peak_memory()
    for _ in range(count):
        client = weft.connect()
        client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.send(get() * 10)
        client.read_head()
    assert decoded(weft.ask(get())) == body[:900_000].encode()
    assert weft.peak_memory() - before < count * (600 << 10)


@pytest.mark.parametrize("setting, words", [
    ({"with": ["deflate"]}, "deflate"), ({"with": []}, "with is empty"),
    ({"types": ["html"]}, "is not a media type")])
def test_a_bad_setting_is_refused(tmp_path, setting, words):
    path = tmp_path / "weft.yaml"
    path.write_text(json.dumps({"listeners": 80,
                                "routes": [{"respond": 200, "compress": setting}]}))
    result = run_weft("check", path)
    assert result.returncode != 0 and words in result.stderr


@pytest.mark.parametrize("coding", CODINGS)
def test_a_file_is_compressed_revalidated_and_sent_plain_in_ranges(launch, tmp_path, coding):
    (tmp_path / "site").mkdir()
    weft = launch.serve({"routes": [{"files": tmp_path / "site", **ON}]})
    for name, body in {"small.html": PAGE, "large.html": TEXT}.items():
        (tmp_path / "site" / name).write_bytes(body)
        answer = weft.ask(get(coding, start=f"GET /{name}"))
        assert answer.get("Content-Encoding") == coding and decoded(answer) == body
        tag = answer.get("ETag")
        again = weft.ask(get(coding, f"If-None-Match: {tag}", start=f"GET /{name}"))
        assert (again.status, again.get("ETag"), again.get("Vary")) == (304, tag, "Accept-Encoding")
        assert weft.ask(get(coding, "Range: bytes=5-", start=f"GET /{name}")).body == body[5:]


def test_false_undoes_the_defaults(launch):
    answer = {"respond": {"body": PAGE.decode()}}
    weft = launch.serve({"defaults": {**ON, "cors": True}, "routes": [
        {"match": {"prefix": "/off"}, "compress": False, "cors": False, **answer}, answer]})
    names = ("Content-Encoding", "Access-Control-Allow-Origin")
    assert list(map(weft.ask(get()).get, names)) == ["gzip", "*"]
    assert list(map(weft.ask(get(start="GET /off")).get, names)) == [None, None]


@pytest.mark.parametrize("coding", CODINGS)
def test_a_buffered_body_that_is_cut_stays_cut(proxied, coding):
    weft, server = proxied(route=ON, upstream={"buffer": {"memory": "4KiB"}})
    client, far = begin_stream(weft, server, coding)
    far.send(chunk(TEXT))
    pieces = client.pieces(client.read_head())
    received = next(pieces)
    far.close()
    with pytest.raises((EOFError, ConnectionResetError)):
        for piece in pieces:
            received += piece
    assert not is_complete(coding, received)
