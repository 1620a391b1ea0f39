"""`weft report`, on results of real runs, some of them relabelled as shards."""

import copy
import json
from pathlib import Path

import pytest

from support.upstream import replies
from support.weft import run_weft


@pytest.fixture
def run(upstream):
    """Makes a result of ten ops, against a server that says where its time went."""
    timing = 'db;desc="a,b;dur=9";dur=2.5, miss, b\xe4d;dur=1, nan;dur=nan, app;DUR="1", app;dur=.5'
    server = upstream(replies(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nServer-Timing: "
                              + timing.encode("latin-1") + b"\r\n\r\n"))

    def make(*flags):
        done = run_weft("load", "--json", "-", "-n10", "-R200", server.url, *flags)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)
    return make


@pytest.fixture
def report(tmp_path):
    def call(results, *flags, status=0, says=""):
        names = [f"{n}.json" for n in range(len(results))]
        for name, result in zip(names, results):
            (tmp_path / name).write_text(result if isinstance(result, str) else json.dumps(result))
        done = run_weft("report", "--json", "-", *names, *flags, cwd=tmp_path)
        assert done.returncode == status, done.stderr
        assert says in " ".join(done.stderr.split())
        return json.loads(done.stdout) if done.stdout else None
    return call


def as_shard(result, index, count, second=0):
    shard = copy.deepcopy(result)
    shard["started_at"] = f"2030-01-31T12:00:{second:02}Z"
    shard["shard"] = {"index": index, "count": count}
    shard["parts"] = [{"shard": index, "started_at": shard["started_at"], "host": "h"}]
    return shard


def warnings(result):
    return {warning["code"] for warning in result["warnings"]}


def test_one_result_comes_out_as_it_went_in(run, report):
    result = run() | {"note": {"kept": [1.5, "é"]}}
    assert report([result]) == result


def test_server_timing_is_added_up_by_name_and_survives_merging(run, report):
    timing = report([run(), run()], says="Server-Timing")["server_timing"]
    assert timing["responses"] == 20
    for kind in "typical", "slowest":
        assert timing[kind]["parts_ms"] == pytest.approx({"db": 2.5, "app": 1.5})
    assert timing["slowest"]["response_ms"] >= timing["typical"]["response_ms"] > 0


def test_whole_runs_follow_one_another(run, report):
    runs = [run(), run()]
    merged = report(runs)
    assert merged["duration_s"] == pytest.approx(sum(each["duration_s"] for each in runs))
    assert merged["rate"]["target"] == 200
    assert merged["ops"]["ok"] == merged["status"]["200"] == merged["attempts_per_op"]["1"] == 20
    assert sum(point["ok"] for point in merged["series"]["points"]) == 20
    assert merged["latency_ms"]["response"]["max"] == max(
        each["latency_ms"]["response"]["max"] for each in runs)
    report([merged, runs[1]], status=2, says="the same run is given twice")


def test_the_rates_of_shards_add_up(run, report):
    result = run()
    merged = report([as_shard(result, index, 3) for index in (2, 0, 1)])
    assert merged["duration_s"] == result["duration_s"]
    assert merged["rate"] == pytest.approx({key: 3 * rate for key, rate in result["rate"].items()})
    assert merged["latency_ms"]["response"]["p50"] == result["latency_ms"]["response"]["p50"]
    assert merged["series"]["points"][0]["p99_ms"] == pytest.approx(
        result["series"]["points"][0]["p99_ms"])
    assert merged["shard"] == {"index": 0, "count": 1}


def test_shards_are_aligned_by_their_start(run, report):
    result = run()
    merged = report([as_shard(result, 0, 2, second=30), as_shard(result, 1, 2)])
    assert merged["series"]["points"][30]["ok"] == result["series"]["points"][0]["ok"]
    assert "shards_apart" in warnings(merged)


def test_a_missing_shard_is_named_and_can_be_merged_in_later(run, report):
    result = run()
    some = report([as_shard(result, 0, 3), as_shard(result, 2, 3)], status=1, says="shard 1 of 3")
    whole = report([some, as_shard(result, 1, 3)])
    assert whole["ops"]["ok"] == 30 and warnings(some) - warnings(whole) == {"shards_missing"}


def test_results_that_do_not_belong_together_are_refused(run, report):
    result = run()
    report([result, result], status=2, says="given twice: in 0.json and in 1.json")
    report([as_shard(result, 1, 2)] * 2, status=2, says="shard 1 of 2 is repeated")
    report([as_shard(result, 0, 2), as_shard(result, 1, 3)], status=2, says="number of shards")
    report([result, run("-R300")], status=2, says="the settings differ")


def test_thresholds_are_judged_on_the_whole(run, report):
    runs = [run(), run()]
    missed = report(runs, "--threshold", "p50<1us", status=3, says="MISSED")
    assert [each["met"] for each in missed["thresholds"]].count(False) == 1
    report([missed], "--threshold", "p50<1h")
    report(runs, "--threshold", "nonsense<1", status=2, says="nonsense")


def test_no_result_is_overwritten_without_force(run, report, tmp_path):
    result = run()
    report([result], "--html", "./0.json", status=2, says="--force")
    assert json.loads((tmp_path / "0.json").read_text()) == result
    report([result], "--html", "out", "--hlog", "./out", status=2, says="cannot both be written")
    report([result], "--html", "0.json", "--force")
    assert (tmp_path / "0.json").read_text().startswith("<")


def test_names_cannot_steer_the_terminal(run, report):
    result = run() | {"stops": [{"phase": "é\x1b[2J", "text": "a\nb", "fails": False}]}
    report([result], says=r"in phase é\x1b[2J: a\x0ab")


def test_a_file_that_is_no_sound_result_is_refused_with_the_cause(run, report):
    result = run()
    report([json.dumps(result)[:-20]], status=2, says="not a whole JSON result")
    report([{"name": "package"}], status=2, says="is not a result")
    report([result | {"format": 2}], status=2, says="is in format 2")
    for key in "ops", "phases", "series", "started_at", "shard", "settings", "timeline_ns":
        report([result | {key: -1}], status=2, says=f'damaged: "{key}"')
    [op] = result["phases"][0]["by_op"].values()
    op["histograms_ns"]["response"]["buckets"].pop()
    report([result], status=2, says='damaged: "histograms_ns"')


def test_the_sample_of_format_1_is_still_read(report):
    sample = json.loads(Path(__file__).with_name("load_result_format_1.json").read_text())
    assert report([sample], says="3 ok") == sample


def test_workloads_that_differ_are_quoted_from_where_they_do(launch, tmp_path):
    url = launch.command("origin").url
    for name in "old", "new":
        (file := tmp_path / f"{name}.yaml").write_text(
            f"headers:\n  X-Long: {'a' * 80}\nops:\n  get: /{name}\n")
        run_weft("load", url, "-f", file, "-n1", "--json", tmp_path / f"{name}.json")
    done = run_weft("report", tmp_path / "old.json", tmp_path / "new.json")
    assert done.returncode == 2 and "get: /old" in done.stderr and "get: /new" in done.stderr
