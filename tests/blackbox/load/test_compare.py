"""`weft compare`. A side is made of copies of one run, so that no verdict depends on noise."""

import json
import shutil

import pytest

from support.weft import run_weft


@pytest.fixture
def runs(launch, tmp_path):
    url = launch.command("origin").url

    def make(name, query="", *flags):
        paths = [str(tmp_path / f"{name}-{i}.json") for i in range(3)]
        done = run_weft("load", url + query, "-n", "4", "-c", "4", "--json", paths[0], *flags)
        assert done.returncode == 0, done.stderr
        for path in paths[1:]:
            shutil.copy(paths[0], path)
        return paths
    return make


def compare(before, after, *flags, status=0, says=""):
    done = run_weft("compare", *before, "--vs", *after, *flags)
    assert done.returncode == status, done.stdout + done.stderr
    assert says in done.stdout + done.stderr
    return done.stdout


def test_a_regression_fails_only_the_limits_that_it_passes(runs):
    fast, slow = runs("fast"), runs("slow", "/?delay=700ms", "--seed", "7")
    report = json.loads(compare(fast, slow, "--fail-if", "p95>+5%", "--fail-if", "rate < -5%",
                                "--fail-if=error_rate>1%", "--json", "-", status=3))
    assert [limit["tripped"] for limit in report["fail_if"]] == [True, True, False]
    p95 = report["measures"]["p95"]
    assert p95["after"] >= 700 and 0 < p95["low"] < p95["change"] < p95["high"]
    assert p95["verdict"] == report["measures"]["rate"]["verdict"] == "worse"
    compare(fast, slow, "--fail-if", "p99>+1G%", says="Passed")
    compare(slow, fast, "--fail-if", "p99>+5%", says="better")


def test_equal_runs_give_no_evidence(runs):
    same = runs("same")
    compare(same, same, "--fail-if", "p99>+0%", says="no evidence of a difference")


def test_runs_that_cannot_be_compared_are_refused(runs, tmp_path):
    good, other = runs("good"), runs("other", "", "--timeout", "7s")
    compare(good, other, status=2, says="timeout_s (30.0 against 7.0)")
    compare(good, good[:2], status=2, says="at least 3 runs")
    compare(good, [*good[:2], good[0]], status=2, says="twice")
    compare(good, [*good[:2], str(tmp_path / "lost.json")], status=2, says="lost.json")
    compare(good, good, "--json", good[1], status=2, says="one of the results")
    for limit in "p99", "p99>5ms", "rate<5%", "p99>-5%", ">5%", "ops>+5%", "rte<-5%":
        compare(good, good, "--fail-if", limit, status=2, says="--fail-if")
    assert "missing --vs" in run_weft("compare", *good).stderr
