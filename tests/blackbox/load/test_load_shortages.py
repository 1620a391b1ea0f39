"""Out of descriptors, ports or memory, weft load ends, blames itself, and does not spin."""

import json
import resource

import pytest

from support.isolation import IS_MIMALLOC_3, private_network
from support.weft import SANITIZED, run_weft
from support.workloads import write_workload


def with_little_memory(test):
    test = pytest.mark.skipif(SANITIZED, reason="a sanitizer maps terabytes")(test)
    return pytest.mark.xfail(IS_MIMALLOC_3, reason="the run may end with no result")(test)


@pytest.fixture
def load(launch):
    def run(restrict, *words, target="/?delay=20ms"):
        url = launch.command("origin").url + target
        done = run_weft("load", url, "-t1", "-d300ms", "--grace=1s", "--json", "-", *words,
                        preexec_fn=restrict)
        assert done.stdout, done.stderr
        result = json.loads(done.stdout)
        return result, {warning["code"]: warning["text"] for warning in result["warnings"]}
    return run


def limit(kind, most):
    return lambda: resource.setrlimit(kind, (most, most))


def test_callers_with_no_descriptor_rest_while_the_others_work(load):
    result, warnings = load(limit(resource.RLIMIT_NOFILE, 30), "-c50")
    assert "out_of_descriptors" in warnings and result["ops"]["ok"] > 0
    assert result["ops"]["failed"] < 50 * 20


def test_a_rate_that_descriptors_hold_back_names_their_limit(load):
    _, warnings = load(limit(resource.RLIMIT_NOFILE, 20), "-R1000", "--grace=0s")
    assert "ulimit -n" in warnings["too_few_connections"]


def test_callers_with_no_port_rest(load):
    with private_network({"ipv4/ip_local_port_range": "40000 40019"}):
        result, warnings = load(None, "-c50")
    assert "out_of_ports" in warnings and 0 < result["ops"]["failed"] < 50 * 20


@with_little_memory
@pytest.mark.parametrize("words", ["-c3000", "-c3000 -R20k", "-c1000 --h2 --streams=3"])
def test_a_run_with_too_little_memory_for_its_callers_ends(load, words):
    _, warnings = load(limit(resource.RLIMIT_AS, 200 << 20), *words.split())
    assert "out_of_memory" in warnings


@with_little_memory
def test_figures_are_gathered_while_callers_hold_every_stack(load, tmp_path):
    workload = write_workload(tmp_path, "{ops: {a: '/?fault=hang'}, stop_when: [elapsed > 200ms]}")
    result, warnings = load(limit(resource.RLIMIT_AS, 200 << 20), "-c3000", "--timeout=10m",
                            "-f", workload, target="")
    assert "out_of_memory" in warnings and "elapsed" in result["stops"][0]["text"]
