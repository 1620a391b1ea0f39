"""The cache as an operator meets it: purges, metrics, reloads and the live page."""

import itertools
import json
import signal
from urllib.parse import quote

import pytest

from support.browser import PHONE, driving
from support.http1 import request, response
from support.lifecycle import components, editing, reload
from support.waiting import PATIENCE, eventually
from support.weft import run_weft

FRESH = "Cache-Control: max-age=600"
SITE = "http://shop.test"


@pytest.fixture
def app(upstream):
    """A response is tagged with its path's last letter."""
    def script(connection, asked):
        size, tag = 100_000 if "large" in asked.target else 10, asked.target.split("?")[0][-1]
        connection.send(response(200, FRESH, "Vary: X-Language", f"Surrogate-Key: all {tag}",
                                 body=bytes(size)))
    return upstream(script)


def get(weft, target, *fields, host="shop.test"):
    lines = f"GET {target} HTTP/1.1", f"Host: {host}", *fields, "", ""
    return weft.ask("\r\n".join(lines).encode())


def is_hit(answer):
    return "; hit" in answer.get("Cache-Status")


def store(weft, *arguments, **options):
    eventually(lambda: is_hit(get(weft, *arguments, **options)), "a hit")


def purge(weft, query):
    answer = weft.ask_admin(f"DELETE /cache?{query}")
    assert answer.status == 200, answer.body
    return json.loads(answer.body)["purged"]


@pytest.mark.parametrize("route", [
    {"cache": True},
    {"cache": True, "match": {"prefix": "/a"}, "strip_prefix": True},
    {"cache": {"key": "${request.path} ${header.X-Language}"}},
], ids=["plain", "rewritten", "own key"])
def test_a_purge_of_the_public_url_removes_all_its_variants(launch, app, route):
    weft = launch.proxy(app.address, route=route)
    for target, language in itertools.product(("/a/b", "/a/bc"), ("en", "fr")):
        store(weft, target, f"X-Language: {language}")
    store(weft, "/a/b", host="other.test")
    assert purge(weft, f"url={SITE}/a/b") == 2
    assert purge(weft, f"url={SITE}/a/b") == 0
    assert not is_hit(get(weft, "/a/b", "X-Language: fr"))
    assert is_hit(get(weft, "/a/bc", "X-Language: fr"))
    assert is_hit(get(weft, "/a/b", host="other.test"))
    assert weft.metrics().total("weft_cache_purged_total") == 2


def test_a_purge_of_one_url_removes_the_response_that_it_shares_with_others(launch, app):
    weft = launch.proxy(app.address, route={"cache": {"key": "${request.path}"}})
    store(weft, "/a?from=mail")
    assert purge(weft, f"url={SITE}/a") == 1
    assert not is_hit(get(weft, "/a"))


def test_a_url_may_be_pasted_or_encoded(launch, app):
    weft = launch.proxy(app.address, route={"cache": True})
    for target, typed in [
        ("/", "HTTP://Shop.Test:80"),
        ("/a?b=1&c=x+y", f"{SITE}/a?b=1&c=x+y"),
        ("/a?b=1&c=x+y", quote(f"{SITE}/a?b=1&c=x+y", safe="")),
        ("/a%2Fb%20c", f"{SITE}/a%2Fb%20c"),
        ("/a%2Fb%20c", quote(f"{SITE}/a%2Fb%20c", safe=":/")),
        ("/caf%C3%A9", quote(f"{SITE}/café#menu", safe="")),
    ]:
        store(weft, target)
        assert purge(weft, f"url={typed}") == 1, typed


def test_a_purge_by_prefix_or_tag_removes_only_what_matches(launch, app):
    weft = launch.proxy(app.address, route={"cache": True})
    for target in "/news/a", "/news/b?page=2", "/shop/a", "/shop/b", "/shop/c":
        store(weft, target)
    assert purge(weft, "prefix=https://shop.test/") == purge(weft, "tag=al") == 0
    assert purge(weft, f"prefix={SITE}/news/") == 2
    assert purge(weft, "tag=a") == 1
    assert [is_hit(get(weft, f"/shop/{name}")) for name in "bc"] == [True, True]
    assert purge(weft, f"prefix={SITE}") == 2


def test_a_purge_that_is_unclear_removes_nothing(launch, app):
    weft = launch.proxy(app.address, route={"cache": True})
    store(weft, "/a")
    for query, words in [("", "one of"), ("?prefix=", "one of"), ("?key=a", "one of"),
                         (f"?tag=a&url={SITE}/a", "one of"), ("?url=/a", "whole URL"),
                         (f"?prefix={SITE}/*", "no *"), (f"?url={SITE}:x/", "port")]:
        answer = weft.ask_admin(f"DELETE /cache{query}")
        assert answer.status == 400 and words in answer.body.decode(), query
    assert weft.ask_admin("GET /cache?tag=a").status == 405
    assert is_hit(get(weft, "/a"))


def test_a_purge_needs_the_token(launch, app, tmp_path):
    weft = launch.proxy(app.address, route={"cache": True})
    store(weft, "/a")
    (token := tmp_path / "token").write_text("secret\n")
    reload(weft, admin={"address": f"127.0.0.1:{weft.admin_port}", "token_file": str(token)})
    assert weft.ask_admin("DELETE /cache?tag=a").status == 401
    assert is_hit(get(weft, "/a"))


def test_the_metrics_and_the_log_tell_what_the_cache_did(launch, app, tmp_path):
    log = tmp_path / "access.log"
    weft = launch.serve({"access_log": log, "upstreams": {"app": app.address}, "routes": [
        {"name": "shop", "proxy": "app", "cache": {"bypass": "${cookie.session}"}}]})
    when_empty = weft.metrics().total("weft_cache_bytes")
    get(weft, "/large")
    weft.await_metric("weft_cache_entries", 1)
    said = [get(weft, "/large", *more).get("Cache-Status") for more in ((), ["Cookie: session=1"])]
    for outcome in "miss", "hit", "bypass":
        weft.await_metric("weft_cache_requests_total", 1, route="shop", outcome=outcome)
    assert 100_000 < weft.metrics().total("weft_cache_bytes") - when_empty < 200_000
    weft.stop()
    assert set(said) < {json.loads(line)["cache_status"] for line in log.read_text().splitlines()}


@pytest.mark.threads
def test_the_store_survives_reloads_and_follows_its_size(launch, app):
    weft = launch.proxy(app.address, route={"cache": True})
    for number in range(40):
        store(weft, f"/large/{number}")
    reload(weft, 422, cache={"size": "1KiB"})
    reload(weft, cache={"size": "1GiB"},
           routes=[{"name": "all", "proxy": "app", "cache": True, "deadline": "1m"}])
    assert is_hit(get(weft, "/large/0"))

    reload(weft, cache={"size": "2MiB"})
    used, capacity, entries, evictions = (weft.metrics().total(f"weft_cache_{name}") for name in (
        "bytes", "capacity_bytes", "entries", "evictions_total"))
    assert used <= capacity == 2 << 20
    assert 0 < entries == 40 - evictions

    assert weft.ask_admin("POST /components/cache/restart").status == 200
    weft.await_metric("weft_cache_entries", 0)


def test_there_is_a_store_only_while_a_route_caches(launch, app):
    weft = launch.proxy(app.address)

    def has_store():
        return "cache" in [each["name"] for each in components(weft)]
    assert not has_store() and purge(weft, "tag=a") == 0
    assert b"weft_cache_" not in weft.ask_admin("GET /metrics").body
    reload(weft, defaults={"cache": True})
    store(weft, "/a")
    assert has_store()
    with editing(weft) as config:
        del config["defaults"]
    reload(weft)
    eventually(lambda: not has_store())


def begin_fill(weft, app):
    """Gives the upstream's end of a fill that has sent half its body, and has lost its client."""
    with weft.connect() as client:
        client.send(request("GET /a"))
        far = app.accept()
        far.read_head()
        far.send(response(200, FRESH, body="whole")[:-3])
        client.read_head()
        client.reset()
    weft.await_metric("weft_requests_in_flight", 0)
    return far


@pytest.mark.threads
def test_a_fill_outlives_a_reload(launch, upstream):
    weft = launch.proxy((app := upstream()).address, route={"cache": True})
    far = begin_fill(weft, app)
    reload(weft)
    eventually(lambda: [each for each in components(weft) if each["state"] == "unloading"])
    far.send(b"ole")
    eventually(lambda: all(each["state"] == "active" for each in components(weft)))
    assert weft.ask(request("GET /a")).body == b"whole"


@pytest.mark.parametrize("reloads", [False, True])
def test_a_fill_does_not_hold_up_a_stop(launch, upstream, reloads):
    weft = launch.proxy((app := upstream()).address, route={"cache": True})
    begin_fill(weft, app)
    if reloads:
        reload(weft)
    weft.process.send_signal(signal.SIGTERM)
    assert weft.process.wait(PATIENCE) == 0


@pytest.mark.parametrize("settings, words", [
    ("routes: {proxy: app}\ncache: {size: 1GiB}", "until a route"),
    ("routes: {proxy: app, cache: {key: '${header.X-Tenant}'}}", "key has no path")])
def test_a_doubtful_setting_gets_a_warning(tmp_path, settings, words):
    path = tmp_path / "weft.yaml"
    path.write_text(f"listeners: 80\nupstreams: {{app: 81}}\n{settings}")
    done = run_weft("check", path)
    assert done.returncode == 0 and words in done.stderr


def test_the_live_page_shows_the_hit_rate(launch, app, tmp_path):
    weft = launch.proxy(app.address, route={"cache": True})
    store(weft, "/large")
    with driving(tmp_path / "profile") as tab:
        tab.open(f"http://127.0.0.1:{weft.admin_port}/")
        tab.await_text("#cache-store", "of 256 MiB, 1 entry")
        eventually(lambda: get(weft, "/large") and tab.rows("#cache")[0]["Hit rate"] == "100%")
        tab.resize(PHONE)
        assert not tab.scrolls_sideways()
