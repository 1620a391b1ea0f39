"""Each filter before each handler, in the cases where features most often break one another.

A new filter is a row in FILTERS, and a new handler one in HANDLERS.
"""

import base64
import contextlib
import gzip
import hashlib
import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pytest

from support import http2
from support.access import basic
from support.http1 import CHUNKED, Message, chunk, last_chunk, request, response
from support.php import php_fpm
from support.tokens import Key, bearer, jwks
from support.upstream import Upstream
from support.waiting import eventually
from support.weft import Launcher

LARGE = 1 << 20
HUGE = 64 << 20  # more than the kernel's buffers hold
UPGRADE = ("Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13",
           "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==")
MASKED_PING, PONG = b"\x89\x80\0\0\0\0", b"\x8a\x00"
KEY, ERROR_PAGE, SHOP = Key(), "<h1>Back soon</h1>", "https://shop.test"

# It answers as `weft origin` does, except that it hangs only until a file appears.
SCRIPT = """<?php
http_response_code((int)($_GET["status"] ?? 200));
while (isset($_GET["until"]) && !file_exists($_GET["until"])) usleep(2000);
echo file_get_contents("php://input"), str_repeat("x", (int)($_GET["size"] ?? 0));"""

# These lie beside each configuration.
FILES = {
    "users": "ada:{SHA}" + base64.b64encode(hashlib.sha1(b"secret").digest()).decode(),
    "keys.json": jwks(KEY), "down.html": ERROR_PAGE, "public/index.html": "home",
    "public/large.txt": "x" * LARGE, "app/index.php": SCRIPT}


@dataclass
class Filter:
    keys: dict[str, Any]
    holds: Callable[[Message], bool] = lambda _: True  # of every final response
    headers: tuple[str, ...] = ()  # that a request needs to pass
    refusal: int | None = None  # the status of a request without them
    prefix: str = ""  # that the filter takes off the path
    top_level: dict[str, Any] = field(default_factory=dict)


def is_compressed_if_large(answer):
    return answer.get("Content-Encoding") == "gzip" or len(answer.body) < LARGE


def is_error_page_if_error(answer):
    return not answer.proxy_error or answer.body == ERROR_PAGE.encode()


FILTERS = {
    "none": Filter({}),
    "rate_limit": Filter({"rate_limit": "1000/s"}),
    "max_body": Filter({"max_body": "1KiB"}),
    "strip_prefix": Filter({"match": {"prefix": "/a"}, "strip_prefix": True}, prefix="/a"),
    "rewrite": Filter({"match": {"regex": "^/a/(.*)"}, "rewrite": "/${match.1}"}, prefix="/a"),
    "sub_path": Filter({"match": {"prefix": "/a"}, "sub_path": True}, prefix="/a"),
    "request_headers": Filter({"headers": {"request": {"set": {"X-Client": "${client.ip}"}}}}),
    "response_headers": Filter({"headers": {"response": {"set": {"X-Id": "${request.id}"}}}},
                               lambda answer: bool(answer.get("X-Id"))),
    "server_timing": Filter({"server_timing": True},
                            lambda answer: "weft;dur=" in answer.get("Server-Timing")),
    "compress": Filter({"compress": {"types": ["text/*", "application/octet-stream"]}},
                       is_compressed_if_large, ("Accept-Encoding: gzip",)),
    "cors": Filter({"cors": {"origins": [SHOP]}},
                   lambda answer: answer.get("Access-Control-Allow-Origin") == SHOP,
                   (f"Origin: {SHOP}",)),
    "errors": Filter({"errors": {"pages": {"504": "down.html"}}}, is_error_page_if_error),
    "allow": Filter({"allow": "192.0.2.0/24"}, headers=("X-Forwarded-For: 192.0.2.7",),
                    refusal=403, top_level={"trusted_proxies": "127.0.0.1"}),
    "basic": Filter({"auth": {"basic": "users"}}, headers=(basic("ada", "secret"),), refusal=401),
    "jwt": Filter({"auth": {"jwt": {"keys": "keys.json", "issuer": "sso", "audience": "shop"}}},
                  headers=(bearer(KEY.token(exp=time.time() + 86400)),), refusal=401),
    "forward": Filter({"auth": {"forward": {"upstream": "sso", "path": "/verify"}}},
                      headers=("Cookie: session=1",), refusal=401),
}


@dataclass
class Handler:
    keys: dict[str, Any]
    cases: tuple[str, ...]  # beyond those that all have
    status: int = 200
    refuses: tuple[str, ...] = ()  # filters that are an error in its route


OF_SERVERS = ("not_modified", "large", "upload", "cancel")
HANDLERS = {
    "proxy": Handler({"proxy": "app"}, (*OF_SERVERS, "upgrade", "abandon")),
    "buffered": Handler({"proxy": "buffered"}, (*OF_SERVERS, "upgrade", "abandon")),
    "cache": Handler({"proxy": "app", "cache": {"ttl": "1h", "bypass": "${query.fault}"}},
                     (*OF_SERVERS, "hit", "upgrade", "abandon")),
    "origin": Handler({"origin": True}, (*OF_SERVERS, "upgrade")),
    "php": Handler({"php": {"upstream": "fpm", "root": "app"}}, OF_SERVERS),
    "files": Handler({"files": "public"}, ("not_modified", "large", "partial", "abandon"),
                     refuses=("request_headers",)),
    "respond": Handler({"respond": {"body": "x" * LARGE}}, ("large",),
                       refuses=("strip_prefix", "rewrite", "sub_path", "request_headers")),
    "redirect": Handler({"redirect": "https://b.test"}, (), 308,
                        refuses=("sub_path", "request_headers")),
}


class Run:
    """One connection to a route. Each method is a case, and returns the status that is logged."""

    def __init__(self, weft, folder, its_filter, handler):
        self.weft, self.folder, self.filter, self.handler = weft, folder, its_filter, handler
        self.client = weft.connect()

    def send(self, method, target, *headers):
        self.client.send(request(f"{method} {self.filter.prefix}{target}", *headers,
                                 *self.filter.headers))

    def read(self, has_body=True):
        answer = self.client.read_head()
        if has_body and self.client.read_body(answer).body and answer.get("Content-Encoding"):
            answer.body = gzip.decompress(answer.body)
        assert self.filter.holds(answer), (answer.line, answer.fields)
        return answer

    def ask(self, method, target, *headers):
        self.send(method, target, *headers)
        return self.read(has_body=method != "HEAD")

    def leave(self):
        self.client.reset()
        self.client = self.weft.connect()

    def head(self):
        assert self.ask("HEAD", "/").status == self.handler.status
        return self.handler.status

    def refused(self):
        assert self.client.ask(request("GET /")).status == self.filter.refusal
        return self.filter.refusal

    def not_modified(self):
        assert self.ask("GET", "/?status=304", "If-None-Match: *").status == 304
        return 304

    def error(self):
        assert self.ask("GET", "/new", "X-Timeout-Ms: 0").proxy_error == "client_deadline"
        return 504

    def large(self):
        assert len(self.ask("GET", f"/large.txt?size={LARGE}").body) == LARGE
        return 200

    def hit(self):
        answer = self.ask("GET", f"/large.txt?size={LARGE}")
        is_private = self.filter.refusal == 401
        assert len(answer.body) == LARGE
        assert ("; hit" in answer.get("Cache-Status")) != is_private
        return 200

    def partial(self):
        answer = self.ask("GET", "/large.txt", "Range: bytes=1-100000")
        assert answer.body == b"x" * 100_000 and not answer.get("Content-Encoding")
        return 206

    def upload(self):
        self.send("POST", "/echo", CHUNKED)
        self.client.send(chunk("up") + chunk("load") + last_chunk())
        assert self.read().body == b"upload"
        return 200

    def over_http2(self):
        peer = http2.client(self.weft.connect(), {http2.Setting.WINDOW: 2 * LARGE})
        fields = (header.split(": ") for header in self.filter.headers)
        peer.send(http2.frame(http2.Kind.WINDOW_UPDATE, 0, http2.number(2 * LARGE)))
        peer.send(http2.headers(1, http2.request_fields(
            f"{self.filter.prefix}/large.txt?size={LARGE}", "GET",
            *((name.lower(), value) for name, value in fields))))
        stream = peer.finish(1)
        is_encoded = "content-encoding" in stream.heads[0]
        body = gzip.decompress(stream.body) if is_encoded else stream.body
        assert stream.ended and stream.status == self.handler.status
        assert len(body) == (LARGE if "large" in self.handler.cases else 0)
        return stream.status

    def upgrade(self):
        assert self.ask("GET", "/ws", *UPGRADE).status == 101
        self.client.send(MASKED_PING)
        assert self.client.read_exactly(2) == PONG
        self.client = self.weft.connect()
        return 101

    def cancel(self):
        self.send("GET", f"/?fault=hang&until={self.folder}/cancelled")
        self.weft.await_metric("weft_requests_in_flight", 1)
        self.leave()
        self.weft.await_metric("weft_requests_in_flight", 0)
        (self.folder / "cancelled").touch()
        return 499

    def abandon(self):
        with (self.folder / "public/huge.txt").open("w") as file:
            file.truncate(HUGE)
        self.send("GET", f"/huge.txt?size={HUGE}")
        assert self.client.read_head().status == 200
        self.leave()
        return 200


def has_finished(metrics, count):
    return [metrics.total(f"weft_{name}") for name in (
        "requests_total", "requests_in_flight", "buffered_bytes")] == [count, 0, 0]


def verifies(connection, asked):
    connection.send(response(200 if asked.get("Cookie") == "session=1" else 401))


@pytest.fixture(scope="module")
def upstreams(tmp_path_factory):
    """All the tests share them, which keeps the matrix quick."""
    folder = tmp_path_factory.mktemp("upstreams")
    with contextlib.ExitStack() as cleanups:
        origin = Launcher(folder, cleanups, workers=1, env={}).command("origin").url
        yield {"app": origin, "buffered": {"servers": origin, "buffer": True},
               "sso": cleanups.enter_context(contextlib.closing(Upstream(verifies))).address,
               "fpm": {"servers": cleanups.enter_context(php_fpm(folder)), "protocol": "fastcgi"}}


@pytest.mark.threads
@pytest.mark.parametrize("filter_name, handler_name", [
    (name, handler) for handler in HANDLERS for name in FILTERS
    if name not in HANDLERS[handler].refuses])
def test_a_filter_works_before_a_handler(launch, upstreams, tmp_path, filter_name, handler_name):
    its_filter, handler = FILTERS[filter_name], HANDLERS[handler_name]
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    log = tmp_path / "access.log"
    weft = launch.serve({"access_log": log, "upstreams": upstreams,
                         "routes": [{**handler.keys, **its_filter.keys}], **its_filter.top_level})
    run, statuses = Run(weft, tmp_path, its_filter, handler), []
    refused = ("refused",) if its_filter.refusal else ()
    # The last shows that the case before it left the connection in order.
    for case in ("head", "error", "over_http2", *refused, *handler.cases, "head"):
        statuses.append(getattr(run, case)())
        eventually(lambda: has_finished(weft.metrics(), len(statuses)), f"{case} to finish")

    weft.stop()
    logged = [json.loads(line)["status"] for line in log.read_text().splitlines()]
    assert sorted(logged) == sorted(statuses)
