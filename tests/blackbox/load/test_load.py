"""`weft load` against servers whose behaviour is known, so that the right result is known too."""

import contextlib
import json
import resource
import signal
import ssl
import subprocess
import threading
import time
from pathlib import Path

import pytest

from support.http1 import CHUNKED, head, response
from support.ports import free_port
from support.upstream import echoes, replies, stalls
from support.waiting import PATIENCE, eventually
from support.weft import WEFT, assert_no_trouble, run_weft

SAMPLE = Path(__file__).with_name("load_result_format_1.json")


def parse(output):
    """The result, once it is seen to account for every op."""
    result = json.loads(output)
    ops = dict(result["ops"])
    assert ops.pop("total") == sum(ops.values()) == result["latency_ms"]["response"]["count"]
    assert result["attempts"]["failed"] == sum(result["errors"].values())
    return result


def load(url, flags, *words, status=0, says="", **options):
    done = run_weft("load", "--json", "-", url, *flags.split(), *words, **options)
    assert done.returncode == status, done.stderr
    assert says in " ".join(done.stderr.split())
    return parse(done.stdout)


@contextlib.contextmanager
def running(url, flags, stderr=subprocess.PIPE, **options):
    with subprocess.Popen([WEFT, "load", "--json", "-", url, *flags.split()], text=True,
                          stdout=subprocess.PIPE, stderr=stderr, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process, status=0):
    output, log = process.communicate(timeout=PATIENCE)
    assert_no_trouble(log or "")
    assert process.returncode == status, log
    return parse(output)


def warnings(result):
    return [warning["code"] for warning in result["warnings"]]


def after(wait):
    def script(connection, request):
        wait()
        replies()(connection, request)
    return script


@pytest.mark.parametrize("workers, connections", [(1, 3), (2, 3), (4, 1), (3, 7)])
def test_ops_and_connections_are_exact(upstream, workers, connections):
    server = upstream(replies())
    result = load(server.url, f"-n 101 -c {connections} -t {workers}")
    assert len(server.requests) == result["ops"]["ok"] == result["status"]["200"] == 101
    assert len(server.connections) == result["connections"]["opened"] == connections
    assert result["bytes"]["body_received"] == 202 and result["latency_ms"]["wait"]["max"] == 0


def test_a_rate_uses_all_the_connections_asked_for(upstream):
    server = upstream(replies())
    assert load(server.url, "-R 200 -d 200ms -c 7 -t 1")["ops"]["ok"] == 40
    assert len(server.connections) == 7


def test_a_rate_opens_as_many_connections_as_it_needs(upstream):
    everyone = threading.Barrier(40, timeout=PATIENCE)
    assert load(upstream(after(everyone.wait)).url, "-R 400 -n 40 -t 2")["ops"]["ok"] == 40


def test_a_stall_counts_against_the_ops_that_came_due_during_it(upstream):
    server = upstream(after(lambda: time.sleep(0.6 if len(server.requests) == 1 else 0)))
    result = load(server.url, "-R 100 -d 300ms -c 1")
    latency = result["latency_ms"]
    assert result["ops"]["ok"] == 30 and "rate_missed" in warnings(result)
    assert latency["service"]["p50"] < 300 <= latency["response"]["min"]
    assert result["rate"]["ok"] <= 50


def test_a_stuck_connection_holds_up_no_other_op(upstream):
    def script(connection, request):
        (stalls if request is server.requests[0] else replies())(connection, request)
    server = upstream(script)
    ops = load(server.url, "-R 100 -d 200ms -c 2 -t 2 --grace 1s")["ops"]
    assert (ops["ok"], ops["cut_off"]) == (19, 1)


def test_unsent_ops_count_at_their_age_even_in_hundreds_of_millions(upstream):
    result = load(upstream(stalls).url, "-R 1G -d 500ms -c 2 -t 1 --grace 0", status=1)
    assert (result["ops"]["cut_off"], result["ops"]["unsent"]) == (2, 499_999_998)
    assert result["latency_ms"]["response"]["p50"] >= 250
    assert warnings(result) == ["rate_missed", "too_few_connections", "cut_off"]


def test_a_seed_repeats_poisson_arrivals(upstream):
    url, flags = upstream(replies()).url, "-R 1k -d 100ms -c 4 --arrivals poisson"
    first = load(url, flags)
    assert load(url, flags, "-t1", "--seed", first["settings"]["seed"])["ops"] == first["ops"]


def test_a_warm_up_is_sent_and_not_recorded(upstream):
    server = upstream(replies())
    assert load(server.url, "-R 50 --warmup 500ms -n 5")["ops"]["total"] == 5
    assert 5 < len(server.requests) <= 30


def test_the_timeout_covers_the_handshake(upstream):
    silent = upstream()
    result = load(f"https://{silent.address}", "-k -n 2 --timeout 50ms", status=1)
    assert result["errors"] == {"timeout": 2} and result["latency_ms"]["service"]["min"] >= 50


def test_the_deadline_runs_from_when_an_op_is_due(upstream):
    server = upstream(after(lambda: time.sleep(0.2)))
    load(server.url, "-R 1k -n 2 -c 1 --deadline 10s")
    first, second = (int(request.get("X-Timeout-Ms")) for request in server.requests)
    assert 0 < second <= first - 198 and first <= 10_000


def test_an_op_whose_deadline_passes_in_the_queue_is_not_sent(upstream):
    ops = load(upstream(stalls).url, "-R 1M -n 5 -c 1 --deadline 500ms", status=1)["ops"]
    assert (ops["failed"], ops["unsent"]) == (1, 4)


@pytest.mark.parametrize("answer, error", [
    (response(503), "status_503"),
    (b"", "connection_reset"),
    (response(body="whole")[:-1], "connection_reset"),
    (b"SSH-2.0\r\n\r\n", "protocol"),
])
def test_failures_are_classed_and_are_not_throughput(upstream, answer, error):
    result = load(upstream(replies(answer, close=True)).url, "-n 4 -c 1", status=1, says=error)
    assert result["errors"] == {error: 4} and result["rate"]["ok"] == 0


def test_a_timed_run_does_not_flood_a_port_that_refuses():
    result = load(f"127.0.0.1:{free_port()}", "-d 300ms -c 2", status=1, says="server running")
    assert 0 < result["errors"]["connection_refused"] < 30


def test_running_out_of_descriptors_is_not_blamed_on_the_server(upstream):
    result = load(upstream(replies()).url, "-n 100 -c 60 -t 1", says="ulimit -n",
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40)))
    assert list(result["errors"]) == warnings(result) == ["out_of_descriptors"]


def test_a_name_that_does_not_resolve_ends_the_run_at_once():
    ask_no_name_server = {"RES_OPTIONS": "attempts:0"}
    result = load("http://weft.invalid/", "-d 1h", status=1, says="--resolve",
                  env=ask_no_name_server)
    assert result["errors"] == {"dns": 1}


@pytest.mark.parametrize("method, ok, seen", [("GET", 2, 3), ("POST", 1, 2)])
def test_only_a_safe_request_is_resent_when_a_reused_connection_dies(upstream, method, ok, seen):
    def script(connection, _):
        connection.close() if len(server.requests) == 2 else connection.send(response())
    server = upstream(script)
    assert load(server.url, f"-n 2 -c 1 -X {method}")["ops"]["ok"] == ok
    assert len(server.requests) == seen


def test_interim_responses_are_passed_over(upstream):
    server = upstream(replies(head("HTTP/1.1 103 Early Hints") + response(204, body=None)))
    assert load(server.url, "-n 3 -c 1")["status"] == {"204": 3}


@pytest.mark.parametrize("framing", ["Content-Length: 2", CHUNKED])
def test_the_request_is_as_the_flags_say(upstream, framing):
    server = upstream(echoes)
    load(f"http://app.test:{server.port}/a?b", "-n 2 -c 1 --body hi --no-keepalive",
         "--resolve", f"app.test:{server.port}:127.0.0.1",
         "-H", "Host: other.test", "-H", "X-Empty:", "-H", framing)
    request = server.requests[1]
    assert (request.line, request.body) == ("POST /a?b HTTP/1.1", b"hi")
    assert request.fields == [("Host", "other.test"), ("X-Empty", ""), tuple(framing.split(": ")),
                              ("Connection", "close")]
    assert len(server.connections) == 2


def test_a_large_body_is_sent_while_its_echo_is_read(launch, tmp_path):
    (body := tmp_path / "body").write_bytes(bytes(32 << 20))
    result = load(launch.command("origin").url + "/echo", "-n 2 -c 1 --body-file", body)
    assert result["bytes"]["body_received"] == 64 << 20


def test_certificates_are_verified_unless_told_otherwise(upstream, authority):
    url = upstream(replies(), tls=authority.localhost.server_context()).url
    assert load(url, "-n 2", status=1, says="--cacert")["errors"] == {"tls": 2}
    assert load(url, "-n 2 -k")["ops"]["ok"] == 2
    assert load(url, "-n 2 --cacert", authority.cert)["ops"]["ok"] == 2


def test_a_client_certificate_is_shown(upstream, authority):
    context, own = authority.localhost.server_context(), authority.issue("load.test")
    context.load_verify_locations(authority.cert)
    context.verify_mode = ssl.CERT_REQUIRED
    url = upstream(replies(), tls=context).url
    assert load(url, "-n 1 -k", status=1)["ops"]["failed"] == 1
    assert load(url, "-n 1 -k --cert", own.cert, "--key", own.key)["ops"]["ok"] == 1


@pytest.mark.parametrize("flags", ["-c 1", "-R 0.01"])
def test_an_interrupt_drains_and_keeps_the_result(upstream, flags):
    server = upstream()
    with running(server.url, f"-d 1h {flags}") as process:
        (connection := server.accept()).read_head()
        process.send_signal(signal.SIGINT)
        connection.send(response())
        result = finish(process, status=130)
    assert result["outcome"] == "interrupted" and result["ops"]["ok"] == 1


def test_a_second_signal_cuts_off_what_is_in_flight(upstream):
    server = upstream(stalls)
    with running(server.url, "-d 1h -c 3") as process:
        eventually(lambda: len(server.requests) == 3)
        process.send_signal(signal.SIGINT)
        process.send_signal(signal.SIGTERM)
        result = finish(process, status=130)
    assert result["ops"]["cut_off"] == 3 and result["latency_ms"]["response"]["max"] < 2000


def test_the_result_replaces_a_file_through_its_link(upstream, tmp_path):
    (old := tmp_path / "old.json").write_text("old")
    (link := tmp_path / "link.json").symlink_to(old)
    with old.open() as reader:
        done = run_weft("load", "-n1", "--latency", "--json", link, upstream(replies()).url)
        assert reader.read() == "old"
    assert parse(old.read_text())["ops"]["ok"] == 1 and sorted(tmp_path.iterdir()) == [link, old]
    assert "1 ok, 0 failed" in done.stdout and "100.00000%" in done.stdout


def test_standard_output_by_its_path_holds_only_the_result(upstream):
    assert load(upstream(replies()).url, "-n 1 --json /dev/stdout")["ops"]["ok"] == 1


def test_the_result_holds_no_credentials(upstream):
    url = upstream(replies()).url
    result = load(f"{url}/?page=2&api_key=hush&next=/a?Token=hush", "-n 1 --body hush",
                  "-H", "authorization: hush", "-H", "Cookie: a=hush", "-H", "X-Id: Bearer hush",
                  "-H", "Referer: /?sig=hush", "-H", "Accept: text/plain")
    assert "hush" not in json.dumps(result)
    assert result["settings"]["url"] == f"{url}/?page=2&api_key=REDACTED&next=/a?Token=REDACTED"
    assert "Accept: text/plain" in result["settings"]["headers"]


def paths(value, prefix=()):
    if isinstance(value, list):
        return {path for item in value for path in paths(item, prefix)}
    if isinstance(value, dict):
        return {path for key, item in value.items() for path in paths(item, (*prefix, key))}
    return {(*prefix, type(value))}


def test_the_result_keeps_every_field_of_format_1(upstream):
    result = load(upstream(replies()).url, "-n 3 -R 100")
    assert paths(parse(SAMPLE.read_text())) <= paths(result)
    histogram = result["phases"][0]["by_op"]["request"]["histograms_ns"]["response"]
    assert sum(count for _, count in histogram["buckets"]) == 3
    assert sum(point["ok"] for point in result["series"]["points"]) == 3


@pytest.mark.parametrize("words, says", [
    (["-n1", "-d1s"], "not both"),
    (["-R0"], "above 0"),
    (["-c0"], "too small"),
    (["--arrivals=poisson"], "needs a rate"),
    (["-X", "GET /"], "not an HTTP method"),
    (["-H", "X: a\r\nY: b"], "line break"),
    (["-H", "no colon"], "Name: value"),
    (["-H", "Content-Length: 5"], "size of the body"),
    (["--resolve", "app.test:80"], "HOST:PORT:ADDRESS"),
    (["--body-file", "missing"], "cannot read missing"),
    (["--json", "missing/result.json"], "cannot write missing/result.json"),
    (["--json", "."], "Is a directory"),
])
def test_bad_usage_is_refused_before_any_traffic(upstream, tmp_path, words, says):
    server = upstream(replies())
    done = run_weft("load", server.url, *words, cwd=tmp_path)
    assert done.returncode == 2 and says in done.stderr and not server.connections
