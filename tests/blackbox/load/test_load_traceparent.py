"""Traces that `weft load` starts, and the ids that it reports."""

import json
import re
import time

import pytest

from support.http1 import response
from support.upstream import replies
from support.weft import run_weft


def test_the_slowest_ops_are_listed_with_the_ids_that_were_sent(upstream, tmp_path):
    def script(connection, _):
        is_slow = len(server.requests) == 3
        time.sleep(0.2 if is_slow else 0)
        connection.send(response(202 if is_slow else 200))
    server, path = upstream(script), tmp_path / "result.json"
    done = run_weft("load", server.url, "-n7", "-c1", "--traceparent=100%", "--json", path,
                    "-H", "TraceParent: mine")
    sent = [re.fullmatch(r"00-([0-9a-f]{32})-[0-9a-f]{16}-01", *each.values("traceparent"))[1]
            for each in server.requests]
    result = json.loads(path.read_text())
    op, = result["phases"][0]["by_op"].values()
    listed = {trace["trace_id"]: trace for trace in op["slowest_traces"]}
    assert len(set(sent)) == 7 and len(listed) == 5 and set(listed) < set(sent)
    assert listed[sent[2]]["service_ms"] >= 200 and listed[sent[2]]["status"] == 202
    times = [trace["service_ms"] for trace in listed.values()]
    assert times == sorted(times, reverse=True)
    assert times[0] == pytest.approx(result["latency_ms"]["service"]["max"], rel=0.01)
    for summary in done.stdout, run_weft("report", path).stdout:
        assert re.findall(r"^  ([0-9a-f]{32}) .* yes$", summary, re.M) == list(listed)


def test_the_share_sets_the_sampled_flag_and_no_flag_sends_no_header(upstream):
    server = upstream(replies())
    assert "Slowest" not in run_weft("load", server.url, "-n1", "-c1").stdout
    assert server.requests.pop().get("traceparent") is None
    run_weft("load", server.url, "-n400", "-c2", "--traceparent=25%")
    flags = [each.get("traceparent")[-2:] for each in server.requests]
    assert 40 < flags.count("01") < 170 and flags.count("01") + flags.count("00") == 400
