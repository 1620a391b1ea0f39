"""After any fault, a client has a whole and correct response or a failure that it can see, and weft
holds nothing more than before.

    WEFT_FAULT_SEEDS=FIRST-LAST   these seeds in place of the usual few, and more sweeps
    WEFT_FAULT_CASE=...           only the case that a failure has named, many times over
"""

import contextlib
import math
import os
import random

import pytest

from support.fault_traffic import SCENARIOS
from support.faults import FAULTS, Bench, Case
from support.waiting import eventually

FIRST, LAST = map(int, os.environ.get("WEFT_FAULT_SEEDS", "1-100").split("-"))
REPLAYED = os.environ.get("WEFT_FAULT_CASE")

SWEEPS = [("cancel", "warm"), ("deadline", "cold")]
if "WEFT_FAULT_SEEDS" in os.environ:
    SWEEPS = [(fault, start) for fault in FAULTS if fault != "openssl"
              for start in ("cold", "warm")]

# A seed does not fix the kernel's timing.
REPLAYS = 100

on_one_worker_and_stolen = pytest.mark.parametrize(
    "stolen", [False, pytest.param(True, marks=pytest.mark.threads)], ids=["alone", "stolen"])


@pytest.fixture
def bench(launch, upstream, authority):
    with contextlib.ExitStack() as cleanups:
        bench = Bench(launch, upstream, authority, cleanups)
        yield bench
        print(f"{bench.cases} cases:", bench.tell("disarm"))
    for gauge in "requests_in_flight", "upstream_concurrency", "tunnels_open":
        assert bench.weft.metrics().total(f"weft_{gauge}") == 0


def draw(bench, seed):
    dice = random.Random(f"case {seed}")
    scenario = dice.choice(list(SCENARIOS))
    chances = bench.chances(scenario, Case(scenario, seed).is_warm)
    fault, = dice.choices(FAULTS, [math.sqrt(chances[fault]) for fault in FAULTS])
    return Case(scenario, seed, fault, dice.randrange(chances[fault]))


if REPLAYED:
    @on_one_worker_and_stolen
    def test_the_replayed_case_passes(bench, stolen):
        for _ in range(REPLAYS):
            bench.run(Case.parse(REPLAYED))
else:
    @pytest.mark.parametrize("fault, start", SWEEPS)
    def test_a_fault_can_strike_at_each_of_its_chances(bench, fault, start):
        seed = 8 * FIRST + (start == "warm")
        for scenario in SCENARIOS:
            turn = 0
            while bench.run(Case(scenario, seed, fault, turn))[fault] > turn:
                turn += 1
            assert turn > 0

    @on_one_worker_and_stolen
    def test_seeded_faults_leave_a_whole_response_or_a_visible_failure(bench, stolen):
        for seed in range(FIRST, LAST + 1):
            bench.run(draw(bench, seed + (stolen << 24)))

        # Timing decides which cases are drawn, and whether a body is spliced.
        eventually(lambda: bench.run(Case("spliced", 0))["splices"], "a splice")
        for scenario in "retry", "hedge":
            bench.run(Case(scenario, 0))

        counts, metrics = bench.tell("disarm"), bench.weft.metrics()
        assert all(counts[name] for name in ("short_reads", "short_writes", "late"))
        assert counts["strikes"] > (LAST - FIRST) / 2
        assert counts["tap_results"] or metrics.total("weft_build_info", io="epoll")
        assert metrics.total("weft_upstream_retries_total")
        assert metrics.total("weft_upstream_hedges_total")
        assert metrics.total("weft_sched_steals_total") or not stolen
