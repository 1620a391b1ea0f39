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

from support.fault_changes import ChangingBench
from support.fault_traffic import SCENARIOS
from support.faults import FAULTS, FIRST_SEED, IS_THOROUGH, LAST_SEED, Bench, Case
from support.waiting import eventually

FIRST, LAST = FIRST_SEED, LAST_SEED
REPLAYED = os.environ.get("WEFT_FAULT_CASE")

SWEEPS = [("cancel", "warm"), ("deadline", "cold")]
HELD_SCENARIOS = ["small", "h2-both", "retry", "hedge-h2", "websocket"]
TUNNEL_SCENARIOS = [name for name, scenario in SCENARIOS.items() if scenario.client == "websocket"]
if IS_THOROUGH:
    HELD_SCENARIOS = [name for name, scenario in SCENARIOS.items()
                      if scenario.upstream in ("h1", "h2")]
    SWEEPS = [(fault, start) for fault in FAULTS if fault != "openssl"
              for start in ("cold", "warm")]

# A seed does not fix the kernel's timing.
REPLAYS = 100

on_one_worker_and_stolen = pytest.mark.parametrize(
    "stolen", [False, pytest.param(True, marks=pytest.mark.threads)], ids=["alone", "stolen"])


def tend(kind, launch, upstream, authority):
    with contextlib.ExitStack() as cleanups:
        bench = kind(launch, upstream, authority, cleanups)
        yield bench
        print(f"{bench.cases} cases:", bench.tell("disarm"))
    for gauge in "requests_in_flight", "upstream_concurrency", "tunnels_open":
        assert bench.weft.metrics().total(f"weft_{gauge}") == 0


@pytest.fixture
def bench(launch, upstream, authority):
    yield from tend(Bench, launch, upstream, authority)


@pytest.fixture
def changing(launch, upstream, authority):
    yield from tend(ChangingBench, launch, upstream, authority)


def sweep(run):
    """Calls `run` with each turn, for as long as it says that the fault has had its chance."""
    turn = 0
    while run(turn):
        turn += 1
    assert turn > 0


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
            sweep(lambda turn: bench.run(Case(scenario, seed, fault, turn))[fault] > turn)

    @pytest.mark.parametrize("fault", ["shutdown", "reset", "shortage"])
    def test_a_fault_can_strike_a_tunnel_at_each_of_its_chances(bench, fault):
        for scenario in TUNNEL_SCENARIOS:
            sweep(lambda turn: bench.run(Case(scenario, 8 * FIRST, fault, turn))[fault] > turn)

    @pytest.mark.threads
    @pytest.mark.parametrize("change", ["reload", "move", "sicken"])
    def test_a_request_or_tunnel_outlives_a_change_at_each_of_its_waits(changing, change):
        for scenario in HELD_SCENARIOS:
            sweep(lambda turn: changing.change_during(Case(scenario, 8 * FIRST, "hold", turn),
                                                      getattr(changing, change)))

    def test_a_reload_that_runs_short_is_refused_or_whole(changing):
        sweep(lambda turn: changing.strike_during(Case("small", FIRST, "setup", turn),
                                                  lambda: changing.reload(widely=True)))
        assert "keeps serving" in changing.weft.log

    @pytest.mark.parametrize("fault", ["setup", "shortage", "reset"])
    def test_a_new_address_is_taken_up_in_spite_of_a_fault(changing, fault):
        for turn in range(0, 30, 3 if fault != "setup" else 15):
            changing.strike_during(Case("small", FIRST + turn, fault, turn), changing.move)

    @pytest.mark.threads
    @pytest.mark.parametrize("fault, turns", [("deadline", 20), ("reset", 40), ("shortage", 150)])
    def test_health_checks_and_look_ups_go_on_after_a_fault(changing, fault, turns):
        for turn in range(turns):
            changing.strike_at_rest(Case("small", FIRST + turn, fault, turn))
        # A shortage in weft is no fault of a server.
        assert ("unhealthy" in changing.weft.log) == (fault != "shortage")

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
        assert counts["multishot_results"] or metrics.total("weft_build_info", io="epoll")
        assert metrics.total("weft_upstream_retries_total")
        assert metrics.total("weft_upstream_hedges_total")
        assert metrics.total("weft_sched_steals_total") or not stolen
