"""Expressions, functions, `let`, captures and measures, as a server sees them."""

import base64
import email.utils
import hashlib
import hmac
import json
import time
from datetime import datetime
from urllib.parse import unquote

import pytest

from support.http1 import response
from support.upstream import replies
from support.weft import run_weft

ITEMS = {"items": [{"id": 9007199254740993, "name": 'a "b"'}, {"id": 2, "name": "c"}, {"x": 0},
                   {"id": 19.5, "name": "d"}],
         "tags": ["t1", "t2"], "*": {"id": "star"}, "none": []}


@pytest.fixture
def load(tmp_path):
    def run_workload(url, ops, *flags, cycles=None, **keys):
        file = tmp_path / "workload.yaml"
        phase = {"name": "main", "cycles": cycles or len(ops), "concurrency": 1}
        file.write_text(json.dumps({"target": url, "ops": ops, "phases": [phase], **keys}))
        return run_weft("load", "-f", str(file), *flags)
    return run_workload


@pytest.fixture
def run(load):
    def run_for_result(server, ops, *flags, status=0, **keys):
        done = load(server.url, ops, "--json", "-", *flags, **keys)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout)
    return run_for_result


@pytest.fixture
def shop(upstream):
    return upstream(replies(response(200, "Link: one", "Link: two", "X-Cost: 2.5",
                                     body=json.dumps(ITEMS))))


def bodies(server, target):
    return [request.body.decode() for request in server.requests if request.target == target]


def test_placeholders_calculate_and_call_functions(shop, run):
    cases = {
        "cycle + 1": "1", "(cycle + 7) / 2": "3.5", "(0.1 + 0.2)": "0.3", "size * 1M": "20000000",
        "cycle == 0 and size > 3": "true", "cycle > 0 || size > 30": "false",
        "2 * uniform(4, 4)": "8", "floor(7 / 2)": "3", "round(2 / 3, 2)": "0.67",
        "mod(cycle - 1, 5)": "4", "concat('a,', 007, size, cycle)": "a,007200",
        "base64('??>')": "Pz8+", "base64url('??>?')": "Pz8-Pw", "urlencode('a b/')": "a%20b%2F",
        "sha256('')": hashlib.sha256().hexdigest(),
        "sha256(cycle, 'base64')": base64.b64encode(hashlib.sha256(b"0").digest()).decode(),
        "default(1 / cycle, 'none')": "none", "size / cycle | default(9)": "9",
    }
    run(shop, {"a": {"path": "/", "body": "\n".join("{{" + case + "}}" for case in cases)}},
        params={"size": 20})
    assert dict(zip(cases, bodies(shop, "/")[0].split("\n"), strict=True)) == cases


def test_a_word_that_starts_with_a_digit_is_still_sent_as_written(shop, load):
    done = load(shop.url, {"a": {"path": "/", "body": "x{{1 + cycle}} {{2030-01-31}}"}})
    assert bodies(shop, "/") == ["x1 + cycle 2030-01-31"]
    assert "{{(1 + cycle)}}" in done.stderr and "{{(2030" not in done.stderr


def test_now_has_formats_and_an_offset(shop, run):
    calls = ["now", "now()", "now('ms')", "now('iso')", "now('iso_ms')", "now('http')",
             "now('s', -1h) + 3600"]
    before = int(time.time())
    run(shop, {"a": {"path": "/", "body": "\n".join("{{" + call + "}}" for call in calls)}})
    bare, seconds, ms, iso, iso_ms, http, moved = bodies(shop, "/")[0].split("\n")
    times = [int(bare), int(seconds), int(ms) / 1000, datetime.fromisoformat(iso).timestamp(),
             datetime.fromisoformat(iso_ms).timestamp(), int(moved),
             email.utils.parsedate_to_datetime(http).timestamp()]
    assert before <= min(times) <= max(times) <= time.time()


def test_a_signature_and_a_body_share_a_value_and_the_key_stays_secret(shop, run):
    ops = {"pay": {"let": {"id": "{{uuid()}}", "order": "order {{id}}",
                           "a": "{{hmac_sha256(k, order)}}",
                           "b": "{{hmac_sha256('written-out', order)}}"},
                   "path": "/pay", "body": "{{order}}",
                   "headers": {"X-A": "{{a}}", "X-B": "{{b}}"}},
           "ask": "/{{id}}"}
    result = run(shop, ops, cycles=4, params={"k": "in-a-param"})
    for pay, ask in (shop.requests[:2], shop.requests[2:]):
        assert pay.body.decode() == "order " + ask.target[1:]
        assert pay.get("X-A") == hmac.new(b"in-a-param", pay.body, "sha256").hexdigest()
        assert pay.get("X-B") == hmac.new(b"written-out", pay.body, "sha256").hexdigest()
    assert len(set(bodies(shop, "/pay"))) == 2
    assert "in-a-param" not in json.dumps(result) and "written-out" not in json.dumps(result)


def test_let_counts_over_repeats(shop, run):
    run(shop, {"a": {"let": {"n": "{{default(n, 0) + 1}}"}, "path": "/{{n}}", "while": "n < 3"}})
    assert [request.target for request in shop.requests] == ["/1", "/2", "/3"]


def test_results_are_escaped_for_their_place(shop, run):
    run(shop, {"a": {"path": "/{{concat('/', cycle, ' ?')}}",
                     "body": """["{{concat('"', cycle)}}"]"""}})
    assert (shop.requests[0].target, json.loads(shop.requests[0].body)) == ("/%2F0%20%3F", ['"0'])


@pytest.mark.parametrize("placeholder", ["name + 1", "1 / repeat", "id + 1"])
def test_an_op_whose_expression_has_no_value_fails_unsent(shop, run, placeholder):
    ops = {"list": {"path": "/", "capture": {"name": {"json": "/items/0/name"},
                                             "id": {"json": "/items/0/id"}}},
           "b": "/{{(" + placeholder + ")}}"}
    result = run(shop, ops)
    assert len(shop.requests) == 1 and "has no value" in json.dumps(result)
    assert result["ops"]["failed"] == 1


@pytest.mark.parametrize(("placeholder", "reason"), [
    ("sha265('a')", 'did you mean "sha256"'), ("cylce + 1", 'did you mean "cycle"'),
    ("base64(cylce)", 'did you mean "cycle"'), ("hmac_sha256('a')", "hmac_sha256(KEY, VALUE"),
    ("now('rfc')", "'iso'"), ("sha256('a', cycle)", "'hex'"), ("cycle +", "expected a name"),
    ("('a' + 1)", "has no value"), ("base64(" * 10 + "cycle" + ")" * 10, "nest more than"),
])
def test_a_wrong_placeholder_is_refused_with_its_cause(load, placeholder, reason):
    done = load("http://127.0.0.1:1", {"a": "/{{" + placeholder + "}}"}, "--dry-run", "1")
    assert done.returncode == 2 and reason in done.stderr


def test_pick_takes_the_first_the_last_or_all(shop, run):
    cases = [
        ({"json": "/items/*/id", "pick": "first"}, "9007199254740993"),
        ({"json": "/items/*/id", "pick": "last"}, "19.5"),
        ({"json": "/items/*/id", "pick": "all"}, "[9007199254740993,2,19.5]"),
        ({"json": "/items/1/*", "pick": "all"}, '[2,"c"]'),
        ({"json": "/tags", "pick": "last"}, "t2"),
        ({"json": "/*/id"}, "star"),
        ({"json": "/none/*", "pick": "all"}, "missing"),
        ({"regex": r'"t(\d)"', "pick": "all"}, '["1","2"]'),
        ({"regex": r"t\d", "pick": "last"}, "t2"),
        ({"regex": "z*", "pick": "last"}, ""),
        ({"header": "link", "pick": "all"}, '["one","two"]'),
        ({"header": "link"}, "one"),
    ]
    captures = {f"c{index}": capture for index, (capture, _) in enumerate(cases)}
    body = "\n".join("{{" + name + " | default('missing')}}" for name in captures)
    run(shop, {"list": {"path": "/", "capture": captures}, "show": {"path": "/show", "body": body}})
    assert bodies(shop, "/show")[0].split("\n") == [value for _, value in cases]


def test_random_picks_follow_the_seed_and_keep_an_item_together(shop, run):
    captures = {name: {"json": f"/items/*/{key}", "pick": "random"}
                for name, key in (("id", "id"), ("name", "name"), ("other", "id"))}
    ops = {"list": {"path": "/", "capture": captures}, "buy": "/buy/{{id}}/{{name}}/{{other}}"}

    def picks(seed):
        start = len(shop.requests)
        run(shop, ops, "--seed", seed, cycles=80)
        return [unquote(request.target).split("/")[2:] for request in shop.requests[start + 1::2]]
    first = picks("1")
    assert first == picks("1") != picks("2")
    assert {(id, name) for id, name, _ in first} == {("9007199254740993", 'a "b"'), ("2", "c"),
                                                     ("19.5", "d")}
    assert any(id != other for id, _, other in first)


def test_a_required_capture_fails_its_op(shop, run):
    ops = {"good": {"path": "/", "capture": {"tag": {"json": "/tags/0", "required": True}}},
           "bad": {"path": "/", "capture": {"id": {"json": "/id", "required": True}}}}
    result = run(shop, ops)
    assert (result["ops"]["ok"], result["ops"]["failed"]) == (1, 1)
    assert "the capture id is required, but the JSON value at /id is missing" in json.dumps(result)


def test_a_poll_requires_a_capture_only_of_its_last_answer(upstream, run):
    answers = iter(['{"state": "busy"}', '{"state": "done", "url": "/x"}'])
    server = upstream(lambda connection, _: connection.send(response(body=next(answers))))
    captures = {"state": {"json": "/state"}, "url": {"json": "/url", "required": True}}
    result = run(server, {"wait": {"path": "/", "capture": captures,
                                   "poll": {"until": "state == 'done'", "interval": "1ms"}}})
    assert result["ops"]["ok"] == 1


def test_measures_read_numbers_and_leave_out_the_rest(shop, run):
    measures = {"price": {"json": "/items/3/id"}, "cost": {"header": "X-Cost"},
                "tag": {"regex": r"t(\d)"}, "word": {"json": "/tags/0"}}
    result = run(shop, {"a": {"path": "/", "measure": measures}}, cycles=3,
                 thresholds=["price.mean == 19.5", "cost.mean == 2.5", "tag.mean == 1"])
    assert result["ops"]["ok"] == 3 and set(result["measures"]) == {"price", "cost", "tag"}


def test_a_lone_placeholder_keeps_its_json_type(shop, run, tmp_path):
    (tmp_path / "rows.json").write_text('[{"n": 1.50, "s": "7", "none": null, "list": [1]}]')
    (tmp_path / "rows.csv").write_text("n\n007\n")
    cases = {"id": 9007199254740993, "name": 'a "b"', "tags": ["t1", "t2"], "cost": "2.5",
             "number(cost)": 2.5, "string(cycle)": "1", "cycle + 1": 2, "cycle > 0": True,
             "choice(7)": 7, "choice('7')": "7", "text(0)": "", "size": 20, "kept": 1,
             "j.n": 1.5, "j.s": "7", "j.none": None, "j.list": [1], "c.n": "007", "number(c.n)": 7}
    captures = {"id": {"json": "/items/0/id"}, "name": {"json": "/items/0/name"},
                "tags": {"json": "/tags"}, "cost": {"header": "X-Cost"}}
    body = {case: "{{" + case + "}}" for case in cases} | {"two": "{{cycle}}{{j.none}}{{name}}"}
    run(shop, {"list": {"path": "/", "capture": captures},
               "send": {"path": "/send", "let": {"kept": "{{cycle}}"}, "json": body}},
        params={"size": 20}, data={"j": "rows.json", "c": "rows.csv"})
    assert json.loads(bodies(shop, "/send")[0]) == cases | {"two": '1a "b"'}


def test_a_dry_run_does_not_take_a_sum_with_a_capture_for_a_failure(load):
    ops = {"list": {"path": "/", "capture": {"id": {"json": "/id"}}}, "next": "/{{id + 1}}"}
    shown = load("http://127.0.0.1:1", ops, "--dry-run", "2").stdout
    assert "no captures to calculate with" in shown and "would fail" not in shown
