"""Ops that read their response as events."""

import contextlib
import gzip
import json
import subprocess
import time
import zlib

import pytest

from support.certificates import secured
from support.http1 import chunk, head, last_chunk, response
from support.http3 import needs_http3
from support.metrics import Metrics
from support.ports import free_port
from support.terminal import Run
from support.upstream import replies
from support.weft import run_weft
from support.workloads import run_workload, write_workload

SSE = "Content-Type: text/event-stream"
CHUNKED = "Transfer-Encoding: chunked"
TOKEN = "/choices/0/delta/content"


def events(*data):
    return [f"data: {item if isinstance(item, str) else json.dumps(item)}\n\n".encode()
            for item in data]


def delta(**members):
    return {"id": "c1", "choices": [{"delta": members}], "usage": None}


CHAT = events(delta(role="assistant", content=""), delta(content="Hel"), delta(content="lo"),
              {"choices": [{"finish_reason": "stop"}], "usage": {"tokens": 1}},
              {"usage": {"tokens": 2}}, "[DONE]")


def streams(pieces, *fields, ends=True):
    """A number among the pieces is a pause. Any path but / gets an empty answer."""
    def script(connection, request):
        connection.read_body(request)
        if request.target != "/":
            return connection.send(response())
        connection.send(head("HTTP/1.1 200 OK", SSE, CHUNKED, *fields))
        for piece in pieces:
            if isinstance(piece, bytes):
                connection.send(chunk(piece))
            else:
                time.sleep(piece)
        return connection.send(last_chunk()) if ends else connection.read_until_closed()
    return script


def endless(connection, _):
    connection.send(head("HTTP/1.1 200 OK", SSE, CHUNKED))
    while True:
        connection.send(chunk(b"data: tick\n\n"))
        time.sleep(0.005)


def workload(url, op, cycles=1, **more):
    return json.dumps({"target": url, "ops": {"chat": {"path": "/", **op}, **more},
                       "phases": {"cycles": cycles, "concurrency": 1}})


@pytest.fixture
def run(tmp_path, upstream):
    return lambda script, op, *flags, cycles=1, code=0: run_workload(
        tmp_path, workload(upstream(script).url, op, cycles), *flags, code=code)


@pytest.fixture
def captured(tmp_path, upstream):
    """What a later op is given of the capture."""
    def capture(script, source, stream="sse"):
        server = upstream(script)
        op = {"stream": stream, "capture": {"it": {**source, "required": True}}}
        use = {"path": "/use", "json": ["{{it}}"]}
        run_workload(tmp_path, workload(server.url, op, 2, use=use))
        return json.loads(server.requests[-1].body)[0]
    return capture


def failure(result):
    sample, = result["phases"][0]["by_op"]["chat"]["failure_samples"]
    return sample["class"], sample["detail"]


def test_a_comment_is_not_the_first_event(run):
    result = run(streams([b": hello\n\n", 0.1, *events("a"), b":\n\n", 0.05, *events("b", "c")]),
                 {"stream": "sse"}, cycles=2)
    first, gap = result["latency_ms"]["first_event"], result["latency_ms"]["event_gap"]
    assert (first["count"], gap["count"]) == (2, 4) and first["min"] >= 100
    assert first["mean"] + 2 * gap["mean"] >= 149
    assert (result["events"]["total"], result["events"]["streams"]) == (6, 2)
    assert result["events"]["rate"] == pytest.approx(6 / result["duration_s"], rel=0.01)


BODIES = {
    "sse": ("\ufeffdata: é\r\ndata\r\ndata:  b\r\n\r\n: c\nevent: x\n\nid: 1\rdata:c: d\r\r"
            "Data: no\ndata:\n\ndata: unfinished\n", ["é\n\n b", "c: d", ""]),
    "lines": ('\ufeff{"a":1}\r\n\n  \n: b\rlast', ['{"a":1}', ": b", "last"]),
}
ALL_DATA = {"regex": "(?s)^.*$", "pick": "all"}


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize("form", BODIES)
def test_events_are_the_same_however_they_are_divided(captured, form, size):
    body, expected = BODIES[form][0].encode(), BODIES[form][1]
    pieces = [body[at:at + size] for at in range(0, len(body), size)]
    assert captured(streams(pieces), ALL_DATA, form) == expected


def through(*command):
    return lambda data: subprocess.run(command, input=data, capture_output=True, check=True).stdout


@pytest.mark.parametrize("coding, encode", [
    ("gzip", gzip.compress), ("deflate", zlib.compress), ("br", through("brotli", "-q", "1")),
    ("zstd", through("zstd"))])
def test_a_compressed_stream_is_decoded(run, coding, encode):
    body = encode(b"data: word\n\n" * 5000)
    field = f"Content-Encoding: {coding}"
    result = run(streams([body[:1], body[1:9], body[9:]], field), {"stream": "sse"})
    assert result["events"]["total"] == 5000
    assert failure(run(streams([body[:-3]], field), {"stream": "sse"}, code=1)) == (
        "verify", f"the {coding} body is cut short")


def test_a_compressed_event_counts_before_the_body_ends(run):
    coder = zlib.compressobj(wbits=31)
    piece = coder.compress(b"data: a\n\n") + coder.flush(zlib.Z_SYNC_FLUSH)
    script = streams([piece], "Content-Encoding: gzip", ends=False)
    assert run(script, {"stream": {"limit": 1}})["ops"]["ok"] == 1


@pytest.mark.parametrize("source, value", [
    ({"json": "/id"}, "c1"), ({"json": "/usage"}, {"tokens": 1}),
    ({"json": TOKEN, "pick": "last"}, "lo"), ({"json": TOKEN, "pick": "all"}, ["", "Hel", "lo"]),
    ({"json": "/choices/*/finish_reason", "pick": "random"}, "stop"),
    ({"regex": r"^\[(\w+)"}, "DONE"), ({"header": "Content-Type"}, "text/event-stream")])
def test_a_capture_picks_among_all_events(captured, source, value):
    assert captured(streams(CHAT), source) == value


def test_only_tokens_are_timed_and_all_events_are_read(tmp_path, upstream):
    server = upstream(streams(CHAT))
    result = run_workload(tmp_path, workload(server.url, {
        "stream": {"json": TOKEN, "until": "[DONE]"},
        "measure": {"tokens": {"json": "/usage/tokens"}},
        "verify": {"body": "DONE", "json": {"/choices/0/finish_reason": "stop", TOKEN: "lo"}}}, 3))
    assert (result["ops"]["ok"], result["events"]["total"]) == (3, 6)
    assert result["measures"]["tokens"]["sum"] == 6
    assert server.requests[0].get("Accept") == "text/event-stream"


def test_events_are_chosen_and_ended_by_type(run):
    kinds = "ping delta delta stop delta".split()
    body = [f"event: {kind}\ndata: x\n\n".encode() for kind in kinds]
    result = run(streams(body, ends=False), {"stream": {"event": "delta", "until": "stop"}})
    assert (result["ops"]["ok"], result["events"]["total"]) == (1, 2)


@pytest.mark.parametrize("op, detail", [
    ({"verify": {"json": {TOKEN: "x"}}}, 'in some event: expected "x", but the last was "lo"'),
    ({"verify": {"json": {"/none": "x"}}}, "/none is missing from every event"),
    ({"verify": {"body": "x"}}, 'some event: expected to contain "x", but the last was "[DONE]"'),
    ({"capture": {"a": {"regex": "xyz", "required": True}}}, "its regex matches no event"),
    ({"stream": {"until": "end"}}, 'the stream ended without "end"')])
def test_a_failed_check_says_what_the_events_held(run, op, detail):
    kind, told = failure(run(streams(CHAT), {"stream": "sse", **op}, code=1))
    assert kind == "verify" and detail in told


def test_an_answer_that_is_no_stream_is_told(run):
    plain = replies(response(200, "Content-Type: application/json", body="{}"))
    assert 'Content-Type is "application/json"' in failure(run(plain, {"stream": "sse"}, code=1))[1]
    result = run(replies(response(503, body="busy\n")), {"stream": "lines"}, code=1)
    assert result["errors"] == {"status_503": 1} and "events" not in result
    result = run(streams([b": nothing\n\n"]), {"stream": "sse"})
    assert "no_events" in [warning["code"] for warning in result["warnings"]]


def test_a_stream_that_breaks_fails_and_keeps_its_events(run):
    cut = head("HTTP/1.1 200 OK", SSE, CHUNKED) + chunk(b"data: a\n\n")
    result = run(replies(cut, close=True), {"stream": "sse"}, code=1)
    assert (result["causes"][0]["cause"], result["events"]["total"]) == ("truncated", 1)


def test_only_an_event_has_a_limit_of_size(run):
    line = gzip.compress(b"x" * (1 << 20))
    field, op = "Content-Encoding: gzip", {"stream": "lines", "verify": {"body": "x"}}
    assert run(streams([line + gzip.compress(b"\n")] * 17, field), op)["events"]["total"] == 17
    assert failure(run(streams([line] * 17, field), op, code=1))[0] == "too_large"


def test_an_endless_stream_ends_as_the_op_says(run):
    result = run(endless, {"stream": {"limit": 3}}, cycles=2)
    assert (result["ops"]["ok"], result["events"]["total"]) == (2, 6)
    result = run(endless, {"stream": {"duration": "200ms"}}, "--timeout=50ms")
    assert result["ops"]["ok"] == 1 and result["latency_ms"]["response"]["min"] >= 199
    assert run(endless, {"stream": "sse", "timeout": "100ms"}, code=1)["errors"] == {"timeout": 1}


def test_a_stream_that_is_cut_off_keeps_its_events(tmp_path, upstream):
    text = (f"target: {upstream(endless).url}\ngrace: 100ms\nops: {{chat: {{stream: sse}}}}\n"
            "phases: {duration: 1m, concurrency: 1}\nstop_when: [events.total >= 3]")
    done = run_weft("load", "--json", "-", "-f", write_workload(tmp_path, text))
    result = json.loads(done.stdout)
    assert result["ops"]["cut_off"] == 1 and result["events"]["total"] >= 3
    streamed_s = result["timeline_ns"]["last_streamed"] / 1e9
    assert result["events"]["rate"] <= 1.01 * result["events"]["total"] / streamed_s


@pytest.mark.parametrize("flag", ["--h2", pytest.param("--h3", marks=needs_http3)])
def test_ending_a_stream_early_keeps_a_multiplexed_connection(launch, authority, upstream, tmp_path,
                                                              flag):
    listener = {**secured(authority.localhost), "http3": flag == "--h3"}
    proxy = launch.serve({"listeners": [listener], "upstreams": {"app": upstream(endless).url},
                          "routes": [{"proxy": "app"}]})
    text = workload(f"https://127.0.0.1:{proxy.port}", {"stream": {"limit": 4}}, 3)
    result = run_workload(tmp_path, text, flag, "-k")
    assert (result["ops"]["ok"], result["events"]["total"]) == (3, 12)
    assert result["connections"]["opened"] == 1


def test_shards_merge_and_thresholds_and_reports_have_the_events(tmp_path, upstream):
    server = upstream(streams([*events("a"), 0.01, *events("b", "c")]))
    file = write_workload(tmp_path, workload(server.url, {"stream": "sse"}, 4))
    shards = [tmp_path / f"{index}.json" for index in range(2)]
    for index, shard in enumerate(shards):
        done = run_weft("load", "-f", file, "--shard", f"{index}/2", "-c2", "--json", shard,
                        "--markdown", tmp_path / "run.md", "--log", tmp_path / "log")
        assert done.returncode == 0, done.stderr
    assert "| chat | 6 |" in (tmp_path / "run.md").read_text()
    assert json.loads((tmp_path / "log").read_text().splitlines()[0])["events"] == 3
    done = run_weft("report", *shards, "--json", "-", "--threshold", "first_event.max < 1ns",
                    "--threshold", "events.total == 12 and chat.events.rate > 0",
                    "--threshold", "chat.event_gap.p99 < 1h")
    merged = json.loads(done.stdout)
    assert [threshold["met"] for threshold in merged["thresholds"][:3]] == [False, True, True]
    assert merged["latency_ms"]["event_gap"]["count"] == 8 and "12 in 4 streams" in done.stderr


def test_a_trace_shows_each_event(tmp_path, upstream):
    text = workload(upstream(streams(CHAT)).url, {
        "stream": {"until": "[DONE]"}, "json": {"max_tokens": 77, "refresh_tokens": "hidden"}})
    shown = run_weft("load", "-f", write_workload(tmp_path, text), "--trace", 1).stdout
    assert "< event 6 at" in shown and "not timed" in shown and "< [DONE]" in shown
    assert '"max_tokens":77' in shown and "hidden" not in shown


def test_a_stream_that_is_still_open_can_be_watched(tmp_path, upstream):
    text = (f"target: {upstream(endless).url}\ngrace: 1ms\n"
            "phases: {duration: 2m, concurrency: 1}\nops: {chat: {stream: sse, timeout: 2m}}")
    port = free_port()
    flags = ["-f", str(write_workload(tmp_path, text)), "--admin", f"127.0.0.1:{port}"]
    with contextlib.closing(Run(flags, columns=80)) as shown:
        shown.port = port
        shown.see(r"Events +[\d.]+k?/s; first p50 .*; gap p50")
        metrics = Metrics(shown.ask("GET /metrics").body.decode())
        assert metrics.total("weft_load_first_event_seconds_count", op="chat") == 1
        assert metrics.total("weft_load_event_gap_seconds_count", op="chat") > 0
        shown.interrupt()


def test_runs_are_compared_by_their_events(tmp_path, upstream):
    text = workload(upstream(streams(CHAT)).url, {"stream": "sse"})
    files = [tmp_path / f"{index}.json" for index in range(6)]
    for file in files:
        file.write_text(json.dumps(run_workload(tmp_path, text)))
    done = run_weft("compare", *files[:3], "--vs", *files[3:], "--json", "-")
    details = json.loads(done.stdout)["details"]
    assert details["events.rate"]["unit"] == "events/s" and "first_event.p50" in details


@pytest.mark.parametrize("op, words", [
    ({"stream": "events"}, "sse"), ({"stream": {"format": "lines", "event": "a"}}, "no type"),
    ({"stream": {"json": "a"}}, "JSON Pointer"),
    ({"stream": {"duration": "2s"}, "timeout": "1s"}, "would time out first")])
def test_mistakes_are_named(tmp_path, op, words):
    done = run_weft("check", write_workload(tmp_path, workload("http://127.0.0.1:1", op)))
    assert done.returncode == 2 and words in done.stderr
