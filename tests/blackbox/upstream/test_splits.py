"""Sticky splits, and splits with an upstream that is out of use."""

import pytest

from support.http1 import request, response
from support.lifecycle import reload
from support.ports import free_port
from support.upstream import replies
from support.weft import run_weft


def route(by="${cookie.session}", **weights):
    return [{"proxy": weights, "split": {"by": by}}]


@pytest.fixture
def upstreams(upstream):
    return {name: upstream(replies(response(body=name))).address for name in "abc"}


def homes(weft, count=200):
    client = weft.connect()
    return [client.ask(request("GET /", f"Cookie: session={user}")).body.decode()
            for user in range(count)]


def moves(before, after):
    return {pair for pair in zip(before, after) if pair[0] != pair[1]}


def test_clients_stay_and_only_those_move_that_must(launch, upstreams):
    weft = launch.serve({"upstreams": upstreams, "routes": route(a=90, b=10)})
    first = homes(weft)
    assert homes(weft) == first and 8 <= first.count("b") <= 35
    reload(weft, routes=route(b=50, a=50))
    assert moves(first, second := homes(weft)) == {("a", "b")} and 75 <= second.count("b") <= 125
    reload(weft, routes=route(a=50, c=50, b=50))
    assert moves(second, homes(weft)) == {("a", "c"), ("b", "c")}
    assert len({weft.ask().body for _ in range(40)}) > 1


def test_by_client(launch, upstreams):
    weft = launch.serve({"upstreams": upstreams, "routes": route("client", a=1, b=1, c=1)})
    assert len(set(homes(weft, 30))) == 1


@pytest.mark.parametrize("keys", [{}, {"split": "${cookie.session}"}, {"cache": True}])
def test_an_upstream_with_no_server_in_use_is_skipped(launch, upstreams, keys):
    dead = {"servers": f"127.0.0.1:{free_port()}", "health": {"interval": "20ms"}}
    weft = launch.serve({"upstreams": {**upstreams, "dead": dead},
                         "routes": [{"proxy": {"a": 1, "b": 50, "c": 0, "dead": 50}, **keys}]})
    weft.await_metric("weft_upstream_server_up", 0, upstream="dead")
    assert weft.ask_admin(f"POST /upstreams/b/servers/{upstreams['b']}/drain").status == 200
    assert set(homes(weft, 30)) == {"a"}
    assert weft.ask_admin(f"POST /upstreams/a/servers/{upstreams['a']}/drain").status == 200
    assert weft.ask().proxy_error == "destination_unavailable"


@pytest.mark.parametrize("keys, words", [
    ("proxy: a, split: client", "split has no effect without weights"),
    ("proxy: {a: 1, b: 1}, split: session", "neither client nor a text with variables"),
    ("proxy: a, mirror: a", "the same request twice"),
    ("proxy: a, mirror: shadow", 'no upstream is named "shadow"'),
    ("proxy: a, mirror: {to: b, share: 10}", "not a share"),
    ("proxy: a, mirror: {to: b, max_body: 1GiB}", "at most 64MiB"),
    ("respond: 200, mirror: b", "mirror has no effect"),
])
def test_mistakes_are_named(tmp_path, keys, words):
    (file := tmp_path / "weft.yaml").write_text(
        f"listeners: 8080\nupstreams: {{a: 3000, b: 3001}}\nroutes: [{{{keys}}}]")
    done = run_weft("check", file)
    assert done.returncode == 2 and words in done.stderr
