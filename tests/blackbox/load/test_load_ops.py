"""What the ops of a workload send, and what they make of the answers."""

import itertools
import json

import pytest

from support.http1 import response
from support.upstream import replies, stalls
from support.weft import run_weft


@pytest.fixture
def run(tmp_path):
    def run_workload(server, ops, phase, *flags):
        file = tmp_path / "workload.yaml"
        file.write_text(f"target: {server.url}\nops: {json.dumps(ops)}\n"
                        f"phases: [{{name: main, {phase}}}]\n")
        done = run_weft("load", "--json", "-", "-f", str(file), *flags)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)
    return run_workload


def answers(answer):
    return lambda connection, request: connection.send(answer(request))


def targets(server):
    return [request.target for request in server.requests]


def test_each_stanza_has_its_own_captures_and_cookies(upstream, run):
    server = upstream(answers(lambda request: response(
        200, f"Set-Cookie: id={request.target[1:]}", body=json.dumps({"at": request.target}))))
    ops = {"login": {"path": "/{{stanza}}", "capture": {"at": {"json": "/at"}}},
           "read": "/read?from={{at}}"}
    run(server, ops, "cycles: 4, concurrency: 1")
    assert [(request.target, request.get("Cookie")) for request in server.requests] == [
        ("/0", None), ("/read?from=%2F0", "id=0"), ("/1", None), ("/read?from=%2F1", "id=1")]


def test_a_seed_repeats_a_run_on_any_number_of_workers(upstream, run):
    def sent(seed, workers):
        server = upstream(replies())
        run(server, {"get": "/{{cycle}}/{{zipf(1, 1M)}}/{{uuid()}}"}, "cycles: 40, concurrency: 4",
            "--seed", seed, "--workers", workers)
        return sorted(targets(server))
    assert sent("1", "1") == sent("1", "2") != sent("2", "1")


def test_while_follows_pages_and_a_missing_capture_skips_its_user(upstream, run):
    pages = {"/a": "b", "/b": "c", "/c": None}
    server = upstream(answers(lambda request: response(body=json.dumps([pages[request.target]]))))
    ops = {"page": {"path": "/{{next | default('a')}}", "capture": {"next": {"json": "/0"}},
                    "while": "next"},
           "after": "/{{next}}"}
    result = run(server, ops, "cycles: 2, concurrency: 1")
    assert targets(server) == ["/a", "/b", "/c"]
    assert (result["ops"]["ok"], result["ops"]["skipped"]) == (3, 1)


def test_while_ends_with_an_op_that_fails_by_its_status(upstream, run):
    server = upstream(answers(lambda request: response(200 if request.target == "/0" else 503)))
    result = run(server, {"page": {"path": "/{{repeat}}", "while": "repeat < 50"}},
                 "cycles: 1, concurrency: 1")
    assert targets(server) == ["/0", "/1"] and result["errors"] == {"status_503": 1}


def test_the_error_policy_covers_a_request_that_cannot_be_made(upstream, run):
    ops = {"get": {"capture": {"word": {"json": "/0"}}}, "use": {"headers": {"X-A": "{{word}}"}}}
    server = upstream(replies(response(body=json.dumps(["two\nlines"]))))
    result = run(server, ops, "cycles: 100, concurrency: 1, errors: 'template: stop'")
    assert (result["outcome"], result["errors"]) == ("stopped", {"template": 1})


def test_a_poll_is_one_op_of_many_attempts(upstream, run):
    count = itertools.count()
    server = upstream(answers(lambda _: response(202 if next(count) < 2 else 200)))
    result = run(server, {"wait": {"poll": {"until": "status == 200", "interval": "1ms"}}},
                 "cycles: 1, concurrency: 1")
    assert (result["ops"]["ok"], result["attempts"]["total"]) == (1, 3)


def test_a_response_that_is_not_verified_fails_its_op(upstream, run):
    ops = {"good": {"verify": {"body": "ok"}}, "bad": {"verify": {"body": "other"}}}
    result = run(upstream(replies()), ops, "cycles: 4, concurrency: 1")
    assert (result["ops"]["ok"], result["errors"]) == (2, {"verify": 2})


def test_daemons_are_capped_and_hold_nothing_up(upstream, run):
    server = upstream(lambda connection, request: (
        stalls if request.target == "/watch" else replies())(connection, request))
    ops = {"watch": {"path": "/watch", "daemon": {"limit": 2}}, "get": "/"}
    result = run(server, ops, "cycles: 10, concurrency: 1")
    by_op = result["phases"][0]["by_op"]
    assert (by_op["get"]["ops"]["ok"], by_op["watch"]["ops"]["skipped"]) == (5, 3)
