"""The faults of test_faults.py, and a failing disk, in files, compression, buffering, FastCGI, TCP
listeners and HTTP/3.

With WEFT_FAULT_SEEDS set, a fault strikes at far more of its chances, and HTTP/3 is included.
"""

import contextlib
import itertools
import time

import pytest

from support import http3, php
from support.certificates import secured
from support.fault_traffic import Client, Scenario, content, in_pieces
from support.faults import FIRST_SEED, IS_THOROUGH, POLICIES, Bench, Case
from support.http1 import Connection
from support.lifecycle import editing
from support.upstream import Upstream

MOST_TURNS = 60 if IS_THOROUGH else 4
LISTENERS = {"tcp": 2, "tcp-by-name": 3, "tcp-tls": 4}


def accepting(coding, **settings):
    return Scenario(upstream="compressed", fields=(f"Accept-Encoding: {coding}",), **settings)


# For each feature, a metric that shows that it was used, and its scenarios.
FEATURES = {
    "files": ("weft_file_responses_total", {
        "small-file": Scenario(upstream="files"),
        "sent-file": Scenario(upstream="files", size=300_000),
        "copied-file": Scenario(upstream="files", tls=True, size=300_000),
        "h2-file": Scenario("h2", upstream="files", size=100_000)}),
    "compression": ("weft_compressed_responses_total", {
        "gzip-whole": accepting("gzip", size=20_000),
        "gzip-stream": accepting("gzip", framing="chunked", size=200_000),
        "zstd-stream": accepting("zstd", framing="close", size=200_000),
        "br-stream": accepting("br", size=200_000)}),
    "buffering": ("weft_buffered_bodies_total", {
        "in-memory": Scenario(upstream="buffered", upload=2000, framing="chunked"),
        "in-files": Scenario(upstream="buffered", upload=150_000, chunked_upload=True,
                             size=600_000, framing="close"),
        "retried": Scenario(upstream="buffered", policy="retry", upload=100_000),
        "hedged": Scenario("h2", upstream="buffered", policy="hedge", upload=40_000,
                           size=100_000)}),
    "fastcgi": ("weft_requests_total", {
        "script": Scenario(upstream="fastcgi"),
        "script-upload": Scenario(upstream="fastcgi", upload=100_000, chunked_upload=True,
                                  framing="close", size=150_000),
        "script-h2": Scenario("h2", upstream="fastcgi", framing="close", upload=2000)}),
    "tcp": ("weft_tcp_connections_total", {
        "relayed": Scenario(upstream="tcp", upload=2000),
        "relayed-bulk": Scenario(upstream="tcp", upload=300_000, size=500_000, framing="close"),
        "by-name": Scenario(upstream="tcp-by-name", size=40_000),
        "tls-ended": Scenario(upstream="tcp-tls", tls=True, size=40_000, framing="close")}),
    "http3": ("weft_quic_connections_total", {
        "h3": Scenario("h3"),
        "h3-bodies": Scenario("h3", upload=20_000, size=50_000, framing="chunked")}),
}
each_feature = pytest.mark.parametrize("feature", [
    pytest.param(name, marks=[http3.needs_http3] * (name == "http3")) for name in FEATURES
    if name != "http3" or IS_THOROUGH])


class Scripts(Upstream):
    """A FastCGI server, which notes what comes wrong in `mistakes`."""

    def __init__(self, mistakes):
        self._mistakes = mistakes
        super().__init__(self._run_script)

    def _serve(self, sock, script):
        self._spawn(lambda: script(self._adopt(sock)))

    def _run_script(self, connection: Connection):
        with connection:
            asked = php.read_request(connection)
            _, _, _, framing, size, upload, token = asked.variables["REQUEST_URI"].split("/")
            # A script can tell a body that was cut by its length.
            if len(asked.body) < int(asked.variables.get("CONTENT_LENGTH") or 0):
                return
            if asked.body != content(f"upload {token}", int(upload)):
                self._mistakes.append(f"{token} came with a wrong body")
            length = f"Content-Length: {size}\n" * (framing == "length")
            head = f"Token: {token}\n{length}\n".encode()
            for piece in head, *in_pieces(content(token, int(size))):
                connection.send(php.record(php.STDOUT, piece))
            connection.send(php.record(php.STDOUT) + php.end_request())


class FileClient(Client):
    """Writes each file before it asks for it."""

    def __init__(self, port, tls, root):
        super().__init__(port, tls)
        self._root = root

    def _draw(self, scenario):
        token = super()._draw(scenario)[0]
        (self._root / token).write_bytes(content(token, scenario.size))
        return token, f"/files/{token}?token={token}", b""


class Quic(http3.Client):
    """A CONNECTION_CLOSE can be lost. A PING then brings a stateless reset, which aioquic does not
    recognise by itself."""

    was_reset = False

    def __init__(self, port):
        super().__init__(port, waits=False)
        receive, self._pinged_at = self.quic.receive_datagram, time.monotonic()

        def watch(data, *rest):
            self.was_reset |= data[-16:] == self.quic._peer_cid.stateless_reset_token
            receive(data, *rest)
        self.quic.receive_datagram = watch

    @property
    def has_ended(self):
        return bool(self.closed or self.was_reset)

    def start(self, fields, end):
        """aioquic takes a STOP_SENDING that comes twice for a mistake of its own."""
        answer = super().start(fields, end)
        sender = self.quic._streams[answer.stream].sender
        reset = sender.reset
        sender.reset = lambda error_code: sender._reset_error_code is None and reset(error_code)
        return answer

    def step(self):
        if self.handshake and time.monotonic() > self._pinged_at + 0.1:
            self._pinged_at = time.monotonic()
            self.quic.send_ping(0)
        super().step()


class Http3Client(Client):
    """It shakes hands before the fault is armed. A server that forgets a handshake cannot say so,
    and its client waits for a timeout."""

    def __init__(self, port):
        super().__init__(port, None)
        self._quic = None
        assert not self.ask(Scenario())

    def close(self):
        if self._quic:
            self._quic.close()
        self._quic = None

    def ask(self, scenario):
        token, target, upload = self._draw(scenario)
        quic = self._quic = self._quic or Quic(self._port)
        quic.wait(lambda: quic.handshake, "the handshake")
        answer = quic.start(http3.request_fields(target, "PUT" if upload else "GET"), not upload)
        if upload:
            quic.send(answer, upload)
        quic.wait(lambda: answer.ended or answer.reset is not None or quic.has_ended, "an answer")
        if quic.has_ended:
            self.close()
            return [f"closed: {quic.closed}"]
        if not answer.ended:
            return [f"stream reset with {answer.reset}"]
        failure = self._judge(answer.status, answer.headers.get("token"), token,
                              bytes(answer.body), scenario.size)
        return [failure] if failure else []


class SiteBench(Bench):
    scenarios = {name: each for _, some in FEATURES.values() for name, each in some.items()}

    def __init__(self, root, *rest):
        self._root = root
        root.mkdir()
        super().__init__(*rest)

    def _set_up(self, launch, upstream, authority, cleanups):
        upstreams = super()._set_up(launch, upstream, authority, cleanups)["upstreams"]
        scripts = cleanups.enter_context(contextlib.closing(Scripts(self._server.mistakes)))
        app, tls = upstreams["h1"], secured(authority.localhost)
        upstreams |= {"buffered": {**app, "buffer": {"memory": "16KiB"}},
                      "fastcgi": {**app, "servers": scripts.address, "protocol": "fastcgi"}}
        return {
            "listeners": [{}, {**tls, "http3": http3.has_http3()}, {"tcp": "h1"},
                          {"tcp": {"by_name": {"a.test": "h2"}, "default": "h1"}},
                          {**tls, "tcp": "h1"}],
            "upstreams": upstreams,
            "routes": [
                {"match": {"prefix": "/files"}, "strip_prefix": True, "files": self._root,
                 "headers": {"response": {"set": {"Token": "${query.token}"}}}},
                {"match": {"prefix": "/compressed"}, "proxy": "h1", "compress": True},
                *({"match": {"prefix": f"/{name}/{policy}"}, "proxy": name, **settings}
                  for name in upstreams for policy, settings in POLICIES.items())]}

    def _client(self, scenario):
        tls = self._tls if scenario.tls else None
        port = self.weft.ports[LISTENERS.get(scenario.upstream, scenario.tls)]
        if scenario.client == "h3":
            return Http3Client(self.weft.ports[1])
        if scenario.upstream == "files":
            return FileClient(port, tls, self._root)
        return Client(port, tls)

    def reload(self):
        """Replaces the upstreams, the routes and the bounds of buffering."""
        with editing(self.weft) as config:
            for settings in config["upstreams"].values():
                settings["concurrency"] += 1
            config["buffers"] = {"disk": (1 << 30) + self.cases}
        self._reload()


@pytest.fixture
def bench(feature, tmp_path, launch, upstream, authority):
    with contextlib.ExitStack() as cleanups:
        bench = SiteBench(tmp_path / "files", launch, upstream, authority, cleanups)
        yield bench
        print(f"{bench.cases} cases:", counts := bench.tell("disarm"))
    metrics = bench.weft.metrics()
    assert counts["strikes"] and metrics.total(FEATURES[feature][0])
    for gauge in ("requests_in_flight", "upstream_concurrency", "buffered_bytes",
                  "file_cache_bytes", "tcp_connections_open"):
        assert metrics.total(f"weft_{gauge}") == 0, gauge


@each_feature
@pytest.mark.parametrize("faults", [
    ("cancel", "shortage", "disk"),
    pytest.param(("deadline", "shutdown", "reset"), marks=pytest.mark.threads)], ids="-".join)
def test_a_fault_leaves_a_whole_response_or_a_visible_failure(bench, feature, faults):
    for scenario, fault in itertools.product(FEATURES[feature][1], faults):
        bench.strike(scenario, fault, MOST_TURNS * (4 if fault == "shortage" else 1))


@each_feature
def test_a_request_outlives_a_reload_at_its_waits(bench, feature):
    for scenario in FEATURES[feature][1]:
        for turn in range(MOST_TURNS):
            if not bench.change_during(Case(scenario, 8 * FIRST_SEED, "hold", turn), bench.reload):
                break
