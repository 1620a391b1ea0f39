"""`weft load --h3`."""

import json

import pytest

from support.certificates import secured
from support.datagram_relay import DatagramRelay, loopback_socket
from support.http3 import has_http3, needs_http3
from support.ports import free_port
from support.weft import run_weft
from support.workloads import run_workload


@pytest.fixture
def origin(launch, authority):
    return launch.serve({"listeners": [{**secured(authority.localhost), "http3": True}],
                         "routes": [{"name": "all", "origin": True}]})


@pytest.fixture
def silent_port():
    with loopback_socket() as silent:
        yield silent.getsockname()[1]


def load(port, path, *flags):
    done = run_weft("load", "--h3", "-t1", "--json=-", *flags, f"https://127.0.0.1:{port}{path}")
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


@pytest.mark.skipif(has_http3(), reason="this build has HTTP/3")
def test_a_build_without_http3_says_so(silent_port, tmp_path):
    done = run_weft("load", "--h3", f"https://127.0.0.1:{silent_port}/")
    assert done.returncode == 2 and "built without HTTP/3" in done.stderr
    (file := tmp_path / "weft.yaml").write_text(
        "listeners: [{address: ':8443', http3: true, tls: {self_signed: true}}]\n"
        "routes: [{origin: true}]\n")
    done = run_weft("check", file)
    assert done.returncode == 2 and "http3 is not in this build" in done.stderr


@needs_http3
@pytest.mark.parametrize("flags, words", [
    ("http://127.0.0.1:{}/", "give https://"),
    ("--h2 https://127.0.0.1:{}/", "not both"),
    ("--pipeline 2 https://127.0.0.1:{}/", "give --streams")])
def test_mistakes_are_named(silent_port, flags, words):
    done = run_weft("load", "--h3", *flags.format(silent_port).split())
    assert done.returncode == 2 and words in done.stderr


@needs_http3
@pytest.mark.parametrize("flags, connections", [
    ("-c2 --streams 50", 2), ("-c1 --streams 200", 1), ("-R 20000", None)])
def test_both_sides_count_the_same(origin, authority, flags, connections):
    result = load(origin.port, "/?size=100", "--cacert", authority.cert, "-n1000", *flags.split())
    assert (result["ops"]["ok"], result["ops"]["failed"]) == (1000, 0)
    assert result["settings"]["protocol"] == "HTTP/3"
    assert connections in (None, result["connections"]["opened"])
    origin.await_metric("weft_requests_total", 1000, route="all")


@needs_http3
def test_each_op_can_have_a_connection_of_its_own(origin):
    result = load(origin.port, "/", "-k", "-n10", "-c2", "--no-keepalive")
    assert (result["ops"]["ok"], result["connections"]["opened"]) == (10, 10)


@needs_http3
def test_no_op_is_lost_when_the_server_closes_idle_connections(launch, authority):
    origin = launch.serve({
        "listeners": [{**secured(authority.localhost), "http3": True,
                       "timeouts": {"keepalive": "50ms"}}],
        "routes": [{"origin": True}]})
    result = load(origin.port, "/", "-k", "-n5", "-c1", "-R5")
    assert (result["ops"]["ok"], result["ops"]["failed"]) == (5, 0)
    assert result["connections"]["opened"] > 1


@needs_http3
def test_an_answer_that_overtakes_its_upload_is_read(launch, authority, tmp_path):
    origin = launch.serve({"listeners": [{**secured(authority.localhost), "http3": True}],
                           "routes": [{"origin": True, "max_body": 10}]})
    (tmp_path / "body").write_bytes(bytes(2 << 20))
    result = load(origin.port, "/echo", "-k", "-n20", "-c1", "--body-file", tmp_path / "body")
    assert (result["errors"]["status_413"], result["connections"]["opened"]) == (20, 1)


@needs_http3
def test_the_origin_command_serves_it(launch):
    origin = launch.command("origin", "--self-signed", "--http3")
    assert load(origin.port, "/?size=3MiB", "-k", "-n4", "-c1")["ops"]["ok"] == 4


@needs_http3
def test_a_workload_uploads_and_verifies_over_a_bad_network(origin, tmp_path):
    (tmp_path / "body").write_text("x" * 300000 + "the end")
    with DatagramRelay(origin.port, loss=0.03, delay=0.001, jitter=0.002) as relay:
        result = run_workload(tmp_path, f"""
            target: https://127.0.0.1:{relay.port}
            protocol: h3
            streams: 3
            tls: {{verify: false}}
            ops:
              echo: {{method: POST, path: /echo, body_file: body, verify: {{body: the end}}}}
            """, "-t1", "-c1", "-n6")
        assert relay.dropped > 0
    assert (result["ops"]["ok"], result["ops"]["failed"]) == (6, 0)


@needs_http3
@pytest.mark.parametrize("path, flags, error", [
    ("/", "", "tls"),
    ("/?fault=hang", "-k --timeout 500ms", "timeout"),
    ("/?fault=truncate&size=1MiB", "-k", "stream_reset")])
def test_failures_have_their_classes(origin, path, flags, error):
    result = load(origin.port, path, "-n2", "-c1", *flags.split())
    assert {name: count for name, count in result["errors"].items() if count} == {error: 2}
    origin.await_metric("weft_requests_in_flight", 0)


@needs_http3
def test_a_server_without_http3_is_told_from_a_silent_one(silent_port):
    assert load(free_port(), "/", "-n1")["errors"]["connection_refused"] == 1
    done = run_weft("load", "--h3", "-n1", "--timeout=100ms", f"https://127.0.0.1:{silent_port}/")
    assert "UDP may be blocked" in done.stdout + done.stderr
