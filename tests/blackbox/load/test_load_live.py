"""What `weft load` shows while it runs, and its admin port."""

import contextlib
import gzip
import json
import re
import threading

import pytest

from support.http1 import connect, connect_unix, request, response
from support.metrics import Metrics
from support.ports import free_port, is_listening
from support.terminal import Run
from support.tools import run_tool
from support.upstream import replies
from support.waiting import PATIENCE, eventually, settled
from support.weft import run_weft

ERASE = "\r\x1b[J"


@pytest.fixture
def run():
    with contextlib.ExitStack() as cleanups:
        def start(*arguments, columns=0, **env):
            return cleanups.enter_context(contextlib.closing(Run(arguments, columns, env)))
        yield start


@pytest.fixture
def controlled(run):
    def start(url, flags, **env):
        port = free_port()
        started = run(url, "-d", "2m", "--admin", f"127.0.0.1:{port}", *flags.split(), **env)
        started.port = port
        eventually(lambda: is_listening(port) and started.ok(), "the first op")
        return started
    return start


def workload(tmp_path, url, name, **keys):
    (path := tmp_path / "workload.yaml").write_text(json.dumps({
        "target": url, "ops": {"read": {"path": "/"}},
        "phases": [{"name": name, "duration": "2m", "rate": 20, **keys}]}))
    return path


def test_a_terminal_shows_progress(run, upstream):
    shown = run(upstream(replies(response(503))).url, "-R20", "-d2m", columns=80)
    for pattern in (r"░ +\d+% +\S+ left", "0 ok/s of 20/s", r"p50 \d.*p90 \d.*p99 \d",
                    "p99 +[▁-█]", r"Errors +\d+ status_503"):
        shown.see(pattern)
    shown.interrupt()
    assert "\x1b[31m" in shown.text and "\x1b[?25l" not in shown.text
    assert shown.text.rpartition("\x1b[?7h")[2].startswith(ERASE)


def test_the_view_is_plain_ascii_where_that_is_asked_for(run, upstream):
    shown = run(upstream(replies()).url, "-R20", "-d2m", columns=80, NO_COLOR="1", LC_ALL="C")
    shown.see("ok/s +#")
    assert shown.shown.isascii() and not re.search(r"\x1b\[\d*m", shown.text)


def test_the_view_follows_the_width_of_the_terminal(run, upstream):
    shown = run(upstream(replies()).url, "-R20", "-d2m", columns=100)
    eventually(lambda: max(map(len, shown.last_frame()), default=0) > 40, "a wide frame")
    shown.resize(20)
    eventually(lambda: max(map(len, shown.last_frame())) < 20, "a narrow frame")


def test_a_log_line_takes_the_place_of_the_view(run, upstream, tmp_path):
    url = upstream(replies(response(503))).url
    shown = run("-f", workload(tmp_path, url, "main", errors=".*: warn,count"), columns=80)
    shown.see(r"(?s)Latency.*weft: warning.*Latency")
    since = shown.text.partition("Latency")[2]
    assert since.count("weft: warning") == since.count(ERASE + "weft: warning")


def test_elsewhere_there_are_plain_lines(run, upstream):
    shown = run(upstream(replies()).url, "-R20", "-d2m")
    shown.see(r"left; [\d.]+ ok/s of 20, p50 \S+, p99 \S+; \d+ ok, 0 failed\n")
    assert "\x1b" not in shown.text and "\r" not in shown.text


def test_the_metrics_satisfy_promtool(controlled, upstream):
    load = controlled(upstream(replies()).url, "-R50")
    page = load.ask("GET /metrics").body.decode()
    run_tool("promtool", "check", "metrics", stdin=page)
    assert Metrics(page).total("weft_build_info") == 1
    assert Metrics(page).total("weft_load_response_seconds_count") > 0
    assert load.ask("GET /healthz").status == load.ask("GET /readyz").status == 200
    load.interrupt()


def test_the_rate_changes_both_ways_on_the_same_connection(controlled, launch):
    origin = launch.command("origin")
    load = controlled(origin.url, "-R1 -c1")
    connections = origin.metrics().total("weft_connections_total")
    assert load.put("rate", "0.5k\n")["rate"] == 500
    eventually(lambda: load.ok() > 300, "more ops than the old rate allows in the whole run")
    assert load.put("rate", '{"value": 0.001}')["rate"] == 0.001
    slowed = settled(load.ok)
    load.put("rate", 100)
    eventually(lambda: load.ok() > slowed + 10, "ops to flow again")
    assert origin.metrics().total("weft_connections_total") == connections
    load.interrupt()


def test_the_concurrency_changes_both_ways_without_reconnecting(controlled, upstream):
    gate, waiting, seen = threading.Semaphore(1), set(), set()

    def answers_when_let(connection, _):
        seen.add(connection)
        waiting.add(connection)
        gate.acquire(timeout=PATIENCE)
        waiting.remove(connection)
        connection.send(response())

    load = controlled(upstream(answers_when_let).url, "-c2")
    for concurrency in (5, 1, 5):
        assert load.put("concurrency", concurrency)["concurrency"] == concurrency
        eventually(lambda: gate.release() or settled(lambda: len(waiting), 0.1) == concurrency,
                   f"{concurrency} ops in flight")
    assert len(seen) == 5
    gate.release(100)


def test_a_bad_change_is_refused_with_the_reason(controlled, upstream):
    load = controlled(upstream(replies()).url, "-c1")
    for start, body, status, reason in [
        ("PUT /controls/concurrency", "many", 400, "many"),
        ("PUT /controls/concurrency", "", 400, "must be a number"),
        ("PUT /controls/concurrency", "1.5", 400, "whole number"),
        ("PUT /controls/concurrency", '{"value": "2"}', 400, "NUMBER"),
        ("PUT /controls/concurrency", "1" * 1000, 413, "too long"),
        ("PUT /controls/rate", "5", 409, "closed loop"),
        ("PUT /controls/speed", "5", 404, "/controls/rate"),
        ("POST /controls/rate", "5", 405, "PUT"),
    ]:
        answer = load.ask(start, body=body)
        assert answer.status == status and reason in answer.body.decode()
    controls = json.loads(load.ask("GET /controls").body)
    assert (controls["rate"], controls["concurrency"]) == (None, 1)
    load.interrupt()


def test_with_no_token_only_this_machine_may_use_the_controls(controlled, upstream):
    load = controlled(upstream(replies()).url, "-R20")
    for host in ("localhost:1", "127.0.0.1", "[::1]:1"):
        assert load.ask("GET /controls", f"Origin: http://{host}", host=host).status == 200
    for host in ("example.test", "127.0.0.1.example.test", "192.0.2.1"):
        assert load.ask("GET /controls", host=host).status == 403
        assert load.ask("GET /metrics", host=host).status == 200
    for field in ("X-Forwarded-For: 127.0.0.1", "Forwarded: for=_a", "Via: 1.1 a", "Origin: null",
                  "Origin: http://localhost:1", "Origin: http://example.test"):
        assert load.ask("PUT /controls/rate", field, body="5").status == 403
    assert json.loads(load.ask("GET /controls").body)["rate"] == 20


def test_a_token_is_needed_once_there_is_one(controlled, upstream):
    load = controlled(upstream(replies()).url, "-R20", WEFT_ADMIN_TOKEN="sesame")
    assert load.ask("GET /controls").status == 401
    for wrong in ("Bearer", "Bearer sesam", "Bearer sesame2", "Basic sesame"):
        assert load.ask("GET /controls", f"Authorization: {wrong}").status == 401
    assert load.ask("GET /controls", "Authorization: bearer sesame", host="a.test").status == 200


def test_idle_clients_do_not_shut_others_out(controlled, upstream):
    load = controlled(upstream(replies()).url, "-R20")
    with contextlib.ExitStack() as idle:
        for _ in range(50):
            idle.enter_context(connect(load.port))
        assert load.ask("GET /healthz").status == 200
        load.interrupt()


def test_the_admin_port_may_be_a_unix_socket(run, upstream, tmp_path):
    path = tmp_path / "admin"
    load = run(upstream(replies()).url, "-R20", "-d2m", "--admin", f"unix:{path}")
    load.see("admin on unix:")
    with connect_unix(path) as client:
        for _ in range(2):
            assert client.ask(request("GET /controls", host="localhost")).status == 200
    load.interrupt()
    assert not path.exists()


def test_metrics_come_in_the_format_and_coding_asked_for(controlled, upstream):
    load = controlled(upstream(replies()).url, "-R20")
    with connect(load.port) as client:
        answer = client.ask(request("GET /metrics", "Accept: application/openmetrics-text",
                                    "Accept-Encoding: gzip"))
    page = gzip.decompress(answer.body).decode()
    assert "# TYPE weft_load_ops counter\n" in page and page.endswith("# EOF\n")
    assert answer.get("Content-Type").startswith("application/openmetrics-text")
    load.interrupt()


def test_a_taken_admin_port_is_an_error(upstream):
    server = upstream(replies())
    done = run_weft("load", "-n1", "--admin", server.address, server.url)
    assert done.returncode == 1 and f"cannot listen on {server.address}" in done.stderr


def test_metrics_show_statuses_errors_stanzas_and_the_load(run, upstream, tmp_path):
    def script(connection, request):
        if request.target != "/hold":
            connection.send(response(503))
    (path := tmp_path / "workload.yaml").write_text(json.dumps({
        "target": upstream(script).url, "grace": "1ms", "ops": {"read": "/", "hold": "/hold"},
        "phases": [{"name": "held", "duration": "2m", "users": 3, "ops": ["hold"],
                    "background": True},
                   {"name": "paced", "duration": "2m", "rate": 20,
                    "journeys": {"look": {"ops": ["read"]}}}]}))
    shown = run("-f", path, "--admin", f"127.0.0.1:{(port := free_port())}", columns=80)
    shown.port = port
    shown.see(r"Stanzas +0 ok, \d+ failed")

    def has_all():
        metrics = Metrics(shown.ask("GET /metrics").body.decode())
        return (metrics.total("weft_load_responses_total", op="read", code=503) > 0
                and metrics.total("weft_load_errors_total", **{"class": "status_503"}) > 0
                and metrics.total("weft_load_stanzas_total", journey="look", result="failed") > 0
                and metrics.total("weft_load_ops_in_flight", op="hold") == 3
                and metrics.total("weft_load_users", phase="held") == 3
                and metrics.total("weft_load_target_rate", phase="paced") == 20)
    eventually(has_all, "the metrics")
    shown.interrupt()


def test_a_change_of_the_load_is_kept_in_the_result(controlled, upstream, tmp_path):
    shown = controlled(upstream(replies()).url, f"-R20 --json {tmp_path}/run.json")
    shown.put("rate", 50)
    shown.put("concurrency", 7)
    shown.interrupt()
    changes = json.loads((tmp_path / "run.json").read_text())["controls"]
    assert [(c["phase"], c["control"], c["value"]) for c in changes] == [
        ("main", "rate", 50), ("main", "concurrency", 7)]
    assert 0 < changes[0]["at_s"] <= changes[1]["at_s"]
    assert "rate set to 50 at" in run_weft("report", tmp_path / "run.json").stdout
