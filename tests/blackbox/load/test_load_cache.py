"""Response times, split by what Cache-Status says."""

import itertools
import json
import re
from collections import Counter

import pytest

from support.browser import driving
from support.http1 import response
from support.upstream import replies
from support.weft import run_weft

# The values of a response's Cache-Status headers, and its outcome.
SAID = [
    (["weft; hit; ttl=5"], "hit"),
    (['a; fwd=miss, "b, c; fwd=miss";hit'], "hit"),
    (["a; hit", "b; fwd=uri-miss; stored"], "miss"),
    (['a; hit=?0; fwd=vary-miss; collapsed=?0; detail="x; hit"'], "miss"),
    (["a; fwd=stale; fwd-status=200"], "miss"),
    (["a; hit; ttl=-3"], "stale"),
    (["a; fwd=stale; fwd-status=503"], "stale"),
    (["a; fwd=stale; ttl=-3"], "stale"),
    (["a; fwd=stale; fwd-status=304"], "revalidated"),
    (["a; fwd=uri-miss; collapsed"], "collapsed"),
    (["a; fwd=bypass"], "bypass"),
    (["a; fwd=method"], "bypass"),
    (["hit"], None), (['"; ,'], None), ([], None),
]
COUNTS = Counter(outcome for _, outcome in SAID if outcome)


def counts_of(figures):
    return {outcome: times["count"] for outcome, times in figures["cache_latency_ms"].items()}


@pytest.fixture
def server(upstream):
    turns = itertools.cycle(SAID)
    return upstream(lambda connection, _: connection.send(
        response(200, *(f"cache-status: {value}" for value in next(turns)[0]))))


def load(server, *flags):
    done = run_weft("load", server.url, "-n", len(SAID), "-c1", *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_each_outcome_has_its_times_in_the_summary_the_json_and_the_page(server, tmp_path):
    summary = load(server, "--json", tmp_path / "a.json", "--html", tmp_path / "a.html")
    result = json.loads((tmp_path / "a.json").read_text())
    [op] = result["phases"][0]["by_op"].values()
    assert counts_of(result) == counts_of(op) == COUNTS
    assert 0 < result["cache_latency_ms"]["hit"]["max"] <= result["latency_ms"]["response"]["max"]
    assert re.search(r"^Cache-Status .*\n  hit +2 +13.33%", summary, re.M), summary
    with driving(tmp_path / "profile") as tab:
        tab.open((tmp_path / "a.html").as_uri())
        assert re.search(r"by Cache-Status.*\bhit\s+2\s+13.*revalidated", tab.text("main"), re.S)


def test_a_merge_adds_the_outcomes_up(server, tmp_path):
    paths = [tmp_path / f"{number}.json" for number in range(2)]
    for path in paths:
        load(server, "--json", path)
    done = run_weft("report", *paths, "--json", "-")
    assert done.returncode == 0, done.stderr
    assert counts_of(json.loads(done.stdout)) == COUNTS + COUNTS


def test_without_the_header_a_result_says_nothing_of_a_cache(upstream, tmp_path):
    done = run_weft("load", upstream(replies()).url, "-n3", "--json", tmp_path / "a.json")
    assert done.returncode == 0 and "Cache-Status" not in done.stdout
    assert '"cache_' not in (tmp_path / "a.json").read_text()
