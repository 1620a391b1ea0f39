"""--trace and --log: what each attempt of a run did."""

import gzip
import json
import os
import re
import subprocess

import pytest

from support.http1 import response
from support.ports import free_port
from support.upstream import replies, stalls
from support.weft import WEFT, run_weft


@pytest.fixture
def load(tmp_path):
    def run_workload(server, text, *flags, status=0, **options):
        (file := tmp_path / "workload.yaml").write_text(f"target: {server.url}\n{text}")
        done = run_weft("load", "-f", file, *flags, **options)
        assert done.returncode == status, done.stderr
        return done.stdout
    return run_workload


def test_a_trace_shows_requests_answers_checks_and_captures(upstream, load):
    server = upstream(replies(response(200, "X-Shop: open", body='{"id": 7, "name": "pen"}')))
    shown = load(server, """ops:
  list: {path: /list, verify: {json: {/name: pen}}, capture: {id: {json: /id}, no: {json: /no}}}
  buy: {path: "/buy/{{id}}", body: "one\\ntwo", delay: 1h, verify: {body: ink}}
  rate: "/rate/{{no}}"
phases: [{rate: 5000, duration: 1h}]
thresholds: [ops > 1000]""", "--trace", 2)
    assert [request.target for request in server.requests] == ["/list", "/buy/7"] * 2
    for line in ("# main, stanza 1: list", f"> GET {server.address}/list", "< 200",
                 "< X-Shop: open", '< {"id": 7, "name": "pen"}', "? json /name: passed",
                 "= id: 7", "> one", "> two"):
        assert line in shown.splitlines()
    for start in "= no is missing: ", r"\? body.*: FAILED: ", "# failed in ", "# skipped: ":
        assert re.search(f"^{start}", shown, re.M), shown


def test_a_trace_has_setup_once_and_teardown_and_one_user(upstream, load):
    server = upstream(replies())
    load(server, """setup: [seed]
teardown: [clean]
ops: {seed: /seed, login: /login, read: /read, clean: /clean}
phases: [{users: [{to: 50, over: 1h}], once: [login], ops: [read]}]""", "--trace", 3, "-t4")
    assert "".join(each.target for each in server.requests) == "/seed/login/read/read/read/clean"


def test_a_trace_visits_each_phase_but_makes_none_longer(upstream, load):
    server = upstream(replies())
    shown = load(server, "ops: {make: /make, read: /read}\n"
                 "phases: [{cycles: 1, ops: [make]}, {concurrency: 9, ops: [read]}]",
                 "--trace=2", "-t4")
    assert [request.target for request in server.requests] == ["/make", "/read", "/read"]
    assert ", 1 worker\n" in shown


def test_a_trace_hides_credentials_wherever_they_turn_up(upstream, load):
    body = {"data": "hush/1+captured", "access_token": "hush-by-origin", "echo": "hush-from-env",
            "mail": "ada@example.com", "home": "https://example.com/"}
    server = upstream(replies(response(200, "Set-Cookie: id=hush-cookie; Path=/",
                                       body=json.dumps(body))))
    shown = load(server, """ops:
  login:
    path: /login?password=hush-literal
    headers: {X-Plain: "${SECRET}", Authorization: Basic hush-basic}
    capture: {token: {json: /data}, t: {json: /access_token}}
  read: "/read/{{t}}?q={{token}}"
""", "--trace", 1, env={"SECRET": "hush-from-env"})
    assert "hush" not in shown
    for kept in "Cookie: id=REDACTED\n", "id=REDACTED; Path=/", "Basic REDACTED", "ada@example.com":
        assert kept in shown


def test_a_trace_decodes_a_body_makes_it_printable_and_cuts_it(upstream):
    body = b"\x1b[2J\x00\xff\r\n# ok\n" + b"x" * 10000
    server = upstream(replies(response(200, "Content-Encoding: gzip", body=gzip.compress(body))))
    shown = run_weft("load", server.url, "--trace", 1).stdout
    assert "< \\x1b[2J\\x00\ufffd\n< # ok\n" in shown
    assert f"< ... ({len(body)} bytes in all)" in shown and len(shown) < 8000


def test_a_trace_keeps_ops_in_parallel_apart(launch, load):
    shown = load(launch.command("origin"), """ops:
  page: {parallel: [slow, quick]}
  slow: /?delay=20ms&status=201
  quick: /?status=202
phases: [{ops: [page]}]""", "--trace", 1)
    blocks = re.findall(r"stanza 0: (\w+)\n> GET \S+status=(\d+)\n(?:>.*\n)*< (\d+)", shown)
    assert sorted(blocks) == [("quick", "202", "202"), ("slow", "201", "201")]


def test_a_trace_shows_each_hop_and_why_no_answer_came(upstream):
    server = upstream(lambda connection, request: connection.send(
        response(302, "Location: /new") if request.target == "/" else response()))
    shown = run_weft("load", server.url, "-L", "--compressed", "--trace", 1).stdout
    assert re.findall(r"^< (\d+)$", shown, re.M) == ["302", "200"]
    assert "> Accept-Encoding: " in shown
    done = run_weft("load", f"http://127.0.0.1:{free_port()}", "--trace", 1)
    assert done.returncode == 1
    assert re.search(r"> GET .*# failed in \S+: connection_refused", done.stdout, re.S)


def test_the_log_has_a_line_for_each_attempt(upstream, load, tmp_path):
    server = upstream(lambda connection, request: connection.send(
        response(503 if request.target == "/bad" else 200)))
    (log := tmp_path / "attempts.jsonl").write_text("from an earlier run\n" * 10000)
    load(server, """ops: {good: /good, bad: {path: /bad, retries: {attempts: 2}}}
phases: [{name: main, cycles: 200}]""", "--log", log, "-t2")
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert len(lines) == len(server.requests) == 300
    assert {(each["op"], each["attempt"], each["result"], each["status"], each.get("error"))
            for each in lines} == {("good", 1, "ok", 200, None),
                                   ("bad", 1, "failed", 503, "status_503"),
                                   ("bad", 2, "failed", 503, "status_503")}
    assert {each["cycle"] for each in lines} == set(range(200))
    assert all(each["response_ms"] >= each["service_ms"] >= 0 for each in lines)
    assert abs(lines[0]["time"] - log.stat().st_mtime) < 600


def test_the_log_has_attempts_that_were_cut_off(upstream):
    done = run_weft("load", upstream(stalls).url, "-c1", "-d200ms", "--grace=0", "--log", "-")
    assert json.loads(done.stdout)["result"] == "cut_off"


def test_a_log_that_nobody_reads_holds_up_no_request_and_is_warned_of(launch, tmp_path):
    reading, writing = os.pipe()
    with open(reading) as pipe:
        done = subprocess.run([WEFT, "load", launch.command("origin").url, "-n2000", "--log=-",
                               "--json", tmp_path / "run.json"], stdout=writing, timeout=60)
        os.close(writing)
        lines = [json.loads(line) for line in pipe]
    result = json.loads((tmp_path / "run.json").read_text())
    warnings = {each["code"]: each["text"] for each in result["warnings"]}
    assert done.returncode == 0 and result["ops"]["ok"] == 2000
    assert f"lacks {2000 - len(lines)} lines" in warnings["log_incomplete"]


def test_a_log_that_cannot_be_written_fails_the_run(upstream):
    done = run_weft("load", upstream(replies()).url, "-n5", "--log", "/dev/full")
    assert done.returncode == 1 and "cannot write /dev/full" in done.stderr
    assert "lacks 5 lines" in done.stdout


def test_the_log_replaces_neither_an_input_nor_another_output(upstream, load, tmp_path):
    server, file = upstream(replies()), tmp_path / "workload.yaml"
    load(server, "ops: {a: /}", "--log", file, status=2)
    assert "ops:" in file.read_text()
    load(server, "ops: {a: /}", "--log", "-", "--json", "-", status=2)
