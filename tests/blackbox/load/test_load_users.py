"""Users that last, stages, journeys, and the steps of a flow."""

import collections
import contextlib
import json
import signal
import threading
import time

import pytest

from support.http1 import response
from support.ports import free_port, is_listening
from support.terminal import Run
from support.upstream import stalls
from support.waiting import PATIENCE, eventually
from support.weft import run_weft

LOGIN = "login: {path: '/login/{{stanza}}', capture: {token: {json: /at}}}"


@pytest.fixture
def write(tmp_path):
    def write_workload(url, text):
        (file := tmp_path / "workload.yaml").write_text(f"target: {url}\n{text}\n")
        return file
    return write_workload


@pytest.fixture
def run(write):
    def run_workload(server, text, *flags, status=0):
        done = run_weft("load", "--json", "-", "--workers", 2, "-f", write(server.url, text),
                        *flags)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout)
    return run_workload


def shop(connection, request):
    """Answers with the last part of the path. /bad fails, and /hang gets no answer."""
    if request.target.startswith("/hang"):
        stalls(connection, request)
        return
    last = request.target.rpartition("/")[2]
    cookies = [f"Set-Cookie: who={last}; Path=/"] * request.target.startswith("/login")
    connection.send(response(500 if request.target.startswith("/bad") else 200, *cookies,
                             body=json.dumps({"at": last})))


def sent(server, prefix="/"):
    return [request.target for request in server.requests if request.target.startswith(prefix)]


def warnings(result):
    return {warning["code"]: json.dumps(warning) for warning in result["warnings"]}


def op_of(result, name):
    return result["phases"][-1]["by_op"][name]


@pytest.mark.parametrize("phase, flags", [
    ("users: 4, cycles: 40", ()),
    ("concurrency: 4, cycles: 40", ()),
    ("users: 4, cycles: 40, rate: 200", ()),
    ("users: 4, cycles: 40", ("--warmup", "200ms")),
    ("users: [{to: 4}, {hold: 300ms}, {to: 0}, {hold: 100ms}, {to: 4}, {hold: 200ms}]", ()),
])
def test_each_user_logs_in_once_and_keeps_its_session(upstream, run, phase, flags):
    server = upstream(shop)
    run(server, f"ops: {{{LOGIN}, read: {{path: '/read/{{{{token}}}}', delay: 5ms}}}}\n"
                f"phases: [{{once: login, {phase}}}]", *flags)
    assert sorted(sent(server, "/login")) == [f"/login/{user}" for user in range(4)]
    reads = [request for request in server.requests if request.target.startswith("/read")]
    assert len(reads) > 4
    assert all(read.get("Cookie") == f"who={read.target[6:]}" for read in reads)


def test_a_rate_makes_only_the_users_that_it_needs(upstream, run):
    server = upstream(shop)
    run(server, f"ops: {{{LOGIN}, read: '/read/{{{{token}}}}'}}\n"
                "phases: [{once: login, rate: 50, cycles: 30}]")
    logins = sent(server, "/login")
    assert len(set(logins)) == len(logins) < len(sent(server, "/read")) == 30


def test_a_search_keeps_its_users_from_trial_to_trial(upstream, write):
    server = upstream(shop)
    file = write(server.url, f"ops: {{{LOGIN}, read: {{path: '/read/{{{{token}}}}', rate: 100}}}}\n"
                             "phases: [{once: login, users: 2, rate: 40, duration: 100ms}]")
    run_weft("load", "-f", file, "--find-max", "--threshold", "p99<30ms", "--grace", "100ms")
    assert sorted(sent(server, "/login")) == ["/login/0", "/login/1"]
    assert len(sent(server, "/read")) > 4


def test_shards_share_out_the_users_and_the_journeys(upstream, run):
    text = (f"ops: {{{LOGIN}, a: '/a/{{{{cycle}}}}',"
            " b: {path: '/b/{{cycle}}', chance: 50%}}\n"
            "seed: 7\nphases: [{once: login, users: 5, cycles: 61,"
            " journeys: {short: {weight: 2, ops: a}, long: [a, b, b]}}]")
    whole, split = upstream(shop), upstream(shop)
    run(whole, text)
    for shard in range(2):
        run(split, text, "--shard", f"{shard}/2")
    assert sorted(sent(whole)) == sorted(sent(split))
    assert len(sent(whole, "/a")) == 37 and 0 < len(sent(whole, "/b")) < 24


@pytest.mark.parametrize("op", ["{path: /b, chance: C}", "{parallel: [c, c], chance: C}"])
@pytest.mark.parametrize("chance", ["0%", "50%"])
def test_what_chance_leaves_out_is_not_skipped(upstream, run, op, chance):
    server = upstream(shop)
    result = run(server, f"ops: {{a: /a, b: {op.replace('C', chance)}, c: /c}}\nseed: 1\n"
                 "phases: [{users: 2, cycles: 60, ops: [a, b]}]\nthresholds: [skipped == 0]")
    assert result["ops"]["total"] == len(server.requests) < 60
    assert "skipped" not in [warning["code"] for warning in result["warnings"]]


@pytest.mark.parametrize("pace", ["", ", rate: 200"])
def test_a_user_whose_once_fails_leaves(upstream, run, pace):
    server = upstream(lambda connection, request: connection.send(response(401))
                      if request.target == "/login/1" else shop(connection, request))
    result = run(server, f"ops: {{{LOGIN}, read: '/read/{{{{token}}}}'}}\n"
                         f"phases: [{{once: login, users: 3, cycles: 20{pace}}}]")
    assert len(sent(server, "/login")) == 3 and "/read/1" not in sent(server)
    assert result["stanzas"]["total"] == 20
    assert "1 of the 3 users" in warnings(result)["once_failed"]
    assert "op login failed with status_401" in warnings(result)["once_failed"]


@pytest.mark.parametrize("phase", ["cycles: 100", "duration: 1h", "duration: 1h, rate: 100"])
def test_the_run_fails_if_once_fails_for_all(upstream, run, phase):
    server = upstream(shop)
    result = run(server, "ops: {ok: /ok, bad: /bad, read: /read}\n"
                         f"phases: [{{once: [ok, bad], users: 3, {phase}}}]", status=1)
    assert sorted(sent(server)) == ["/bad"] * 3 + ["/ok"] * 3 and "once_failed" in warnings(result)


def test_a_failed_op_leaves_no_capture_of_an_earlier_stanza(upstream, run):
    server = upstream(lambda connection, request: connection.send(response(500))
                      if request.target == "/cart/1" else shop(connection, request))
    run(server, "ops: {cart: {path: '/cart/{{stanza}}', capture: {id: {json: /at}}},"
                " pay: '/pay/{{id}}'}\nphases: [{users: 1, cycles: 6}]")
    assert sent(server, "/pay") == ["/pay/0", "/pay/2"]


def test_a_ramp_down_lets_users_finish_their_stanzas(upstream, run):
    server = upstream(shop)
    result = run(server, "ops: {a: /a, b: {path: /b, delay: {min: 20ms, max: 60ms}}}\n"
                         "phases: [{users: [{to: 6}, {hold: 200ms}, {to: 0, over: 200ms}]}]")
    assert len(sent(server, "/a")) == len(sent(server, "/b")) == result["stanzas"]["ok"] > 0
    assert result["ops"]["total"] == result["ops"]["ok"]


def test_stages_of_a_rate_send_their_area(upstream, run):
    result = run(upstream(shop), "ops: {a: /a}\nphases: [{rate: [{to: 200, over: 200ms},"
                                 " {hold: 100ms}, {to: 0}, {hold: 100ms}, {to: 100},"
                                 " {hold: 105ms}]}]")
    assert result["ops"]["ok"] == 51 and result["rate"]["target"] == pytest.approx(100)


def test_controls_take_over_from_stages(upstream, write):
    server, port = upstream(stalls), free_port()
    file = write(server.url, "ops: {a: /a}\ngrace: 0s\nphases: [{users: [{to: 2}, {hold: 1h},"
                             " {to: 50}]}]")
    with contextlib.closing(Run(["-f", file, "--admin", f"127.0.0.1:{port}"])) as load:
        load.port = port
        eventually(lambda: is_listening(port) and len(server.requests) == 2)
        assert json.loads(load.ask("GET /controls").body)["concurrency"] == 2
        assert load.put("concurrency", 5)["concurrency"] == 5
        eventually(lambda: len(server.requests) == 5)
        load.interrupt()


def test_journeys_that_never_began_are_unsent(upstream, run):
    result = run(upstream(stalls), "ops: {a: /a, b: /b}\ngrace: 0s\nphases: [{rate: 500, users: 1,"
                 " duration: 199ms, journeys: {x: {weight: 3, ops: a}, y: [b, b]}}]", status=1)
    assert [op_of(result, name)["ops"]["total"] for name in "ab"] == [60, 40]
    assert result["ops"]["unsent"] >= 99


def test_on_failure_skips_the_rest_of_the_stanza(upstream, run):
    server = upstream(shop)
    result = run(server, "ops: {a: /a, slow: {path: /hang, timeout: 50ms}, c: /c}\n"
                         "phases: [{cycles: 6, on_failure: next_stanza}]")
    assert not sent(server, "/c")
    assert (result["stanzas"]["failed"], result["ops"]["skipped"]) == (2, 2)


def test_a_stall_is_billed_to_the_op_that_stalled(upstream, run):
    def script(connection, request):
        time.sleep(1 if request.target == "/b/0" else 0)
        connection.send(response())
    result = run(upstream(script), "ops: {a: /a, b: '/b/{{stanza}}'}\n"
                                   "phases: [{users: 1, rate: 200, cycles: 20}]")
    first, stalled = (op_of(result, name)["latency_ms"]["response"]["p50"] for name in "ab")
    assert first < 500 < stalled and result["latency_ms"]["stanza"]["p50"] > 500


def test_the_time_of_once_is_not_billed_to_the_stanza(upstream, run):
    def script(connection, request):
        time.sleep(1 if request.target == "/login" else 0)
        connection.send(response())
    result = run(upstream(script), "ops: {login: /login, a: /a}\n"
                                   "phases: [{once: login, rate: 100, cycles: 3}]")
    assert op_of(result, "a")["latency_ms"]["response"]["max"] < 900
    assert result["latency_ms"]["stanza"]["max"] < 900


def test_parallel_ops_are_in_flight_together_on_connections_that_last(upstream, run):
    together = threading.Barrier(3, timeout=PATIENCE)

    def script(connection, request):
        if request.target.startswith("/asset"):
            together.wait()
        shop(connection, request)
    server = upstream(script)
    result = run(server, "ops:\n  page: {parallel: [css, css, script]}\n  css: /asset/css\n"
                         "  script: {path: /asset/js, capture: {id: {json: /at}}}\n"
                         "  after: '/after/{{id}}'\nphases: [{users: 1, cycles: 8}]\n"
                         "thresholds: [page.p99 < 1h]")
    assert sent(server, "/after") == ["/after/js"] * 2 and len(server.connections) == 3
    assert (result["ops"]["ok"], op_of(result, "page")["ops"]["ok"]) == (8, 2)


def test_parallel_ops_share_a_connection_of_http2(launch, write):
    origin = launch.command("origin")
    file = write(f"http://127.0.0.1:{origin.port}", "protocol: h2\n"
                 "ops: {page: {parallel: [a, a, a]}, a: /}\nphases: [{users: 1, cycles: 9}]")
    result = json.loads(run_weft("load", "-f", file, "--json", "-").stdout)
    assert (result["ops"]["ok"], result["connections"]["opened"]) == (9, 1)


def test_the_end_cuts_parallel_ops_off_and_counts_the_steps_behind_them(upstream, run):
    result = run(upstream(shop), "ops: {page: {parallel: [a, b]}, a: /hang, b: /hang, c: /c}\n"
                                 "grace: 0s\nphases: [{users: 1, duration: 500ms}]", status=1)
    assert (result["ops"]["cut_off"], result["ops"]["unsent"]) == (2, 1)


def test_cookies_can_be_turned_off(upstream, run):
    server = upstream(shop)
    run(server, f"cookies: false\nops: {{{LOGIN}, a: /a}}\nphases: [{{users: 1, cycles: 2}}]")
    assert [request.get("Cookie") for request in server.requests] == [None, None]


LISTS = ("setup: make\nteardown: [wipe, drop]\nops:\n  wipe: /wipe\n  drop: '/drop/{{id}}'\n"
         "  make: {path: /make/7, capture: {id: {json: /at}}}\n  use: '/use/{{id}}'\n")


def test_setup_and_teardown_run_once_round_the_phases(upstream, run):
    server = upstream(shop)
    result = run(server, LISTS + "phases: [{cycles: 3, background: true}, {cycles: 30}]")
    assert sent(server) == ["/make/7"] + ["/use/7"] * 33 + ["/wipe", "/drop/7"]
    assert result["ops"]["ok"] == 33


def test_a_failed_setup_runs_only_the_teardown(upstream, write):
    server = upstream(shop)
    done = run_weft("load", "-f", write(server.url, LISTS.replace("/make", "/bad")))
    assert done.returncode == 1 and sent(server) == ["/bad/7", "/wipe"]
    assert "setup failed, so no phase runs: op make failed with status_500" in done.stderr


def test_a_failed_teardown_goes_on_and_warns(upstream, run):
    server = upstream(shop)
    result = run(server, LISTS.replace("/wipe", "/bad") + "phases: [{cycles: 1}]")
    assert sent(server)[-2:] == ["/bad", "/drop/7"]
    assert "op wipe failed with status_500" in warnings(result)["teardown_failed"]


def test_teardown_follows_an_interrupt_and_yields_to_another(upstream, write):
    server = upstream(shop)
    file = write(server.url, LISTS.replace("/drop", "/hang") + "phases: [{rate: 50, duration: 1h}]")
    with contextlib.closing(Run(["-f", file])) as load:
        eventually(lambda: sent(server, "/use"))
        load.process.send_signal(signal.SIGINT)
        eventually(lambda: sent(server, "/hang/7"))
        load.interrupt()


def test_later_shards_run_a_setup_only_for_its_captures(upstream, run):
    capturing, plain = upstream(shop), upstream(shop)
    run(capturing, LISTS + "phases: [{cycles: 2}]", "--shard", "1/2")
    run(plain, "setup: a\nteardown: c\nops: {a: /a, b: /b, c: /c}\nphases: [{cycles: 2}]",
        "--shard", "1/2")
    assert (sent(capturing), sent(plain)) == (["/make/7", "/use/7", "/wipe", "/drop/7"], ["/b"])


def test_a_dry_run_shows_what_a_run_sends(upstream, write, run):
    text = (LISTS + "  hello: /hello\n  page: {parallel: [use, use], chance: 50%}\nseed: 3\n"
            "phases: [{once: hello, users: 1, cycles: 30, journeys: {a: page, b: use}}]")
    server = upstream(shop)
    run(server, text)
    shown = run_weft("load", "-f", write(server.url, text), "--dry-run", 100).stdout
    assert (collections.Counter(line.split("/")[1].split()[0] for line in shown.splitlines()
                                if line.startswith("GET"))
            == collections.Counter(target.split("/")[1] for target in sent(server)))


@pytest.mark.parametrize("text, message", [
    ("phases: [{users: 2, concurrency: 2}]", "either users or concurrency"),
    ("phases: [{users: [{to: 2, over: 1s}], duration: 1s}]", "leave out duration"),
    ("phases: [{users: [{to: 2, over: 1s}], rate: 5}]", "cannot have a rate too"),
    ("phases: [{users: [{to: 2, over: 1s}], throttle: 1%}]", "cannot both choose"),
    ("phases: [{rate: [{to: 2, over: 1s}], throttle: 1%}]", "needs a constant one"),
    ("phases: [{users: [{to: 2.5, over: 1s}]}]", "a whole number"),
    ("phases: [{users: [{to: 2, hold: 1s}]}]", "a stage is either"),
    ("phases: [{users: [{to: 2}]}]", "take no time"),
    ("phases: [{users: []}]", "take no time"),
    ("phases: [{rate: [{hold: 1s}]}]", "never rise above 0"),
    ("phases: [{ops: a, journeys: {x: a}}]", "either ops or journeys"),
    ("phases: [{journeys: {x: {weight: 0, ops: a}}}]", "no journey with a weight"),
    ("phases: [{journeys: {x: a, y: b}}]", 'op b needs the capture "id"'),
    ("phases: [{once: b, ops: a}]", "no other op of `once`"),
    ("phases: [{once: [a, b]}]", "leave this phase no op"),
    ("setup: aa", 'did you mean "a"'),
    ("teardown: b", "no other op of teardown"),
    ("  p: {parallel: [a, b]}", "runs beside it"),
    ("  p: {parallel: [p]}", "a parallel of its own"),
    ("  p: {parallel: []}", "parallel cannot be empty"),
    ("  p: {parallel: [a], path: /}", "path has no effect beside parallel"),
])
def test_check_refuses_what_cannot_be_meant(write, text, message):
    done = run_weft("check", write("http://127.0.0.1:1", "ops:\n  b: '/{{id}}'\n"
                                   f"  a: {{path: /, capture: {{id: {{json: /id}}}}}}\n{text}"))
    assert done.returncode == 2 and message in done.stderr
