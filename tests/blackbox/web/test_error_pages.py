"""A route's `errors`."""

import json

import pytest

from support import http2
from support.codings import decoded
from support.http1 import request, response
from support.ports import free_port
from support.upstream import replies
from support.waiting import eventually
from support.weft import run_weft

PAGE = b"<h1>Back soon</h1>\n" * 100


@pytest.fixture
def failing(launch, tmp_path):
    """Makes a proxy whose upstream refuses connections, with these route keys."""
    (tmp_path / "down.html").write_bytes(PAGE)
    (tmp_path / "error.json").write_text("{}")

    def start(**route):
        return launch.serve({"access_log": tmp_path / "access.log",
                             "upstreams": {"app": f"127.0.0.1:{free_port()}"},
                             "routes": [{"proxy": "app", **route}]})
    return start


def ask_grpc(weft):
    peer = http2.client(weft.connect())
    peer.send(http2.headers(1, http2.request_fields("/a.B/C", "POST",
                                                    ("content-type", "application/grpc"))))
    return peer.finish(1)


@pytest.mark.threads
def test_the_narrowest_page_is_sent_with_the_errors_status_and_headers(failing):
    weft = failing(rate_limit={"rate": "1/h", "burst": 4}, compress=True, errors={"pages": {
        "5xx": "error.json", "502-503": "down.html", "429": "error.json"}})
    client = weft.connect()
    assert client.ask(request("HEAD /")).get("Content-Length") == str(len(PAGE))
    answer = client.ask(request("GET /", "Accept-Encoding: gzip"))
    assert answer.status in (502, 503) and answer.proxy_error and decoded(answer) == PAGE
    assert answer.get("Content-Type") == "text/html; charset=utf-8"
    answer = client.ask(request("GET /", "X-Timeout-Ms: 0"))
    assert (answer.status, answer.get("Content-Type")) == (504, "application/json")
    stream = ask_grpc(weft)
    assert stream.heads[0]["grpc-status"] == "14" and not stream.body
    answer = client.ask()
    assert (answer.status, answer.body) == (429, b"{}") and answer.get("Retry-After")


def test_an_upstreams_own_error_is_left_alone(proxied, tmp_path):
    (tmp_path / "down.html").write_bytes(PAGE)
    weft, _ = proxied(replies(response(503, body="mine")),
                      route={"errors": {"pages": {"5xx": "down.html"}, "details": False}})
    assert weft.ask().body == b"mine"


def test_a_changed_page_is_read_again(failing, tmp_path):
    weft = failing(errors={"pages": {"5xx": "down.html"}})
    assert weft.ask().body == PAGE
    (tmp_path / "down.html").write_text("new")
    eventually(lambda: weft.ask().body == b"new")


def test_without_details_only_the_log_names_the_cause(failing, tmp_path):
    weft = failing(errors={"details": False})
    answer = weft.ask()
    assert answer.body == b"502 Bad Gateway\n" and not answer.get("Proxy-Status")
    [fields] = ask_grpc(weft).heads
    assert fields["grpc-status"] == "14" and "proxy-status" not in fields
    assert fields["grpc-message"] in ("Bad Gateway", "Service Unavailable")
    eventually(lambda: "connection_refused" in (tmp_path / "access.log").read_text())


@pytest.mark.parametrize("pages, words", [
    ({"502": "missing.html"}, "missing.html"), ({"502": "large.html"}, "at most 1 MiB"),
    ({"200": "a"}, "is not an error status"), ({"504-502": "a"}, "is not an error status"),
    ({"500-503": "a", "502-504": "b"}, "two pages"), ({"502": {}}, "502")])
def test_a_bad_page_is_refused(tmp_path, pages, words):
    (tmp_path / "large.html").write_bytes(bytes((1 << 20) + 1))
    path = tmp_path / "weft.yaml"
    path.write_text(json.dumps({"listeners": 80,
                                "routes": [{"respond": 200, "errors": {"pages": pages}}]}))
    result = run_weft("check", path)
    assert result.returncode != 0 and words in result.stderr


def test_the_defaults_cover_requests_that_reach_no_route(launch, tmp_path):
    (tmp_path / "lost.html").write_bytes(PAGE)
    weft = launch.serve({"defaults": {"errors": {"pages": {"404": "lost.html"}, "details": False}},
                         "routes": [{"match": {"prefix": "/a"}, "respond": 200}]})
    assert weft.ask().body == PAGE
    assert weft.ask(request("GET /", "no colon")).body == b"400 Bad Request\n"
