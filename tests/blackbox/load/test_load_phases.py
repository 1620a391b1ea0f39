"""How a workload's phases run: pacing, error policies, stop conditions and the search."""

import itertools
import json

import pytest

from support.http1 import response
from support.upstream import replies, stalls
from support.weft import SANITIZED, peak_memory_of, run_weft


@pytest.fixture
def run(tmp_path):
    def run_workload(server, ops, *phases, flags=(), status=0, **more):
        file = tmp_path / "workload.yaml"
        file.write_text(json.dumps({"target": server.url, "ops": ops, "phases": phases, **more}))
        done = run_weft("load", "--json", "-", "-f", file, *flags, timeout=90)
        assert done.returncode == status, done.stderr
        return {**json.loads(done.stdout), "log": done.stderr}
    return run_workload


def statuses(*codes):
    cycle = itertools.cycle(codes)
    return lambda connection, _: connection.send(response(next(cycle)))


@pytest.mark.threads
def test_phases_run_in_order_and_only_recorded_ones_count(upstream, run):
    server = upstream(replies())
    result = run(server, {"a": "/a/{{cycle}}", "b": "/b/{{cycle}}"},
                 {"name": "warm", "ops": ["a"], "cycles": 30, "record": False},
                 {"name": "main", "ops": ["b"], "cycles": 50})
    seen = [request.target for request in server.requests]
    assert sorted(seen[:30]) == sorted(f"/a/{n}" for n in range(30))
    assert sorted(seen[30:]) == sorted(f"/b/{n}" for n in range(50))
    assert result["ops"]["total"] == 50
    assert [phase["name"] for phase in result["phases"]] == ["main"]


def test_a_ramp_sends_the_area_under_it(launch, run):
    result = run(launch.command("origin"), {"get": "/"},
                 {"name": "ramp", "duration": "500ms", "rate": {"from": 100, "to": 700}})
    assert result["ops"]["ok"] in (200, 201)
    assert result["rate"]["target"] == pytest.approx(400, rel=0.01)


def test_a_flow_waits_its_delay_and_does_not_count_it(launch, run):
    result = run(launch.command("origin"), {"a": "/", "b": {"path": "/", "delay": "600ms"}},
                 {"name": "main", "cycles": 4, "concurrency": 2})
    assert result["ops"]["ok"] == 4 and result["duration_s"] >= 0.6
    assert result["latency_ms"]["response"]["min"] < 300


def test_an_op_keeps_to_its_own_rate(launch, run):
    result = run(launch.command("origin"), {"slow": {"path": "/", "rate": 20}},
                 {"name": "main", "cycles": 9, "concurrency": 4})
    assert result["ops"]["ok"] == 9 and result["duration_s"] >= 0.39


@pytest.mark.threads
def test_a_background_phase_ends_with_the_others(launch, run):
    result = run(launch.command("origin"), {"noise": "/", "get": "/?delay=50ms"},
                 {"name": "noise", "ops": ["noise"], "rate": 200, "background": True},
                 {"name": "one", "ops": ["get"], "cycles": 3, "concurrency": 1},
                 {"name": "two", "ops": ["get"], "cycles": 3, "concurrency": 1})
    counts = {phase["name"]: phase["ops"]["ok"] for phase in result["phases"]}
    assert counts["one"] == counts["two"] == 3 and counts["noise"] >= 55
    assert result["outcome"] == "completed"


@pytest.mark.threads
def test_attempts_and_results_are_counted_apart(upstream, run):
    retries = {"attempts": 3, "backoff": {"min": "1ms"}}
    result = run(upstream(statuses(503, 503, 200, 404)), {"get": {"path": "/", "retries": retries}},
                 {"name": "main", "cycles": 10, "concurrency": 1})
    assert (result["ops"]["ok"], result["ops"]["failed"]) == (5, 5)
    assert result["attempts"] == {"total": 20, "ok": 5, "failed": 15}
    assert result["attempts_per_op"] == {"1": 5, "3": 5}
    assert result["errors"] == {"status_503": 10, "status_404": 5}


def test_the_first_matching_error_rule_wins(upstream, run):
    retries = {"attempts": 2, "backoff": {"min": "1ms"}}
    result = run(upstream(statuses(429, 200, 500)), {"get": {"path": "/", "retries": retries}},
                 {"name": "main", "cycles": 40, "concurrency": 1,
                  "errors": "status_429: retry,count; status_...: warn,count; status_500: stop"})
    assert result["attempts_per_op"] == {"1": 20, "2": 20}
    assert result["outcome"] == "completed"
    warnings = [line for line in result["log"].splitlines() if "warning" in line and "500" in line]
    assert 1 <= len(warnings) < 10


def test_the_verb_stop_ends_the_phase_at_its_error(upstream, run):
    server = upstream(statuses(200, 200, 401))
    result = run(server, {"get": "/"},
                 {"name": "main", "cycles": 1000, "concurrency": 1, "errors": "status_401: stop"})
    assert result["outcome"] == "stopped"
    assert len(server.requests) == 3 and "401" in result["stops"][0]["text"]


@pytest.mark.parametrize("then, outcome, status", [("stop", "stopped", 0), ("fail", "failed", 3)])
def test_a_stop_condition_says_which_values_tripped_it(upstream, run, then, outcome, status):
    result = run(upstream(statuses(200, 500)), {"get": "/"},
                 {"name": "main", "duration": "1m", "rate": 200,
                  "stop_when": [{"when": "error_rate > 10%", "then": then}]}, status=status)
    assert result["outcome"] == outcome and 50 <= result["ops"]["total"] < 6000
    assert "error_rate was" in result["stops"][0]["text"]


@pytest.mark.threads
def test_abort_cancels_the_ops_in_flight(upstream, run):
    result = run(upstream(stalls), {"get": "/"},
                 {"name": "main", "duration": "1m", "concurrency": 4,
                  "stop_when": [{"when": "elapsed > 200ms", "then": "abort"}]},
                 flags=["--grace", "2m"], status=3)
    assert result["ops"]["cut_off"] == result["ops"]["total"] == 4


def test_a_throttle_finds_a_rate_limit(launch, run):
    server = launch.serve({"routes": [{"origin": True, "rate_limit": {"rate": 300, "burst": 20}}]})
    result = run(server, {"get": "/"}, {"name": "main", "duration": "4s", "rate": 3000,
                                        "throttle": {"max_failed": "5%"}})
    assert result["ops"]["ok"] > 500
    assert result["attempts"]["failed"] < 0.15 * result["attempts"]["total"]


@pytest.mark.skipif(SANITIZED, reason="a sanitizer lowers the origin's capacity")
def test_the_search_finds_the_capacity(launch):
    origin = launch.command("origin", "--capacity", 8)
    done = run_weft("load", f"{origin.url}/?delay=20ms", "--find-max", "--threshold", "p99<250ms",
                    "-d", "1s", "--json", "-", timeout=90)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["max_rate"] == pytest.approx(400, rel=0.2)


@pytest.mark.skipif(SANITIZED, reason="a sanitizer holds on to freed memory")
def test_memory_does_not_grow_with_the_ops(launch):
    origin = launch.command("origin")

    def peak(count):
        return peak_memory_of("load", origin.url, "-n", count, "-t1", "--pipeline", "32")
    assert peak("2M") < peak("200k") + (2 << 20)
