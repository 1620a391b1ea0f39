"""`weft load` with several ops on a connection: HTTP/2 streams, and pipelined requests."""

import itertools
import signal
import ssl
import subprocess

import h2.config
import h2.connection
import h2.events
import pytest
from h2.errors import ErrorCodes
from h2.settings import SettingCodes, Settings

from support.http1 import response
from support.ports import free_port, is_listening
from support.tools import find_tool
from support.upstream import echoes, replies, stalls
from support.waiting import PATIENCE, eventually
from support.weft import run_weft
from test_load import finish, load, running, warnings

MODES = ["--h2 --streams", "--pipeline"]

NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid;
events {{}}
http {{
    access_log off; keepalive_requests 5;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    server {{ listen 127.0.0.1:{port} {protocol}; location / {{ return 200 ok; }} }}
}}
"""


class H2Peer:
    """The server's end of the next connection, which the test plays step by step."""

    def __init__(self, server, streams=100):
        self.socket = server.accept().socket
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        self.h2.local_settings = Settings(False, {SettingCodes.MAX_CONCURRENT_STREAMS: streams})
        self.h2.initiate_connection()
        self.events = []

    def flush(self):
        self.socket.sendall(self.h2.data_to_send())

    def next(self, kind=h2.events.RequestReceived):
        """The stream of the next event of that kind."""
        while not (found := [event for event in self.events if isinstance(event, kind)]):
            self.flush()
            data = self.socket.recv(1 << 16)
            assert data, "weft closed the connection"
            self.events += self.h2.receive_data(data)
        self.events.remove(found[0])
        return found[0].stream_id

    def answer(self, stream):
        self.h2.send_headers(stream, [(":status", "200")], end_stream=True)
        self.flush()

    def reset(self, stream, code):
        self.h2.reset_stream(stream, code)
        self.flush()


@pytest.fixture
def nginx(tmp_path, mode):
    port = free_port()
    protocol = "http2" if "h2" in mode else ""
    (tmp_path / "nginx.conf").write_text(NGINX_CONFIG.format(port=port, protocol=protocol))
    process = subprocess.Popen([find_tool("nginx"), "-e", "stderr", "-p", tmp_path,
                                "-c", "nginx.conf"])
    try:
        eventually(lambda: is_listening(port), "nginx to listen")
        yield f"http://127.0.0.1:{port}/"
    finally:
        process.terminate()
        process.wait(PATIENCE)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("flags, ops", [("", 2001), ("", 3), ("-R 5k", 500)])
def test_ops_and_connections_are_exact(launch, mode, flags, ops):
    result = load(launch.command("origin").url, f"{mode} 8 -c 3 -t 2 -n {ops} {flags}")
    assert (result["ops"]["ok"], result["connections"]["opened"]) == (ops, 3)
    assert result["settings"][mode.split("--")[-1]] == 8


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("size", [16 << 10, 4 << 20])
def test_bodies_are_echoed_without_deadlock(launch, tmp_path, mode, scheme, size):
    listener = {"tls": {"self_signed": True}} if scheme == "https" else {}
    weft = launch.proxy(launch.command("origin").url, listener=listener)
    (tmp_path / "body").write_bytes(bytes(size))
    result = load(f"{scheme}://127.0.0.1:{weft.port}/echo", f"{mode} 8 -c 1 -n 12 -k",
                  "--body-file", tmp_path / "body")
    assert (result["ops"]["ok"], result["bytes"]["body_received"]) == (12, 12 * size)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("method", ["GET", "POST"])
def test_no_op_is_lost_while_nginx_retires_connections(nginx, mode, method):
    result = load(nginx, f"{mode} 40 -c 2 -n 400 -X {method}")
    assert result["ops"]["ok"] == 400
    assert result["connections"]["opened"] >= 400 / 5


def test_a_rate_takes_streams_before_connections(upstream):
    server = upstream()
    with running(server.url, "--h2 -R 1k -n 30 -t 1") as process:
        peer = H2Peer(server)
        for stream in [peer.next() for _ in range(30)]:
            peer.answer(stream)
        result = finish(process)
    assert (result["ops"]["ok"], result["connections"]["opened"]) == (30, 1)


def test_a_low_stream_limit_adds_a_warning_and_no_connection(upstream):
    server = upstream()
    with running(server.url, "--h2 -c 1 --streams 8 -n 20") as process:
        peer = H2Peer(server, streams=2)
        for _ in range(10):
            for stream in (peer.next(), peer.next()):
                peer.answer(stream)
        result = finish(process)
    assert (result["ops"]["ok"], result["connections"]["opened"]) == (20, 1)
    assert warnings(result) == ["streams_limited"]
    assert "18 of the ops waited" in result["warnings"][0]["text"]


def test_a_rate_opens_more_connections_when_streams_run_out(upstream):
    server = upstream()
    with running(server.url, "--h2 -R 100k -n 6 -t 1") as process:
        taken = []
        for _ in range(3):
            peer = H2Peer(server, streams=2)
            taken += [(peer, peer.next()), (peer, peer.next())]
        for peer, stream in taken:
            peer.answer(stream)
        result = finish(process)
    assert (result["ops"]["ok"], result["connections"]["opened"]) == (6, 3)


def test_a_refused_stream_is_resent_and_a_reset_one_fails(upstream):
    server = upstream()
    with running(server.url, "--h2 -c 1 -n 2 -X POST") as process:
        peer = H2Peer(server)
        peer.reset(peer.next(), ErrorCodes.REFUSED_STREAM)
        peer.answer(peer.next())
        peer.reset(peer.next(), ErrorCodes.INTERNAL_ERROR)
        result = finish(process)
    assert (result["ops"]["ok"], result["errors"]) == (1, {"stream_reset": 1})


def test_resending_a_refused_stream_has_a_bound(upstream):
    server = upstream()
    with running(server.url, "--h2 -n 1") as process:
        peer = H2Peer(server)
        for _ in range(11):
            peer.reset(peer.next(), ErrorCodes.REFUSED_STREAM)
        assert finish(process, status=1)["errors"] == {"request_refused": 1}


def test_a_timeout_resets_only_its_stream(upstream):
    server = upstream()
    with running(server.url, "--h2 -c 1 -n 2 --timeout 1s") as process:
        peer = H2Peer(server)
        assert peer.next() == peer.next(h2.events.StreamReset)
        peer.answer(peer.next())
        result = finish(process)
    assert (result["ops"]["ok"], result["errors"]) == (1, {"timeout": 1})


def test_a_server_without_http2_is_named_as_the_cause(upstream, tmp_path):
    subprocess.run([find_tool("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj",
                    "/CN=a", "-keyout", "key", "-out", "crt"], cwd=tmp_path, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "crt", tmp_path / "key")
    for tls in (None, context):
        server = upstream(replies(response(400), close=True), tls=tls)
        result = load(server.url, "--h2 --streams 2 -c 1 -n 3 -k", status=1,
                      says="does not speak HTTP/2")
        assert result["errors"] == {"protocol": 3}


@pytest.mark.parametrize("method, ok", [("GET", 4), ("POST", 1)])
def test_only_idempotent_requests_are_resent_after_a_silent_close(upstream, method, ok):
    server = upstream()
    with running(server.url, f"--pipeline 4 -c 1 -n 4 -X {method}") as process:
        with server.accept() as first:
            for _ in range(4):
                first.read()
            first.send(response())
        if ok > 1:
            second = server.accept()
            for _ in range(3):
                second.read()
            second.send(response() * 3)
        result = finish(process)
    assert (result["ops"]["ok"], result["errors"].get("connection_reset", 0)) == (ok, 4 - ok)


@pytest.mark.parametrize("method, errors", [("GET", {}), ("POST", {"connection_reset": 1})])
def test_an_op_behind_one_that_times_out_gets_no_answer_of_that_one(upstream, method, errors):
    turns = itertools.count()
    server = upstream(lambda *call: (echoes if next(turns) else stalls)(*call))
    result = load(server.url, f"--pipeline 2 -c 1 -n 2 -R 1.25 --timeout 1.6s -X {method}",
                  status=len(errors))
    assert result["errors"] == {"timeout": 1, **errors}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("flags", ["-c 1 -d 1m", "-R 1k -n 4"])
def test_an_interrupt_cuts_off_every_op_in_flight(upstream, mode, flags):
    server = upstream()
    with running(server.url, f"{mode} 4 {flags} -t 1 --grace 10ms") as process:
        read = H2Peer(server).next if "h2" in mode else server.accept().read
        for _ in range(4):
            read()
        process.send_signal(signal.SIGINT)
        result = finish(process, status=130)
    assert (result["ops"]["cut_off"], result["ops"]["failed"]) == (4, 0)


@pytest.mark.parametrize("flags, says", [
    ("--streams 2", "needs --h2"),
    ("--h2 --pipeline 2", "is for HTTP/1.1"),
    ("--h2 --streams 2 --no-keepalive", "--no-keepalive"),
    ("--pipeline 2 --no-keepalive", "--no-keepalive"),
    ("--pipeline 2 -H Connection:close", "--pipeline"),
    ("--h2 -H Transfer-Encoding:chunked", "HTTP/2"),
    ("--pipeline 10k -c 101", "at most 1M"),
])
def test_flags_that_clash_are_usage_errors(upstream, flags, says):
    done = run_weft("load", upstream().url, *flags.split())
    assert (done.returncode, says in done.stderr) == (2, True)
