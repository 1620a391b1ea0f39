"""`defaults`, and the switch for clients' deadlines."""

import json

import pytest

from support.http1 import request
from support.lifecycle import reload
from support.upstream import replies
from support.waiting import eventually
from support.weft import run_weft

MARK = {"response": {"set": {"X-Mark": "default ${header.X-Who}"}}}


def route(prefix, **keys):
    return {"match": {"prefix": prefix}, "respond": 200, **keys}


def statuses(weft, *paths):
    return [weft.ask(request(f"GET {path}")).status for path in paths]


@pytest.fixture
def check(tmp_path):
    def run(defaults, routes):
        config = {"listeners": 8080, "routes": routes, "defaults": defaults}
        (tmp_path / "weft.yaml").write_text(json.dumps(config))
        return run_weft("check", tmp_path / "weft.yaml")
    return run


def test_a_route_takes_replaces_or_turns_off_a_default(launch):
    own = {"response": {"set": {"X-Mark": "own"}}}
    weft = launch.serve({"defaults": {"headers": MARK}, "routes": [
        route("/a"), route("/b", headers=own), route("/c", headers="off")]})
    marks = [weft.ask(request(f"GET /{path}")).get("X-Mark") for path in "abc"]
    assert marks == ["default", "own", None]


def test_access_rules_are_inherited(launch):
    weft = launch.serve({"defaults": {"allow": "10.0.0.0/8"},
                         "routes": [route("/a"), route("/b", allow="off")]})
    assert statuses(weft, "/a", "/b") == [403, 200]


def test_each_route_has_its_own_allowance_until_the_defaults_change(launch):
    weft = launch.serve({"defaults": {"rate_limit": "1/h"},
                         "routes": [route("/a"), route("/b"), route("/c", rate_limit=False)]})
    assert statuses(weft, "/a", "/a", "/b", "/c", "/c") == [200, 429, 200, 200, 200]
    reload(weft)
    assert statuses(weft, "/a") == [429]
    reload(weft, defaults={"rate_limit": "2/h"})
    assert statuses(weft, "/a", "/a", "/a") == [200, 200, 429]


def test_requests_that_match_no_route_get_the_headers_and_the_log_setting(launch, tmp_path):
    log = tmp_path / "access.log"
    weft = launch.serve({"access_log": log, "routes": [route("/a", access_log="on")],
                         "defaults": {"headers": MARK, "access_log": "off", "rate_limit": "1/h"}})
    answers = [weft.ask(request("GET /", "X-Who: me")), weft.ask(), weft.ask(b"nonsense\r\n\r\n")]
    assert [(each.status, each.get("X-Mark")) for each in answers] == [
        (404, "default me"), (404, "default"), (400, "default")]
    weft.ask(request("GET /a"))
    assert json.loads(eventually(log.read_text))["target"] == "/a"


def test_a_default_may_have_no_effect_on_some_routes(check):
    done = check({"retries": 2, "hedge": "5ms", "upgrades": "any", "timeouts": {"connect": "1s"},
                  "compress": True, "cors": {"origins": "https://a.example"},
                  "headers": {"request": {"set": {"X-A": "${match.1}"}}}},
                 [route("/a"), {"redirect": "https://a.example"}])
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("defaults, error", [
    ({"name": "a"}, "name cannot be a default"),
    ({"match": {"prefix": "/"}}, "match cannot be a default"),
    ({"proxy": {"a": 1}}, "proxy cannot be a default"),
    ({"deadline": 5}, "needs a unit"),
    ({"allow": "none"}, "[] to let nobody in"),
    ({"allow": False}, "[] to let nobody in"),
    ({"retrys": 2}, 'did you mean "retries"'),
    ({"auth": {"forward": {"upstream": "sso"}}}, 'no upstream is named "sso"'),
])
def test_a_mistake_in_the_defaults_is_told_once(check, defaults, error):
    done = check(defaults, [route(f"/{number}/") for number in range(1500)])
    assert done.returncode == 2 and error in done.stderr and done.stderr.count("\n") == 1


def test_clients_deadlines_can_be_ignored(launch, upstream):
    seen = []

    def script(connection, message):
        seen.append([message.get(name) for name in ("X-Timeout-Ms", "grpc-timeout")])
        replies()(connection, message)
    weft = launch.serve({
        "defaults": {"client_deadline": "off"}, "upstreams": {"app": upstream(script).address},
        "routes": [{"match": {"prefix": "/obeys"}, "client_deadline": True, "proxy": "app"},
                   {"match": {"prefix": "/own"}, "deadline": "1h", "proxy": "app"},
                   {"proxy": "app"}]})
    assert [weft.ask(request(f"GET {path}", "X-Timeout-Ms: 0", "grpc-timeout: 1n")).status
            for path in ("/obeys", "/", "/own")] == [504, 200, 200]
    assert seen[0] == [None, None] and int(seen[1][0]) > 3_000_000 and seen[1][1] is None


def test_requests_that_match_no_route_get_the_default_error_pages(launch, tmp_path):
    (tmp_path / "lost.html").write_text("lost")
    weft = launch.serve({"defaults": {"errors": {"pages": {"404": "lost.html"}}},
                         "routes": [route("/a")]})
    answer = weft.ask(request("GET /", "Accept: text/html"))
    assert (answer.status, answer.body) == (404, b"lost")
