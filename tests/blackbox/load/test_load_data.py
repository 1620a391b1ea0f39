"""Which rows of a data file stanzas and users get."""

import json

import pytest

from support.upstream import replies
from support.weft import run_weft
from support.workloads import run_workload


@pytest.fixture
def run(upstream, tmp_path):
    """Gives the paths that were asked for, split at their slashes, and the warnings' codes."""
    def run_with_rows(rows, table, ops, phases, *flags):
        server = upstream(replies())
        (tmp_path / "rows.csv").write_text("id\n" + "".join(f"{row}\n" for row in range(rows)))
        file = tmp_path / "workload.yaml"
        file.write_text(f"target: {server.url}\ndata: {{t: {{file: rows.csv, {table}}}}}\n"
                        f"ops: {json.dumps(ops)}\nphases: {phases}\n")
        done = run_weft("load", "--json", "-", "-f", str(file), *flags)
        assert done.returncode == 0, done.stderr
        return ([tuple(request.target[1:].split("/")) for request in server.requests],
                {warning["code"] for warning in json.loads(done.stdout)["warnings"]})
    return run_with_rows


def ids(paths):
    return sorted(int(path[0]) for path in paths)


def test_unique_rows_last_over_phases_and_workers_until_they_run_out(run):
    paths, warnings = run(100, "order: unique", {"pay": "/{{t.id}}"},
                          "[{cycles: 30, record: false}, {duration: 1h, concurrency: 8}, "
                          "{cycles: 5}]",
                          "--workers", "2")
    assert ids(paths) == list(range(100))
    assert "data_exhausted" in warnings and "data_wrapped" not in warnings


def test_a_paced_phase_ends_when_its_rows_run_out(run):
    paths, warnings = run(20, "order: unique", {"pay": "/{{t.id}}"}, "[{duration: 1h, rate: 500}]")
    assert ids(paths) == list(range(20)) and "data_exhausted" in warnings


def test_shards_of_counted_phases_send_what_one_process_would(run):
    def sent(*flags):
        paths, warnings = run(15, "order: unique", {"pay": "/{{t.id}}/{{stanza}}"},
                              "[{cycles: 5}, {cycles: 5}, {cycles: 5}]", "--seed", "1", *flags)
        assert "data_exhausted" not in warnings
        return paths
    whole = sent("--workers", "2")
    assert ids(whole) == list(range(15))
    assert sorted(sent("--shard", "0/2") + sent("--shard", "1/2")) == sorted(whole)


def test_shards_of_a_timed_phase_share_no_unique_row(run):
    paths = [path for shard in ("0/3", "1/3", "2/3")
             for path in run(31, "order: unique", {"pay": "/{{t.id}}"}, "[{duration: 1h}]",
                             "--shard", shard, "--seed", "1")[0]]
    assert ids(paths) == list(range(31))


def test_an_op_that_is_left_out_uses_up_no_row(run):
    paths, warnings = run(3, "order: unique", {"pay": {"path": "/{{t.id}}", "if": "stanza >= 7"}},
                          "[{cycles: 10}]")
    assert ids(paths) == [0, 1, 2] and "data_exhausted" not in warnings


@pytest.mark.parametrize("order", ["sequential", "unique", "random"])
@pytest.mark.parametrize("load", ["concurrency: 4", "users: 4"])
def test_the_ops_of_a_stanza_see_one_row(run, order, load):
    paths, warnings = run(1000, f"order: {order}",
                          {"a": "/{{t.id}}/{{stanza}}", "b": "/{{t.id}}/{{stanza}}"},
                          f"[{{cycles: 40, {load}}}]", "--seed", "1")
    assert len(paths) == 40 and len(set(paths)) == 20 and len(set(ids(paths))) > 17
    assert not warnings & {"data_wrapped", "data_exhausted"}


def test_ops_that_run_side_by_side_see_one_unique_row(run):
    ops = {"a": "/{{t.id}}", "b": "/{{t.id}}", "both": {"parallel": ["a", "b"]}}
    paths, _ = run(10, "order: unique", ops, "[{duration: 1h, concurrency: 2, ops: [both]}]")
    assert ids(paths) == sorted(2 * list(range(10)))


def test_random_rows_follow_the_seed_and_do_not_wrap(run):
    def sent(seed, workers):
        paths, warnings = run(5, "order: random", {"a": "/{{t.id}}/{{cycle}}"}, "[{cycles: 60}]",
                              "--seed", seed, "--workers", workers)
        assert set(ids(paths)) == set(range(5)) and "data_wrapped" not in warnings
        return sorted(paths)
    assert sent("1", "1") == sent("1", "2") != sent("2", "1")


@pytest.mark.parametrize("order", ["sequential", "unique", "random"])
def test_a_user_keeps_its_row(run, order):
    ops = {"login": {"path": "/{{t.id}}", "let": {"who": "{{t.id}}"}}, "read": "/{{t.id}}/{{who}}"}
    paths, warnings = run(1000, f"per: user, order: {order}", ops,
                          "[{users: 3, cycles: 30, once: [login], ops: [read]}]", "--seed", "1")
    reads = [path for path in paths if len(path) == 2]
    assert reads and all(row == who for row, who in reads)
    assert len(paths) - len(reads) == len(set(ids(paths))) == 3 and "data_wrapped" not in warnings


def test_users_that_share_a_row_are_told_of(run):
    paths, warnings = run(2, "per: user", {"login": "/{{t.id}}", "read": "/9"},
                          "[{users: 3, cycles: 3, once: [login], ops: [read]}]")
    assert [row for row in ids(paths) if row != 9] == [0, 0, 1] and "data_wrapped" in warnings


@pytest.mark.parametrize("load", ["users: 8", "users: 8, once: [login]", "users: 8, rate: 400",
                                  "rate: 2000, once: [login]"])
def test_users_that_have_a_unique_row_go_on_without_the_others(run, load):
    ops = {"login": "/{{t.id}}", "read": {"path": "/{{t.id}}/read", "delay": "10ms"}}
    paths, warnings = run(3, "per: user, order: unique", ops,
                          f"[{{cycles: 30, ops: [read], {load}}}]", "--workers", "1")
    assert sum(len(path) == 2 for path in paths) == 30 and set(ids(paths)) == {0, 1, 2}
    assert "data_exhausted" in warnings


@pytest.mark.parametrize("load", ["cycles: 9", "duration: 1h", "duration: 1h, rate: 100"])
def test_a_phase_ends_if_none_of_its_users_gets_a_row(run, load):
    paths, warnings = run(2, "per: user, order: unique", {"read": "/{{t.id}}"},
                          f"[{{users: 4, cycles: 20}}, {{users: 4, {load}}}]", "--workers", "2",
                          "--threshold", "error_rate < 50%")
    assert len(paths) == 20 and "data_exhausted" in warnings


def test_a_rate_that_needs_more_users_than_there_are_rows_asks_for_rows(upstream, tmp_path):
    (tmp_path / "rows.csv").write_text("id\n1\n")
    result = run_workload(tmp_path, f"""
        target: {upstream(replies()).url}
        data: {{t: {{file: rows.csv, per: user, order: unique}}}}
        ops: {{a: "/{{{{t.id}}}}", b: {{path: /b, delay: 30ms}}}}""", "-R1000", "-n16", "-t1")
    assert "add rows to the data" in json.dumps(result["warnings"])


def test_a_search_ends_when_its_rows_run_out(upstream, tmp_path):
    (tmp_path / "rows.csv").write_text("id\n1\n2\n3\n")
    result = run_workload(tmp_path, f"""
        target: {upstream(replies()).url}
        data: {{t: {{file: rows.csv, order: unique}}}}
        ops: {{pay: "/{{{{t.id}}}}"}}""", "--find-max", "--threshold", "p99 < 1m", code=3)
    assert result["outcome"] == "failed" and "unique rows ran out" in result["stops"][0]["text"]
    assert result["ops"]["ok"] == 3
