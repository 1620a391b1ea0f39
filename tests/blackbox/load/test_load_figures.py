"""Stanzas, the parts of a request's time and measures: in results, merges and comparisons."""

import json
from pathlib import Path

import pytest

from support.http1 import response
from support.upstream import replies
from support.weft import run_weft

SHOP = """
ops:
  list: {path: "/list/{{stanza}}", measure: {balance: {json: /balance}}}
  pay: {path: /pay, delay: 20ms}
phases: [{cycles: 40, concurrency: 8}]
"""
JOURNEYS = """
ops: {list: /list/0, pay: /pay, refuse: /refuse}
phases:
  - cycles: 120
    journeys: {browse: {ops: [list, pay]}, buy: {ops: [list, refuse]}}
"""


def shop(offset=0):
    """The balances of 20 stanzas run from -2.5 to 2.25."""
    def script(connection, request):
        path = request.target.split("/")
        balance = (int(path[2]) - 10) / 4 + offset if path[1] == "list" else None
        connection.send(response(409 if path[1] == "refuse" else 200,
                                 body=json.dumps({"balance": balance})))
    return script


def weft(*words, status=0):
    done = run_weft(*words, "--json", "-")
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout), " ".join(done.stderr.split())


@pytest.fixture
def load(upstream, tmp_path):
    usual = upstream(shop())

    def run(text, *flags, server=usual, status=0):
        (path := tmp_path / "workload.yaml").write_text(text)
        return weft("load", server.url, "-f", path, *flags, status=status)
    return run


@pytest.fixture
def save(tmp_path):
    def write(*results):
        first = len(list(tmp_path.glob("*.json")))
        paths = [tmp_path / f"{first + i}.json" for i in range(len(results))]
        for path, result in zip(paths, results):
            path.write_text(json.dumps(result))
        return paths
    return write


def test_a_stanza_lasts_from_its_first_op_to_its_last(load):
    result, summary = load(SHOP, "--threshold", "stanza.min >= 20ms and stanzas.ok == 20")
    assert result["stanzas"] == {"total": 20, "ok": 20, "failed": 0, "cut_off": 0}
    assert result["latency_ms"]["stanza"]["count"] == 20
    assert "Stanzas 20: 20 ok, 0 failed" in summary and " stanza " in summary


def test_journeys_are_counted_apart_and_merge(load, save):
    limits = "buy.stanzas.error_rate == 100% and browse.stanzas.failed == 0"
    whole, summary = load(JOURNEYS, "--threshold", limits, "--seed", 1)
    assert "Journey stanzas errors" in summary
    shards = [load(JOURNEYS, "--seed", 1, "--shard", f"{i}/2")[0] for i in range(2)]
    merged, _ = weft("report", *save(*shards), "--threshold", limits)
    counts = [{name: part["stanzas"] for name, part in each["phases"][0]["by_journey"].items()}
              for each in (whole, merged)]
    assert counts[0] == counts[1] and merged["stanzas"] == whole["stanzas"]
    assert counts[0]["buy"]["failed"] == whole["stanzas"]["failed"] == whole["ops"]["failed"] > 0


def test_a_measure_may_be_negative_and_fractional(load, save):
    limits = "balance.min == -2.5 and list.balance.p50 == -0.25 and balance.count == 20"
    whole, summary = load(SHOP, "--threshold", limits)
    balance = whole["measures"]["balance"]
    assert balance.items() >= {"sum": -2.5, "mean": -0.125, "max": 2.25}.items()
    assert "balance 20 -2.5 -0.125 -0.25 2.25 2.25" in summary
    shards = [load(SHOP, "--shard", f"{i}/2")[0] for i in range(2)]
    assert weft("report", *save(*shards), "--threshold", limits)[0]["measures"] == whole["measures"]


def test_a_measure_that_is_never_found_is_told(load):
    result, _ = load(SHOP.replace("json: /balance", "json: /misspelt"))
    assert "measures" not in result
    assert "measure_missing" in [warning["code"] for warning in result["warnings"]]


@pytest.mark.parametrize("use", ["setup: [list]\nphases: [",
                                 "phases: [{ops: list, cycles: 1, record: false}, "])
def test_a_measure_that_is_not_recorded_is_not_missed(load, use):
    result, _ = load(SHOP.split("phases")[0] + use + "{ops: pay, cycles: 1}]")
    assert "measure_missing" not in [warning["code"] for warning in result["warnings"]]


@pytest.mark.parametrize("condition", ["balance.max > 0", "stanzas.ok > 3", "first_byte.max > 0"])
def test_the_figures_can_stop_a_run(load, condition):
    result, _ = load(SHOP.replace("cycles: 40", f"duration: 2m, stop_when: ['{condition}']"))
    assert result["outcome"] == "stopped" and condition in result["stops"][0]["text"]


@pytest.mark.parametrize("damage", [{"measure_buckets": {}}, {"measures": {"balance": {}}},
                                    {"measure_buckets": {"balance": [[1e300, 20]]}}])
def test_a_damaged_measure_is_refused(load, save, damage):
    result, _ = load(SHOP)
    result["phases"][0]["by_op"]["list"] |= damage
    done = run_weft("report", *save(result))
    assert done.returncode == 2 and "damaged" in done.stderr


def test_only_a_new_connection_has_a_connect_time(upstream):
    result, _ = weft("load", upstream(replies()).url, "-n10", "-c2", "--threshold",
                     "connect.max > 0 and first_byte.max <= service.max")
    counts = {name: time["count"] for name, time in result["latency_ms"].items()}
    assert (counts["connect"], counts["tls"], counts["first_byte"]) == (
        result["connections"]["opened"], 0, 10)


def test_each_handshake_has_a_tls_time(upstream, authority):
    server = upstream(replies(), tls=authority.localhost.server_context())
    result, _ = weft("load", server.url, "-k", "-n6", "-c2", "--threshold", "tls.min > 0")
    assert result["latency_ms"]["tls"]["count"] == result["connections"]["opened"] == 2


def test_a_merge_keeps_a_parallel_group_out_of_the_totals(load, save):
    text = """
        ops: {list: /list/0, pay: /pay, page: {parallel: [list, pay]}}
        phases: [{cycles: 20, users: 2}]"""
    shards = [load(text, "--seed", 1, "--shard", f"{i}/2")[0] for i in range(2)]
    merged, _ = weft("report", *save(*shards), "--threshold", "page.ok == 10 and ok == 20")
    page = merged["phases"][0]["by_op"]["page"]
    assert page["latency_ms"]["response"]["count"] == 10
    assert merged["latency_ms"]["response"]["count"] == merged["ops"]["total"] == 20


def test_what_an_older_file_lacks_is_absent_from_a_merge(upstream, save):
    old = json.loads(Path(__file__).with_name("load_result_format_1.json").read_text())
    new, _ = weft("load", upstream(replies()).url, "-n3", "-R100")
    assert new["series"]["points"][0]["target_rate"] > 0
    new["settings"] = old["settings"]
    merged, summary = weft("report", *save(old, new), "--threshold", "first_byte.p50<1h", status=3)
    assert merged["ops"]["ok"] == 6 and "first_byte.p50 had no samples" in summary
    assert set(merged["latency_ms"]) == {"response", "service", "wait", "ok"}
    assert "stanzas" not in merged and "target_rate" not in merged["series"]["points"][0]
    assert weft("report", *save(merged))[0] == merged and "first_byte " not in summary

    compared, _ = weft("compare", *save(old, old, old), "--vs", *save(new, new, new))
    assert compared["details"] == {} and "p99" in compared["measures"]


def test_a_comparison_goes_into_ops_stanzas_and_measures(load, upstream, save):
    before, after = load(SHOP)[0], load(SHOP, server=upstream(shop(-0.125)))[0]
    compared, table = weft("compare", *save(*[before] * 3), "--vs", *save(*[after] * 3),
                           "--fail-if", "balance.mean<-50%", status=3)
    details = compared["details"]
    assert details.keys() >= {"list.p99", "pay.error_rate", "stanza.p50", "first_byte.p50"}
    assert details["balance.mean"].items() >= {"before": -0.125, "after": -0.25, "change": -100,
                                               "verdict": "lower"}.items()
    assert "pay.p99" in table


def test_the_series_follows_the_rate_that_was_asked_for(load):
    result, _ = load("ops: {pay: /pay}\nphases: [{duration: 1500ms, rate: 20}]")
    first = result["series"]["points"][0]
    assert (first["target_rate"], first["users"]) == (20, None)
