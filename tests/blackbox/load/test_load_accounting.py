"""What a run admits to: ops that it skipped, resent or never sent, and why ops failed."""

import itertools
import json
import time

import pytest

from support.http1 import response
from support.upstream import replies, stalls
from support.weft import SANITIZED, peak_memory_of, run_weft

LOGIN = {"path": "/login", "capture": {"id": {"json": "/id"}}}


def outcome(done, status=0):
    assert done.returncode == status, done.stderr
    result = json.loads(done.stdout)
    return {**result, "summary": " ".join(done.stderr.split()),
            "warned": {warning["code"]: warning["text"] for warning in result["warnings"]},
            "by_op": result["phases"][0]["by_op"]}


@pytest.fixture
def run(tmp_path):
    def run_workload(server, ops, *phases, flags=(), status=0, **more):
        file = tmp_path / "workload.yaml"
        file.write_text(json.dumps({"target": server.url, "ops": ops, "phases": phases, **more}))
        return outcome(run_weft("load", "--json", "-", "-f", file, *flags, timeout=90), status)
    return run_workload


@pytest.fixture
def merge(tmp_path):
    def merge_results(*results, flags=(), status=0):
        files = [tmp_path / f"part-{number}.json" for number in range(len(results))]
        for file, result in zip(files, results):
            file.write_text(json.dumps(result))
        return outcome(run_weft("report", *files, "--json", "-", *flags), status)
    return merge_results


def from_another_host(result):
    return {**result, "parts": [{**result["parts"][0], "host": "another"}]}


def answers(answer):
    return lambda connection, request: connection.send(answer(request))


def test_ops_that_lack_a_capture_are_told_by_op_with_the_reason(upstream, run):
    result = run(upstream(replies(response(body="{}"))), {"login": LOGIN, "pay": "/pay/{{id}}"},
                 {"cycles": 20}, thresholds=["skipped == 0", "pay.skipped == 10"], status=3)
    (reason,) = result["by_op"]["pay"]["skip_reasons"]
    assert reason["count"] == 10 and "capture" in reason["detail"]
    assert "pay was skipped 10 of 10 times" in result["warned"]["skipped"]
    assert f"Skipped pay (10 of 10): {reason['detail']}" in result["summary"]
    assert [verdict["met"] for verdict in result["thresholds"][:2]] == [False, True]


@pytest.mark.parametrize("condition, skipped, warns", [
    ("stanza < 3", 7, False), ("stanza > 99", 10, True)])
def test_an_if_gives_a_warning_only_if_it_never_holds(upstream, run, condition, skipped, warns):
    result = run(upstream(replies()), {"a": "/", "b": {"if": condition}}, {"cycles": 20})
    assert result["by_op"]["b"]["skip_reasons"] == [
        {"detail": "its `if` did not hold", "count": skipped}]
    assert ("skipped" in result["warned"]) == warns


def test_steps_behind_a_delay_are_unsent_and_have_no_latency(upstream, run, merge):
    result = run(upstream(replies()), {"a": "/", "b": {"delay": "1h"}, "c": "/"},
                 {"duration": "500ms", "rate": 30}, grace="1s", thresholds=["unsent == 0"],
                 status=3)
    assert [op["ops"]["unsent"] for op in result["by_op"].values()] == [0, 5, 5]
    assert result["latency_ms"]["response"]["count"] == result["ops"]["ok"] == 5
    assert result["warned"]["unsent"].startswith("10 steps")
    assert merge(result)["ops"] == result["ops"]


def test_steps_behind_an_op_that_is_cut_off_are_unsent(upstream, run):
    result = run(upstream(stalls), {"login": LOGIN, "pay": "/pay"},
                 {"duration": "500ms", "concurrency": 3}, grace="100ms",
                 thresholds=["cut_off == 3", "unsent == 3", "error_rate == 100%"], status=1)
    assert all(verdict["met"] for verdict in result["thresholds"]), result["thresholds"]


def test_dropped_requests_are_counted_as_resent(upstream, run):
    count = itertools.count(1)
    server = upstream(lambda connection, _:
                      connection.send(response()) if next(count) % 10 else connection.close())
    result = run(server, {"get": "/"}, {"cycles": 50, "concurrency": 1},
                 thresholds=["resent == 0"], status=3)
    assert result["thresholds"][0]["values"] == "resent was 5"
    assert "resent" in result["warned"] and "50 ok, 0 failed; 5 resent" in result["summary"]


def test_think_time_and_gaps_do_not_lower_the_rates_of_flows(launch, run, merge):
    origin, ops = launch.command("origin"), {"a": "/", "b": {"delay": "1500ms"}}
    phases = [{"name": name, "duration": "1s", "rate": 60} for name in ("one", "two")]
    result = run(origin, ops, *phases)
    assert "of 60/s asked for" in result["summary"]
    for figures in result, *result["phases"], merge(result, from_another_host(result)):
        assert figures["rate"]["target"] == pytest.approx(60)
        assert 45 < figures["rate"]["sent"] <= 60.001


def test_a_mean_rate_has_few_digits_and_a_closed_phase_leaves_none(launch, run):
    origin, first = launch.command("origin"), {"name": "a", "duration": "100ms", "rate": 100}
    assert "of 166.7/s asked for" in run(origin, {"get": "/"}, first,
                                         {"name": "b", "duration": "200ms", "rate": 200})["summary"]
    mixed = run(origin, {"get": "/"}, first, {"name": "b", "cycles": 50})
    assert mixed["rate"]["target"] is None and "/s sent, of" not in mixed["summary"]


def test_fast_failures_do_not_flatter_the_latency_of_successes(upstream, run, merge):
    def answer(request):
        if int(request.target[1:]) % 8 > 1:
            return response(503)
        time.sleep(0.1)
        return response()
    server = upstream(answers(answer))
    shards = [run(server, {"pay": "/{{cycle}}"}, {"cycles": 32, "concurrency": 8},
                  flags=["--shard", f"{shard}/2"], seed=1) for shard in range(2)]
    whole = merge(*shards, flags=["--threshold", "pay.ok.min >= 100ms"], status=3)
    assert whole["latency_ms"]["ok"]["count"] == 8 and whole["latency_ms"]["ok"]["min"] >= 100
    assert "ok only" in whole["summary"] and whole["thresholds"][0]["met"]


def test_a_result_without_the_latency_of_successes_claims_none(upstream, run, merge):
    server = upstream(answers(lambda request: response(200 if request.target == "/0" else 503)))
    old = run(server, {"get": "/{{cycle}}"}, {"cycles": 2})
    del old["phases"][0]["by_op"]["get"]["histograms_ns"]["ok"]
    twice = merge(old, from_another_host(old), flags=["--threshold", "ok.p99 < 1h"], status=3)
    assert "ok" not in twice["latency_ms"]
    assert twice["thresholds"][0]["values"] == "ok.p99 had no samples"


def test_each_check_that_fails_keeps_a_few_samples_through_a_merge(upstream, run, merge):
    def answer(request):
        number = int(request.target[1:])
        state = f"lost-{number}" if number < 96 else "paid"
        return response(body=json.dumps({"state": state, "total": 0}))
    ops = {"pay": {"path": "/{{cycle}}", "verify": {"json": {"/state": "paid", "/total": 5}}}}
    server = upstream(answers(answer))
    whole = merge(*(run(server, ops, {"cycles": 100, "concurrency": 4}, seed=1, status=1,
                        flags=["--shard", f"{shard}/2"]) for shard in range(2)))
    samples = whole["by_op"]["pay"]["failure_samples"]
    assert {sample["class"] for sample in samples} == {"verify"} and len(samples) == 6
    assert [sample["count"] for sample in samples if "/total" in sample["detail"]] == [4]
    assert all(f"pay ({sample['count']}): {sample['detail']}" in whole["summary"]
               for sample in samples)


@pytest.mark.parametrize("path, cycles, warns", [
    ("/{{users.id}}", 3, False), ("/{{users.id}}", 4, True), ("/", 4, False)])
def test_rows_that_are_used_again_are_told(upstream, run, tmp_path, path, cycles, warns):
    (file := tmp_path / "users.csv").write_text("id\n1\n2\n3\n")
    result = run(upstream(replies()), {"get": path}, {"cycles": cycles}, data={"users": str(file)})
    assert ("users" in result["warned"].get("data_wrapped", "")) == warns


def test_a_short_timed_phase_takes_its_rows_from_the_top(upstream, run):
    server = upstream(stalls)
    run(server, {"get": "/{{stanza}}"}, {"duration": "300ms", "concurrency": 4},
        flags=["-t4", "--timeout", "100ms"], status=1)
    assert max(int(request.target[1:]) for request in server.requests) < 20


def test_connections_take_turns_at_the_addresses_that_answer(upstream):
    script = replies(response(200, "Connection: close"), close=True)
    first = upstream(script)
    third = upstream(script, host="127.0.0.3", port=first.port)
    outcome(run_weft("load", f"http://shop.test:{first.port}/", "-n", 40, "-c", 1, "--json", "-",
                     "--resolve", f"shop.test:{first.port}:127.0.0.1,127.0.0.2,127.0.0.3"))
    assert 18 <= len(first.requests) == 40 - len(third.requests) <= 22


@pytest.mark.skipif(SANITIZED, reason="the sanitizers have their own allocators")
@pytest.mark.parametrize("phases", [
    [{"cycles": 4000, "concurrency": 8}],
    [{"name": f"p{n}", "ops": [f"op{n}"], "cycles": 8} for n in range(300)],
], ids=["one phase", "many phases"])
def test_memory_grows_with_the_ops_that_are_used(launch, tmp_path, phases):
    (file := tmp_path / "workload.yaml").write_text(json.dumps({
        "target": launch.command("origin").url, "ops": {f"op{n}": "/" for n in range(2000)},
        "phases": phases}))
    assert peak_memory_of("load", "-f", file, "-t8") < 200 << 20


def test_a_strict_check_fails_on_a_workload_with_a_warning(tmp_path):
    (file := tmp_path / "workload.yaml").write_text(json.dumps({
        "target": "http://127.0.0.1:1",
        "ops": {"get": {"capture": {"id": {"json": "/{{cycle}}"}}}}}))
    lenient, strict = run_weft("check", file), run_weft("check", "--strict", file)
    assert (lenient.returncode, strict.returncode) == (0, 2) and "warning" in lenient.stderr
