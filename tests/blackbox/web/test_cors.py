"""A route's `cors`."""

import json

import pytest

from support.browser import driving
from support.http1 import request, response
from support.ports import free_port
from support.upstream import replies
from support.weft import run_weft

SHOP = "https://shop.example"
ALLOW = "Access-Control-Allow-"
PRIVATE = {"origins": [SHOP, "https://*.cdn.example", "HTTP://Old.Example:80/"],
           "credentials": True}


def get(origin, start="GET /"):
    return request(start, f"Origin: {origin}")


def preflight(origin=SHOP, method="PUT", headers="authorization,x-app"):
    return request("OPTIONS /", f"Origin: {origin}", f"Access-Control-Request-Method: {method}",
                   f"Access-Control-Request-Headers: {headers}")


def test_true_lets_every_origin_read_without_credentials(proxied):
    weft, _ = proxied(replies(response(200, f"{ALLOW}Credentials: true")), route={"cors": True})
    for asked in (get(SHOP), request(), preflight()):
        answer = weft.ask(asked)
        assert answer.get(f"{ALLOW}Origin") == "*" and not answer.get(f"{ALLOW}Credentials")


def test_only_the_listed_origins_may_read_whatever_the_upstream_says(proxied):
    weft, _ = proxied(replies(response(200, f"{ALLOW}Origin: *", "Vary: Cookie")),
                      route={"cors": PRIVATE})
    allowed = (SHOP, "https://a.cdn.example", "https://a.b.cdn.example", "http://old.example")
    denied = ("null", "", "http://shop.example", f"{SHOP}:8443", f"{SHOP}.other.test",
              "https://myshop.example", "https://cdn.example", "https://acdn.example",
              "https://.cdn.example", "https://other.test/.cdn.example", f"{SHOP}, {SHOP}",
              f"{SHOP}\r\nOrigin: https://other.test")
    for origin in (*allowed, *denied):
        answer = weft.ask(get(origin))
        expected = (origin, "true") if origin in allowed else (None, None)
        assert (answer.get(f"{ALLOW}Origin"), answer.get(f"{ALLOW}Credentials")) == expected
        assert answer.get("Vary") == "Cookie, Origin"
    assert weft.ask().get("Vary") == "Cookie, Origin"
    weft.await_metric("weft_cors_requests_total", len(allowed), result="allowed")
    weft.await_metric("weft_cors_requests_total", len(denied), result="denied")


@pytest.mark.threads
def test_weft_answers_preflights_and_passes_other_options_on(proxied):
    weft, server = proxied(replies(), route={"cors": {
        **PRIVATE, "methods": ["PUT"], "headers": ["Authorization", "X-App"], "max_age": "1h"}})
    client = weft.connect()
    answer = client.ask(preflight())
    assert answer.status == 204 and answer.get("Access-Control-Max-Age") == "3600"
    assert [answer.get(ALLOW + name) for name in ("Origin", "Credentials", "Methods", "Headers")] \
        == [SHOP, "true", "PUT", "authorization,x-app"]
    assert client.ask(preflight(method="POST")).status == 204
    for asked in (preflight("https://other.test"), preflight(method="DELETE"),
                  preflight(headers="x-app, x-other")):
        answer = client.ask(asked)
        assert answer.status == 403
        assert not any(name.startswith("Access-Control") for name, _ in answer.fields)
    assert not server.requests
    assert client.ask(get(SHOP, "OPTIONS /")).body == b"ok"


def test_a_script_can_read_wefts_own_errors(launch):
    weft = launch.proxy(f"127.0.0.1:{free_port()}", route={
        "cors": {**PRIVATE, "expose_headers": ["Retry-After", "Proxy-Status"]},
        "rate_limit": "1/h"})
    for status in (502, 429):
        answer = weft.ask(get(SHOP))
        assert (answer.status, answer.get(f"{ALLOW}Origin")) == (status, SHOP)
        assert answer.get("Access-Control-Expose-Headers") == "Retry-After, Proxy-Status"


def test_chromium_reads_from_an_allowed_origin_only(launch, proxied, tmp_path):
    page = {"routes": [{"respond": {"body": "<p>", "headers": {"Content-Type": "text/html"}}}]}
    friend, stranger = launch.serve(page), launch.serve(page)
    text = "words " * 50_000
    weft, server = proxied(
        replies(response(200, "Content-Type: text/plain", "X-Total: 7", body=text)),
        route={"compress": True, "cors": {"origins": friend.url, "credentials": True,
                                          "expose_headers": "X-Total"}})
    script = f"""fetch("{weft.url}/", {{method: "PUT", credentials: "include",
                                        headers: {{Authorization: "Bearer x"}}}})
        .then(async reply => [reply.headers.get("X-Total"), await reply.text()], () => "refused")"""
    with driving(tmp_path / "profile") as tab:
        tab.open(f"{friend.url}/")
        assert tab.run(script) == ["7", text]
        tab.open(f"{stranger.url}/")
        assert tab.run(script) == "refused"
    assert [asked.method for asked in server.requests] == ["PUT"]
    weft.await_metric("weft_compressed_responses_total", 1, coding="zstd")


@pytest.mark.parametrize("setting, words", [
    ({"credentials": True}, "cors needs origins"),
    ({"origins": "*", "credentials": True}, "every site"),
    ({"origins": "null", "credentials": True}, "every site"),
    ({"origins": "shop.example"}, "is not an origin"),
    ({"origins": f"{SHOP}/app"}, "is not an origin"),
    ({"origins": "https://*shop.example"}, "is not an origin"),
    ({"origins": SHOP, "methods": "put"}, "capitals"),
    ({"origins": SHOP, "headers": "A, B"}, "as a list"),
    ({**PRIVATE, "expose_headers": "*"}, "browsers ignore")])
def test_a_bad_setting_is_refused(tmp_path, setting, words):
    path = tmp_path / "weft.yaml"
    path.write_text(json.dumps({"listeners": 80, "routes": [{"respond": 200, "cors": setting}]}))
    result = run_weft("check", path)
    assert result.returncode != 0 and words in result.stderr
