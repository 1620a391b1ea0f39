"""What a result of --find-max covers."""

import json

import pytest

from support.weft import run_weft


@pytest.mark.parametrize("earlier", ["", "{name: first, cycles: 7}, "], ids=["alone", "second"])
def test_the_series_covers_the_same_ops_as_the_totals(launch, tmp_path, earlier):
    (file := tmp_path / "workload.yaml").write_text(
        f"ops: {{get: /}}\nphases: [{earlier}{{name: main, duration: 20ms, concurrency: 4}}]")
    done = run_weft("load", launch.command("origin").url, "-f", file, "--find-max",
                    "--threshold", "main.ops < 20", "--json", "-")
    result = json.loads(done.stdout)
    assert len(result["search"]["trials"]) > 1
    assert sum(point["ok"] for point in result["series"]["points"]) == result["ops"]["ok"] > 0
    assert result["start_s"] == result["phases"][0]["start_s"] == 0


def test_a_lenient_threshold_does_not_pass_a_rate_that_the_server_cannot_keep(launch):
    url = launch.command("origin", "--capacity", "2").url + "/?delay=20ms"
    done = run_weft("load", url, "--find-max", "-R", 80, "-d", "500ms", "--threshold", "p99<1m",
                    "--json", "-", timeout=120)
    result = json.loads(done.stdout)
    trials = result["search"]["trials"]
    assert 0 < result["max_rate"] < 120 and not all(trial["kept_up"] for trial in trials)
    assert not trials[0]["confirmation"] and trials[-1]["confirmation"] and trials[-1]["met"]


def test_a_trial_that_never_sent_some_steps_is_not_met(launch, tmp_path):
    (file := tmp_path / "workload.yaml").write_text(
        "grace: 50ms\nops: {a: /, b: {delay: 1h}}\nphases: [{duration: 100ms, rate: 10}]")
    done = run_weft("load", launch.command("origin").url, "-f", file, "--find-max",
                    "--threshold", "error_rate<90%", "--json", "-")
    result = json.loads(done.stdout)
    assert result["max_rate"] is None
    assert not any(trial["met"] for trial in result["search"]["trials"])
    assert "unsent" in {warning["code"] for warning in result["warnings"]}
