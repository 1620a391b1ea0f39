"""After a fault in a fill or in one of its waiters, each client has a whole and correct response or
a failure that it can see, nothing wrong is stored, and nobody is left waiting.

With WEFT_FAULT_SEEDS set, a fault strikes at every one of its chances.
"""

import contextlib
import itertools
import select

import pytest

from support.fault_traffic import Client, Scenario, content, in_pieces
from support.faults import IS_THOROUGH, Bench
from support.http1 import CHUNKED, chunk, last_chunk, response

CROWD, MAX_OBJECT = 3, 100_000
MOST_TURNS = 1000 if IS_THOROUGH else 25
CACHE_CONTROL = {"fresh": "max-age=600", "private": "private", "revalidated": "max-age=0",
                 "stale": "max-age=1, stale-while-revalidate=600"}
INTERRUPTIONS = "cancel", "deadline", "shutdown"
STORED_FIRST = "revalidated", "stale"
SCENARIOS = {
    "small": Scenario(policy="fresh"),
    "streamed": Scenario(policy="fresh", framing="pieces", size=90_000),
    "outgrown": Scenario(policy="fresh", framing="pieces", size=2 * MAX_OBJECT),
    "h2-client": Scenario("h2", policy="fresh", size=40_000),
    "private": Scenario(policy="private"),
    "revalidated": Scenario(policy="revalidated"),
    "stale": Scenario(policy="stale"),
}


def serve(connection, asked):
    _, _, policy, framing, size, token = asked.target.split("/")
    body = content(token, int(size))
    fields = (f"Token: {token}", f"Cache-Control: {CACHE_CONTROL[policy]}", f'ETag: "{token}"',
              "Age: 5")
    select.select([connection.socket], [], [], 0.002)  # lets the crowd gather, most times
    if asked.get("If-None-Match"):
        connection.send(response(304, *fields, body=None))
    elif framing == "length":
        connection.send(response(200, *fields, body=body))
    else:
        connection.send(response(200, *fields, CHUNKED, body=None))
        for piece in *map(chunk, in_pieces(body)), last_chunk():
            connection.send(piece)


class CrowdClient(Client):
    """All that have one token ask for the same URL."""

    def __init__(self, port, token):
        super().__init__(port, None)
        self._token = token

    def _draw(self, s):
        return self._token, f"/cached/{s.policy}/{s.framing}/{s.size}/{self._token}", b""


class CacheBench(Bench):
    _tokens = map(str, itertools.count())

    def _set_up(self, launch, upstream, authority, cleanups):
        upstreams = super()._set_up(launch, upstream, authority, cleanups)["upstreams"]
        routes = [{"match": {"prefix": f"/{name}"}, "proxy": name} for name in upstreams]
        cached = {"servers": upstream(serve).address, "concurrency": 16, "ejection": False}
        return {"cache": {"size": "4MiB", "max_object": MAX_OBJECT},
                "upstreams": {**upstreams, "cached": cached},
                "routes": [*routes, {"proxy": "cached", "cache": True}]}

    def _crowd_asks(self, count, token, scenario):
        with contextlib.ExitStack() as stack:
            return self._ask_at_once(
                [stack.enter_context(contextlib.closing(CrowdClient(self.weft.port, token)))
                 for _ in range(count)], scenario)

    def _play(self, case):
        scenario, token = SCENARIOS[case.scenario], next(self._tokens)
        if scenario.policy in STORED_FIRST:
            assert not self._crowd_asks(1, token, scenario)
        before = self.tell("count")
        self.tell(case.order)
        failures = self._crowd_asks(CROWD, token, scenario)
        counts = self.tell("disarm")
        assert counts["strikes"] > before["strikes"] or not failures, "noise has failed a request"
        if case.fault in INTERRUPTIONS and counts["fill_strikes"] == before["fill_strikes"]:
            streams = 2 if scenario.client == "h2" else 1
            assert len(failures) <= streams, "a client has taken others with it"

        self._await_rest()
        assert not self._crowd_asks(1, token, scenario), "the fault has outlasted its fill"
        return counts


@pytest.mark.parametrize("fault", [
    "cancel", "shutdown", "shortage", pytest.param("deadline", marks=pytest.mark.threads),
    pytest.param("reset", marks=pytest.mark.threads)])
def test_a_fault_can_strike_a_fill_or_its_waiters(launch, upstream, authority, fault):
    with contextlib.ExitStack() as cleanups:
        bench = CacheBench(launch, upstream, authority, cleanups)
        when_empty = bench.weft.metrics().total("weft_cache_bytes")
        for scenario in SCENARIOS:
            bench.strike(scenario, fault, MOST_TURNS)
        counts = bench.tell("disarm")
        assert counts["strikes"] > len(SCENARIOS)
        assert bool(counts["fill_strikes"]) == (fault in ("cancel", "deadline"))

    weft = bench.weft
    for outcome in "hit", "stale", "collapsed", "revalidated", "miss":
        assert weft.metrics().total("weft_cache_requests_total", outcome=outcome), outcome
    for gauge in "requests_in_flight", "upstream_concurrency":
        assert weft.metrics().total(f"weft_{gauge}") == 0

    # A reader or a fill that was never let go would keep its body's bytes.
    weft.ask_admin("DELETE /cache?prefix=http://weft.test/")
    weft.await_metric("weft_cache_entries", 0)
    weft.await_metric("weft_cache_bytes", when_empty)
