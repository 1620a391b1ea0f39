"""`weft load --replay`. A dry run shows the times, so that few tests have to wait for them."""

import gzip
import itertools
import json
import re
import signal
import string
import subprocess
import time

import pytest

from support.http1 import response
from support.ports import free_port, is_listening
from support.tools import curl
from support.upstream import replies, stalls
from support.waiting import eventually
from support.weft import run_weft
from test_load import finish, load, running, warnings

NOWHERE = "http://127.0.0.1:1"  # for runs that send nothing
WINDOW = 100_000


def line(request="GET / HTTP/1.1", second=0, status=200, after=' "-" "curl"', zone="+0000"):
    moment = time.strftime("%d/%b/%Y:%T", time.gmtime(1896091200 + second))
    return f'192.0.2.1 - - [{moment} {zone}] "{request}" {status} 5{after}\n'


def get(target, second=0, **others):
    return line(f"GET {target} HTTP/1.1", second, **others)


def json_line(target, ended, duration_ms=0, **others):
    return json.dumps({"time": f"2030-01-31T12:00:{ended:06.3f}Z", "method": "GET", "status": 200,
                       "target": target, "duration_ms": duration_ms, **others}) + "\n"


@pytest.fixture
def log(tmp_path):
    def write(*parts):
        path = tmp_path / "access.log"
        path.write_bytes(b"".join(each if isinstance(each, bytes) else each.encode()
                                  for each in parts))
        return path
    return write


def preview(path, *flags, url=NOWHERE):
    """When each request is due, and its target."""
    done = run_weft("load", "--replay", path, url, "--dry-run", 1000, *flags)
    assert done.returncode == 0, done.stderr
    return re.findall(r"^# main, cycle \d+, at (\S+): .*\n\w+ (\S+) HTTP", done.stdout, re.M)


def counts(result):
    return {name: op["ops"]["total"] for name, op in result["phases"][0]["by_op"].items()}


def targets(server):
    return [request.target for request in server.requests]


def test_no_request_is_sent_before_its_time(upstream, log):
    arrivals = {}

    def note(connection, request):
        arrivals[request.target] = time.monotonic()
        replies()(connection, request)
    path, began = log(get("/0"), get("/6", 6), get("/2", 2)), time.monotonic()
    result = load(upstream(note).url, f"--replay {path} --speed 20")
    assert arrivals["/2"] - began >= 0.1 and arrivals["/6"] - began >= 0.3
    assert result["ops"]["ok"] == 3 and result["settings"]["replay"]["speed"] == 20


def test_a_second_is_shared_evenly_and_zones_count(log):
    path = log(get("/a"), get("/e", 3602, zone="+0100"), get("/b"), get("/c", -5400, zone="-0130"),
               get("/d"), get("/f", 86400 * 30))
    assert preview(path, "--max-gap=10s") == [
        ("0s", "/a"), ("250ms", "/b"), ("500ms", "/c"), ("750ms", "/d"), ("2s", "/e"),
        ("12s", "/f")]
    assert preview(path, "--speed=0.5", "-d1s") == [("0s", "/a"), ("500ms", "/b")]


def test_a_request_starts_its_duration_before_its_line(log):
    path = log(json_line("/quick", 1.5, 250), json_line("/slow", 4, 3000))
    assert preview(path) == [("0s", "/slow"), ("250ms", "/quick")]
    path = log(get("/quick", 2), get("/other", 3, after=' "-" "x" 9.000'),
               get("/slow", 4, after=' "-" "x" 3.002 3.001 1 -'))
    assert preview(path) == [("0s", "/slow"), ("1s", "/quick"), ("2s", "/other")]


CLEAN = get("/a") + get("/b", 1)
SAVED = {
    "common": get("/a", after="") + get("/b", 1, after=""),
    "more fields": CLEAN.replace("\n", ' "198.51.100.1, 192.0.2.2" rt=0.1\n'),
    "vhost_combined": CLEAN.replace("192.0.2.1", "shop.test:443 2001:db8::1"),
    "syslog": CLEAN.replace("192.0.2.1 - -", "Jan 31 web nginx[7]: 192.0.2.1 - a [b]"),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "empty lines": "\n" + CLEAN.replace("\n", "\n \n\n"),
    "no last line end": CLEAN.strip(),
    "truncated while open": "\0" * 5000 + CLEAN,
    "mixed": get("/a") + json_line("/b", 1),
    "gzip members": b"".join(gzip.compress(part.encode())
                             for part in (CLEAN[:30], "", CLEAN[30:])) + bytes(100),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_log_reads_the_same_however_it_was_saved(log, form):
    assert preview(log(SAVED[form])) == [("0s", "/a"), ("1s", "/b")]


def test_a_path_stays_text_and_goes_only_to_the_url(upstream, log):
    sent = {r"/q?a=\x22b\x22&c=\"d\"\\": '/q?a="b"&c="d"\\', "/{{cycle}}/${HOME}": None,
            "/a%20b/../%zz": None, "//127.0.0.1:1/a": None,
            r"/caf\xC3\xA9 x#y": "/caf%C3%A9%20x%23y",
            r"/a\x0D\x0AX: 1\n": "/a%0D%0AX:%201%0A", "http://127.0.0.1:1/far?a": "/far?a",
            "HTTPS://127.0.0.1:1?b": "/?b"}
    server = upstream(replies())
    load(server.url, f"--replay {log(*map(get, sent))} --speed 1k -c1", "-H", "X-Cycle: {{cycle}}")
    assert targets(server) == [after or before for before, after in sent.items()]
    assert [(each.get("Host"), each.get("X-Cycle")) for each in server.requests] == [
        (server.address, str(cycle)) for cycle in range(len(sent))]


def test_the_urls_path_and_query_are_added(log):
    assert preview(log(get("/a"), get("/b?c", 1)), url=f"{NOWHERE}/v2/?k=1") == [
        ("0s", "/v2/a?k=1"), ("1s", "/v2/b?c&k=1")]


def test_hosts_are_sent_if_asked_for(upstream, log):
    path = log("a.test:80 " + get("/"), json_line("/", 1, host="b.test"), get("http://c.test/", 2),
               json_line("/", 3, host="bad\r\nhost"))
    server = upstream(replies())
    load(server.url, f"--replay {path} --speed 1k -c1 --replay-host")
    assert [each.get("Host") for each in server.requests] == [
        "a.test", "b.test", "c.test", server.address]


def test_what_is_left_out_is_told(upstream, log):
    path = log(get("/a"), line("POST /b HTTP/1.1"), line("DELETE /c HTTP/1.1"), "nonsense\n",
               line(r"\x16\x03\x01", status=400), line("-", status=408), line("", status=400),
               line("GET * HTTP/1.1"), json_line(None, 0, method=None), get("/ws", status=101),
               get("/" + "a" * 600_000), get("/z"), get("/cut")[:-24])
    server = upstream(replies())
    result = load(server.url, f"--replay {path} --speed 1k -c1", says=(
        "13 lines read; left out: 1 POST, 1 DELETE, 1 upgraded (101), 5 with no valid request, "
        "3 malformed"))
    assert targets(server) == ["/a", "/z"]
    assert result["replay"]["left_out"] == {"method": 2, "upgrade": 1, "bad_request": 5,
                                            "malformed": 3, "out_of_order": 0}
    told = {each["code"]: each["text"] for each in result["warnings"]}
    assert "replay_methods" in told and f"{path}:4: " in told["replay_malformed"]


def test_other_methods_are_sent_if_asked_for(upstream, log):
    server = upstream(replies(response(204, body=None)))
    path = log(get("/a"), line("POST /b HTTP/1.1"), line("HEAD /c HTTP/1.1"))
    result = load(server.url, f"--replay {path} --speed 1k -c1 --replay-methods post,HEAD")
    assert [(each.line, each.get("Content-Length")) for each in server.requests] == [
        ("POST /b HTTP/1.1", "0"), ("HEAD /c HTTP/1.1", None)]
    assert counts(result) == {"POST /b": 1, "HEAD /c": 1}
    assert "replay_methods" not in warnings(result)


@pytest.mark.parametrize("content, words", [
    ("", "is empty"), ("a,b\n" * 5000, "access.log:1: it is not JSON"),
    ('{"uri": "/"}', 'lacks "method" or "target"'), (line("POST / HTTP/1.1"), "Left out: 1 POST"),
    (get("/").replace("31/Jan", "30/Feb"), "has no time"), (CLEAN.encode("utf-16"), "UTF-16"),
    (b"\x28\xb5\x2f\xfd", "zstdcat"), (b"\x1f\x8b" + b"x" * 50, "damaged")], ids=range(8))
def test_a_file_with_nothing_to_send_is_refused(log, content, words):
    done = run_weft("load", "--replay", log(content), NOWHERE)
    assert done.returncode == 2 and words in done.stderr


@pytest.mark.parametrize("flags, words", [
    ("--speed 2", "needs --replay"), ("--replay LOG --speed 0", "above 0"),
    ("--replay LOG -R 5", "give --speed"), ("--replay LOG -X PUT", "--replay-methods"),
    ("--replay LOG --json LOG", "would overwrite"), ("--replay LOG.gone", "cannot read")])
def test_flags_that_cannot_work_are_refused(log, flags, words):
    done = run_weft("load", NOWHERE, *flags.replace("LOG", str(log(CLEAN))).split())
    assert done.returncode == 2 and words in done.stderr


def test_a_gzip_file_that_is_cut_short_is_replayed_as_far_as_it_goes(upstream, log):
    path = log(gzip.compress(CLEAN.encode())[:-4])
    result = load(upstream(replies()).url, f"--replay {path} --speed 1k", says="cut short")
    assert result["ops"]["ok"] == 2 and "replay_incomplete" in warnings(result)


def test_statuses_stand_beside_those_of_the_log(launch, log, tmp_path):
    path = log(json_line("/?status=503", 0, route="api"), json_line("/", 0, route="api"),
               json_line("/?status=404", 0, route="pages", status=404))
    url = launch.command("origin").url
    report = tmp_path / "run.md"
    result = load(url, f"--replay {path} --h2 --threshold api.failed==0 --markdown {report}",
                  status=3,
                  says="2 of 3 got the same status again Changed status logged replayed group "
                       "1 200 503 api")
    assert result["replay"]["statuses"] == {
        "api": [{"logged": 200, "replayed": status, "count": 1} for status in (200, 503)],
        "pages": [{"logged": 404, "replayed": 404, "count": 1}]}
    assert counts(result) == {"api": 2, "pages": 1} and "replay_statuses" in warnings(result)
    assert result["errors"] == {"status_503": 1}
    assert "|--:|\n| api | 1 | 200 | 503 |\n" in report.read_text()
    assert counts(load(url, f"--replay {path} --group-by path")) == {"/": 3}


def test_a_threshold_names_the_shape_of_a_path_in_backticks(upstream, log):
    flags = f"--replay {log(get('/items/1'), get('/a'))} --speed 1k --threshold"
    result = load(upstream(replies()).url, flags, "`/items/:id.ok`==1")
    assert result["thresholds"][0]["met"]
    done = run_weft("load", NOWHERE, *flags.split(), "/items/:id.ok==1")
    assert done.returncode == 2 and "needs backticks" in done.stderr


def test_groups_are_bounded(launch, log):
    words = ["".join(each) for each in itertools.product(string.ascii_lowercase, repeat=2)]
    path = log(*(get(f"/scan{word}", status=404) for word in words[:100]),
               *[get("/blog/news")] * 3, *(get(f"/blog/{word}") for word in words[:100]),
               *(get(f"/{a}/{b}") for a in words[:30] for b in words[:10]))
    groups = counts(load(launch.command("origin").url, f"--replay {path} --speed 1k -c4"))
    assert len(groups) == 200 and sum(groups.values()) == 503
    assert (groups["/blog/news"], groups["/blog/*"], groups["other"]) == (3, 100, 100 + 300 - 197)


def test_shards_share_the_log_and_merge(upstream, log, tmp_path):
    path = log(line("PUT / HTTP/1.1"), *(get(f"/items/{n}", n % 3) for n in range(30)))
    server, files = upstream(replies()), [tmp_path / f"{shard}.json" for shard in range(3)]
    whole = preview(path)
    assert sorted(each for shard in range(3)
                  for each in preview(path, f"--shard={shard}/3")) == sorted(whole)
    for shard, file in enumerate(files):
        result = load(server.url, f"--replay {path} --speed 1k --shard {shard}/3")
        file.write_text(json.dumps(result))
    assert sorted(targets(server)) == sorted(target for _, target in whole)
    merged = json.loads(run_weft("report", *files, "--json=-").stdout)
    assert counts(merged) == {"/items/:id": 30} and merged["replay"]["left_out"]["method"] == 1
    assert merged["replay"]["statuses"]["/items/:id"] == [
        {"logged": 200, "replayed": 200, "count": 30}]


def test_requests_that_a_stalled_server_holds_up_are_counted(upstream, log):
    path = log(*[get("/")] * 50, get("/late", 3600))
    result = load(upstream(stalls).url, f"--replay {path} --speed 100 -c1 -d50ms --grace 10ms",
                  status=1)
    assert result["ops"]["total"] == 50 and result["ops"]["unsent"] >= 49


def test_lines_beyond_the_window_are_late_or_left_out(log):
    path = log(get("/", 600) * WINDOW, get("/", 601) * 5, get("/late", 590), get("/old", 0))
    done = run_weft("load", "--replay", path, NOWHERE, "--dry-run", 9, "--shard", "5/100000")
    assert re.findall(r"^GET (\S+)", done.stdout, re.M) == ["/", "/late"]
    assert "1 far out of order" in done.stdout


def test_a_long_gap_is_told_and_can_be_interrupted(upstream, log):
    server, port = upstream(replies()), free_port()
    path = log(get("/items/1"), get("/", 7200))
    with running(server.url, f"--replay {path} --admin 127.0.0.1:{port}") as process:
        assert any("--max-gap" in told for told in process.stderr)
        eventually(lambda: is_listening(port) and re.search(
            r'op="/items/:id",result="ok"} 1', str(curl(f"http://127.0.0.1:{port}/metrics"))))
        process.send_signal(signal.SIGINT)
        assert finish(process, 130)["ops"]["total"] == 1


def test_a_pipe_that_stays_open_holds_nothing_back(upstream):
    server = upstream(replies())
    with running(server.url, "--replay - --speed 1k -n3", stdin=subprocess.PIPE) as process:
        for text, count in (CLEAN, 2), (get("/c", 2), 3):
            process.stdin.write(text)
            process.stdin.flush()
            eventually(lambda: len(server.requests) == count)
        eventually(lambda: process.poll() is not None)
        assert finish(process)["ops"]["ok"] == 3


def test_workers_send_each_request_of_a_log_longer_than_the_queue_once(launch, log):
    path = log("".join(get(f"/{name}") for name in "abcde") * 4000)
    result = load(launch.command("origin").url, f"--replay {path} --speed 1k -t3 -c3 --pipeline 32")
    assert counts(result) == {f"/{name}": 4000 for name in "abcde"} and result["ops"]["ok"] == 20000


def test_a_name_that_does_not_resolve_ends_a_replay_at_once(log):
    ask_no_name_server = {"RES_OPTIONS": "attempts:0"}
    result = load("http://weft.invalid/", f"--replay {log(CLEAN)}", status=1,
                  env=ask_no_name_server)
    assert result["errors"] == {"dns": 1} and counts(result) == {"other": 1}
