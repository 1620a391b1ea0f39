"""The access log."""

import json
import os
import re
import signal

import pytest

from support.http1 import request, response
from support.lifecycle import reload
from support.ports import free_port
from support.upstream import replies
from support.waiting import eventually
from support.weft import run_weft

HOSTILE = b'GET /a"b\\c?q=1 HTTP/1.1\r\nHost: x\r\nUser-Agent: "\t\xc3\xa9\xff\xe2\x80\xa8\r\n\r\n'


@pytest.fixture
def log(tmp_path):
    return tmp_path / "access.log"


def lines(path, count):
    eventually(lambda: path.exists() and path.read_bytes().count(b"\n") >= count, "the log")
    return path.read_text().splitlines()


def test_a_line_tells_what_was_asked_and_what_came_of_it(launch, upstream, log):
    server, dead = upstream(replies(response(body="hello"))), f"127.0.0.1:{free_port()}"
    weft = launch.serve({
        "access_log": log,
        "upstreams": {"app": {"servers": [server.address]}, "dead": {"servers": [dead]}},
        "routes": [{"name": "api", "match": {"prefix": "/api"}, "strip_prefix": True,
                    "proxy": "app"},
                   {"proxy": "dead", "retries": {"attempts": 2, "backoff": "1ms"}}]})
    answer, failed = weft.ask(request("POST /api/x?y", body="abc")), weft.ask()
    weft.ask(b"nonsense\r\n\r\n")
    good, bad, refused = map(json.loads, lines(log, 3))
    assert good.items() >= {
        "client": "127.0.0.1", "method": "POST", "target": "/api/x?y", "protocol": "HTTP/1.1",
        "status": 200, "error": None, "bytes_received": 3, "bytes_sent": 5, "route": "api",
        "upstream": "app", "server": server.address, "attempts": 1,
        "request_id": answer.get("X-Request-Id")}.items()
    assert good["duration_ms"] >= good["upstream_ms"] > 0
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", good["time"])
    assert (bad["status"], bad["error"], bad["server"]) == (502, failed.proxy_error, dead)
    assert bad["attempts"] == 2
    assert (refused["status"], refused["method"]) == (400, None)


def test_a_clients_text_stays_text_in_both_formats(launch, log):
    weft = launch.serve({"access_log": log, "routes": [{"origin": True}]})
    weft.ask(HOSTILE)
    entry = json.loads(lines(log, 1)[0])
    assert (entry["target"], entry["user_agent"]) == ('/a"b\\c?q=1', '"\té\xff\u2028')
    reload(weft, access_log={"to": str(log), "format": "combined"})
    weft.ask(HOSTILE)
    assert re.fullmatch(
        r'127\.0\.0\.1 - - \[\d\d/\w{3}/\d{4}:[\d:]{8} \+0000\] '
        + re.escape(r'"GET /a\x22b\x5Cc?q=1 HTTP/1.1" 200 13 "-" '
                    r'"\x22\x09\xC3\xA9\xFF\xE2\x80\xA8" ') + r"[\d.]+ 0\.000 0 -",
        lines(log, 2)[1])


@pytest.mark.threads
def test_no_line_is_lost_to_a_rotation_or_a_stop(launch, log):
    weft = launch.serve({"access_log": log, "routes": [{"origin": True}]})
    assert run_weft("load", weft.url, "-n", 1500).returncode == 0
    rotated = log.rename(log.with_suffix(".1"))
    weft.process.send_signal(signal.SIGUSR1)
    eventually(log.exists)
    assert run_weft("load", weft.url, "-n", 500).returncode == 0
    weft.stop()
    assert len(lines(log, 500)) >= 500
    written = lines(rotated, 0) + lines(log, 0)
    assert [json.loads(line)["status"] for line in written] == [200] * 2000


def test_a_reader_that_stalls_costs_lines_and_no_request(launch, log):
    os.mkfifo(log)
    reader = os.open(log, os.O_RDONLY | os.O_NONBLOCK)
    weft = launch.serve({"access_log": log, "routes": [{"origin": True}]})
    done = run_weft("load", f"{weft.url}/{'x' * 3000}", "-n", 3000, "--json", "-")
    assert json.loads(done.stdout)["ops"]["ok"] == 3000
    assert weft.metrics().total("weft_access_log_dropped_total", reason="slow") > 0
    weft.stop()
    os.close(reader)


def test_a_full_disk_is_told_and_counted(launch):
    weft = launch.serve({"access_log": "/dev/full", "routes": [{"origin": True}]})
    assert weft.ask().status == weft.ask().status == 200
    weft.await_metric("weft_access_log_dropped_total", 2, reason="error")
    eventually(lambda: "the access log loses lines: no space left" in weft.log.lower())


def test_a_log_that_cannot_be_opened_fails_the_reload(launch):
    weft = launch.serve({"access_log": "stdout", "routes": [{"origin": True}]})
    assert b"cannot write to" in reload(weft, 422, access_log="missing/access.log").body
    weft.ask(request("GET /still"))
    eventually(lambda: '"target":"/still"' in weft.log)
